import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.models.inference import label_probabilities, like_length_batches, tokens_per_batch

LENGTHS = st.lists(st.integers(0, 30), min_size=1, max_size=200)


@given(LENGTHS)
def test_batches_hold_every_row_once_within_the_budget(untrained, lengths):
    rows = [(7,) * length for length in sorted(lengths, reverse=True)]
    batches = list(like_length_batches(untrained(), rows))
    assert [row for part, _ in batches for row in rows[part]] == rows
    for part, batch in batches:
        assert batch.mask.sum(dim=1).tolist() == [len(row) + 2 for row in rows[part]]
        assert batch.ids.numel() <= tokens_per_batch(torch.device("cpu"))


@settings(max_examples=10)
@given(lengths=LENGTHS)
def test_a_row_gets_the_probabilities_of_a_plain_pass_on_its_own(untrained, lengths):
    classifier = untrained()
    rows = [tuple(range(5 + row % 9, 5 + row % 9 + size)) for row, size in enumerate(lengths)]
    for row, found in zip(rows, label_probabilities(classifier, rows), strict=True):
        (plain,) = classifier.probabilities(classifier.tokenizer.batch([row]))["offensive"].tolist()
        assert found["offensive"] == pytest.approx(plain, abs=1e-5)
