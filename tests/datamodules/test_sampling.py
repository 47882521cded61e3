from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.corpora.comma import read_comma
from offspan.datamodules.batches import TrainingOrder, class_uniform_shares, training_shares
from offspan.reading.label_triples import TASKS
from offspan.schema import Comment

LENGTHS = np.random.default_rng(0).integers(1, 100, 1000)


def rows_of(order, epoch):
    return np.concatenate(order.batches(epoch)).tolist()


def drawn_shares(comments, tasks):
    shares = class_uniform_shares(comments, tasks)
    order = TrainingOrder(np.ones(len(comments), int), 8, len(comments), 0, shares)
    labels = Counter(label for row in rows_of(order, 0) for label in comments[row].labels.values())
    return {label: count / len(comments) for label, count in labels.items()}


@given(st.integers(1, 200), st.integers(1, 9), st.integers(0, 5))
def test_an_epoch_has_every_row_once(rows, batch_size, epoch):
    order = TrainingOrder(LENGTHS[:rows], batch_size, rows, seed=0)
    assert sorted(rows_of(order, epoch)) == list(range(rows))
    assert len(order.batches(epoch)) == len(order)


def test_short_epochs_see_every_row_before_any_comes_again():
    order = TrainingOrder(LENGTHS, 10, 400, seed=0)
    counts = Counter(row for epoch in range(5) for row in rows_of(order, epoch))
    assert counts == dict.fromkeys(range(1000), 2)


@pytest.mark.parametrize("shares", [None, np.linspace(1, 2, 1000)])
def test_the_order_depends_on_seed_and_epoch_alone(shares):
    first, again, other = (TrainingOrder(LENGTHS, 10, 1000, seed, shares) for seed in (0, 0, 1))
    assert rows_of(first, 0) != rows_of(first, 1)
    assert rows_of(first, 1) == rows_of(again, 1) != rows_of(other, 1)


def test_batches_need_little_padding_and_come_in_no_order_of_length():
    widths = [LENGTHS[rows].max() for rows in TrainingOrder(LENGTHS, 10, 1000, 0).batches(0)]
    assert 10 * sum(widths) < 1.05 * LENGTHS.sum()
    assert abs(np.corrcoef(widths, range(100))[0, 1]) < 0.3


def test_with_one_task_each_class_is_drawn_equally_often():
    labels = ["NAG"] * 800 + ["CAG"] * 60 + ["OAG"] * 40
    shares = drawn_shares([Comment("", "", {"aggression": each}) for each in labels], TASKS[:1])
    assert shares == pytest.approx(dict.fromkeys(labels, 1 / 3), abs=0.015)


def test_a_label_with_two_rows_is_not_drawn_a_hundred_times_as_often():
    comments = [Comment("", "", {"gender": each}) for each in ["NGEN"] * 998 + ["GEN"] * 2]
    assert drawn_shares(comments, TASKS[1:2])["GEN"] == pytest.approx(0.02 / 0.52, abs=0.002)


@pytest.mark.corpora
def test_with_three_tasks_the_shares_are_those_in_the_docs():
    shares = drawn_shares(read_comma("multi", "train"), TASKS)
    documented = {"NAG": 0.26, "CAG": 0.26, "OAG": 0.48, "GEN": 0.29, "COM": 0.26}
    assert {label: shares[label] for label in documented} == pytest.approx(documented, abs=0.012)


@pytest.mark.parametrize("balance", [False, True])
def test_rows_are_drawn_in_proportion_to_their_weights(balance):
    rows = [
        Comment("", "", {"gender": label}, weight=weight)
        for label in ("GEN", "NGEN")
        for weight in (1, 3)
    ]
    assert training_shares(rows, TASKS[1:2], balance) == pytest.approx([1 / 8, 3 / 8] * 2)
