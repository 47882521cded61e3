import json
import random
import shlex
import string
import tracemalloc
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offspan
from offspan import Comment, OffspanError
from offspan.review.suggesting import Draw, log_weights
from offspan.schema import InputRow, Task
from tests.support import commands
from tests.support.label_studio import write_export
from tests.support.tables import FORMATS, read_csv, write_table
from tests.support.toy import own_rows
from tests.test_docs import blocks


def unlike_texts(seed=0):
    rng = random.Random(seed)
    while True:
        yield " ".join("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(4))


TEXTS = list(islice(unlike_texts(), 60))


@pytest.fixture(scope="module")
def folder(light):
    return light("spans_supervised") / "model"


@pytest.fixture(scope="module")
def model(folder):
    return offspan.load(folder)


def chosen(*arguments, **options):
    return [result.text for result in offspan.suggest(*arguments, **options).results]


def drawn(count, texts, weights, at_once=50):
    draw, rows = Draw(count, "seed"), [InputRow(str(n), text) for n, text in enumerate(texts)]
    for start in range(0, len(rows), at_once):
        draw.offer(rows[start : start + at_once], np.log(weights[start : start + at_once]))
    return [int(row.id) for row in draw.winners()]


def test_the_weight_peaks_at_two_thirds_in_any_task():
    tasks = [Task("a", ("ok", "rude", "threat"), ("ok",)), Task("b", ("no", "yes"), ("no",))]
    abuse, sure = np.array([0, 0.1, 0.5, 2 / 3, 0.99, 1]), np.array([[1.0, 0]] * 6)
    a, b = np.column_stack([1 - abuse, abuse / 2, abuse / 2]), np.column_stack([1 - abuse, abuse])
    weights = log_weights(tasks, {"a": a, "b": sure})
    assert np.argsort(-weights)[:4].tolist() == [3, 2, 4, 1]
    assert np.isfinite(weights).all()
    assert log_weights(tasks, {"a": np.array([[1.0, 0, 0]] * 6), "b": b}) == pytest.approx(weights)


def test_rows_win_in_proportion_to_their_weight_however_they_arrive():
    texts, weights = list(islice(unlike_texts(), 6000)), [1, 4] * 3000
    winners = drawn(300, texts, weights)
    assert np.mean([row % 2 for row in winners]) == pytest.approx(0.8, abs=0.07)
    assert drawn(300, texts, weights, at_once=6000) == winners


def test_a_flood_of_copies_takes_one_place():
    flood = [f"please subscribe to my channel for the new videos {text[:3]}" for text in TEXTS] * 9
    for texts in (flood + TEXTS, TEXTS + flood):
        winners = drawn(20, texts, [1e9 if "please" in text else 1 for text in texts])
        assert ["please" in texts[row] for row in winners] == [True] + [False] * 19


def test_it_asks_for_what_the_model_is_unsure_of(model):
    texts = [f"{text} {word}" for text in TEXTS for word in ("semma padam " * 3, "zork " * 9)]
    texts += [f"{text[::-1]} zork" for text in TEXTS]
    abuse = dict(zip(texts, model.predict_proba(texts)["offensive"][:, 1], strict=True))

    def doubt(some):
        return np.mean([abuse[text] * (1 - abuse[text]) for text in some])

    assert doubt(chosen(model, texts, 10)) > 1.5 * doubt(texts)


def test_memory_does_not_grow_with_the_input(model, monkeypatch):
    monkeypatch.setattr("offspan.review.suggesting.COMMENTS_AT_ONCE", 100)

    def peak(rows):
        tracemalloc.start()
        try:
            offspan.suggest(model, islice(unlike_texts(), rows), 10)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # The model's fingerprint is worked out once.
    assert peak(5000) < 1.3 * peak(500)


def test_every_kind_of_input_gives_the_same_choice(model, folder):
    columns = {"id": [f"c{n}" for n in range(len(TEXTS))], "comment": TEXTS}
    rows = [tuple(columns), *zip(*columns.values(), strict=True)]
    expected = chosen(folder, TEXTS, 7)
    assert len(set(expected)) == 7
    assert chosen(model, reversed(TEXTS), 7) == chosen(model, pa.array(TEXTS), 7) == expected
    tables = [kind(columns) for kind in (pd.DataFrame, pl.DataFrame, pa.table)]
    files = [write_table(f"in.{suffix}", rows) for suffix in FORMATS]
    for source in (*tables, *files, [Comment(*row) for row in rows[1:]]):
        found = offspan.suggest(model, source, 7).results
        assert [(r.id, r.text) for r in found] == [(f"c{TEXTS.index(t)}", t) for t in expected]


def test_rows_that_take_no_part_are_counted(model, caplog):
    texts = ["a" * 100_001, None, " ", "Zork", "bro"]
    found = offspan.suggest(model, texts, 5, exclude=[Comment("", "zork ")])
    assert [result.id for result in found.results] == ["4"]
    assert vars(found.counts) == {"rows": 5, "excluded": 1, "blank": 1, "unreadable": 2}
    assert "cannot be read: 2. The first is comments, row 1: the comment has over" in caplog.text
    assert "Only 1 comments" in caplog.text


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_text_is_excluded_however_its_letters_are_composed(model, forms):
    text, labelled = (normalize(form, "போடா café") for form in forms)
    found = offspan.suggest(model, [text, "bro"], 1, exclude=[Comment("", labelled)])
    assert found.counts.excluded == 1


def test_a_column_number_does_not_hide_the_texts_of_a_file_with_other_columns(model):
    write_table("in.csv", [("site", "said"), *(("s", text) for text in TEXTS)])
    write_table("like.csv", [("site", "said"), ("s", TEXTS[0])])
    write_table("other.csv", [("text", "label"), (TEXTS[1], "ok")])
    columns = {"text_column": 2, "header": True}
    found = offspan.suggest(model, "in.csv", 1, exclude=["like.csv", "other.csv"], **columns)
    assert found.counts.excluded == 2


def test_a_task_can_be_named(light, monkeypatch):
    # Without the draw's noise, the comments of the highest weight win.
    monkeypatch.setattr("offspan.review.suggesting.stable_random", lambda text, seed: 0.5)
    model = offspan.load(light("comma_best") / "model")
    parts = {"gender": ["qu", "quu", "uux"], "communal": ["xy", "xyz", "yzz"]}
    words = [word for each in parts.values() for word in each] * 10
    texts = [f"{text} {word}" for text, word in zip(TEXTS, words, strict=True)]
    for task, own in parts.items():
        found = offspan.suggest(model, texts, 5, task=task.upper()).results
        assert [result.text.split()[-1] in own for result in found] == [True] * 5
        assert all(len(result.labels) == 3 for result in found)


def test_an_encoder_can_choose(recipe):
    found = offspan.suggest(recipe("spans_zero_shot") / "model", TEXTS, 3)
    assert [result.spans is not None for result in found.results] == [True] * 3


@pytest.mark.parametrize(
    ("comments", "options", "message"),
    [
        (TEXTS, {"count": 0}, "whole number of at least 1"),
        (TEXTS, {"task": "spam"}, "must be one of offensive"),
        (TEXTS, {"exclude": pa.table({"text": TEXTS})}, "of 60 rows, 60 are excluded"),
        (TEXTS, {"exclude": [3]}, "exclude, row 1: the comment is a int"),
        ({"text": TEXTS}, {}, "is of type dict"),
        ("missing.csv", {}, "missing.csv"),
        ([], {}, "nothing to suggest"),
    ],
)
def test_a_wrong_argument_is_refused(model, comments, options, message):
    with pytest.raises(OffspanError, match=message):
        offspan.suggest(model, comments, **{"count": 3} | options)


def test_save_never_replaces_what_was_read(model):
    files = [write_table(name, [["text"], [name]]) for name in ("in.csv", "done.csv")]
    found = offspan.suggest(model, files[0], 1, exclude=["done.csv"])
    for file in files:
        with pytest.raises(OffspanError, match="would replace the input"):
            found.save(file)
    found.save("next.jsonl")
    assert json.loads(Path("next.jsonl").read_text()) == found.results[0].to_dict()


def test_the_command_leaves_out_earlier_rounds_and_keeps_the_columns(folder, capsys):
    write_table("in.csv", [("site", "said"), *((f"s{n}", text) for n, text in enumerate(TEXTS))])
    command = ["suggest", folder, "in.csv", "--text_column=said", "--count=20"]
    commands.offspan(*command, "--output=1.csv")
    commands.offspan(*command, "--output=2.json", "--format=label-studio", "--exclude=1.csv")
    commands.offspan(*command, "--output=3.html", "--exclude=1.csv", "--exclude=2.json")
    assert "Chose 20 of 60 comments. --exclude ruled out 40." in capsys.readouterr().err
    first = read_csv("1.csv")
    assert all(row["site"] == f"s{TEXTS.index(row['said'])}" for row in first)
    second = [task["data"]["text"] for task in json.loads(Path("2.json").read_text())]
    third = [text for text in TEXTS if text.split()[0] in Path("3.html").read_text()]
    assert sorted([*(row["said"] for row in first), *second, *third]) == sorted(TEXTS)
    message = commands.refusal(capsys, *command, "--exclude=1.csv", "--output=1.csv")
    assert "would replace the input" in message


def test_the_manuals_examples():
    write_table("comments.xlsx", [row[:3] for row in own_rows(200)])
    write_table("unlabelled.csv", [row[:2] for row in own_rows(200, seed=1)])
    for line in "".join(blocks("review.md", "sh")).replace("\\\n", "").splitlines():
        if "export.json" in line:
            write_export(json.loads(Path("tasks.json").read_text()), reviewed=150)
        commands.offspan(*shlex.split(line)[1:], *["--wandb.mode=disabled"] * (" fit " in line))
    exec(*blocks("review.md", "python"), {})
    assert len(read_csv("next.csv")) == 20
    assert offspan.load("runs/second/model").explain("semma zork")[0].spans[0].text == "zork"
