"""Which rows train, and which are scored, once a user has corrected some."""

import json
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan import OffspanError
from offspan.corpora.corrections import latest, repeated, rows_for_ngrams
from offspan.datamodules import BaselineDataModule, CommaDataModule, OwnDataModule
from offspan.schema import Comment, Span, Task
from offspan.training.resuming import data_digests
from tests.support.tables import FORMATS, write_table

ROWS = [(f"comment {n}", ["ok", "rude"][n % 2], "abc"[n % 3]) for n in range(200)]
TWO_TASKS = {"label_columns": ["label", "topic"], "clean_labels": {"label": ["ok"], "topic": []}}


def lines(*rows, name="feedback.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(name)


def decision(text, **labels):
    return {"text": text, "labels": labels}


def own(**settings):
    train = write_table("train.csv", [("text", "label", "topic"), *ROWS])
    return OwnDataModule(**{"train_file": train} | settings)


def places(data, text):
    """Each split that has the text, with its labels there."""
    return [
        (split, dict(comment.labels))
        for split in ("train", "val", "test")
        for comment in data.comments(split)
        if comment.labels and comment.text.lower().split() == text.lower().split()
    ]


def one_of_each_split():
    return [own().comments(split)[0] for split in ("train", "val", "test")]


def other(comment):
    return "ok" if comment.labels["label"] == "rude" else "rude"


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_correction_trains_wherever_its_text_was_and_wins(suffix):
    rows = [(c.text.upper().replace(" ", "  "), other(c)) for c in one_of_each_split()]
    rows += [(f"new {n}", "rude") for n in range(30)]
    data = own(corrections=write_table(f"fixed.{suffix}", [("Comment", "Label"), *rows]))
    for text, label in rows:
        assert places(data, text) == [("train", {"label": label})]
    assert "33. They take 1 comments out of validation, and 1 out" in " ".join(data.report())


def test_corrections_leave_the_users_own_held_out_files_with_all_their_copies():
    rows = [("text", "label"), ("twice", "ok"), ("TWICE", "ok"), ("stays", "rude")]
    held_out = write_table("held_out.csv", rows)
    spans = write_table("spans.jsonl", [("text", "spans"), ("twice", [[0, 2]]), ("x", [[0, 1]])])
    files = {"val_file": held_out, "test_file": held_out, "test_span_file": spans}
    data = own(corrections=lines(decision("Twice", label="rude")), **files)
    assert places(data, "twice") == [("train", {"label": "rude"})]
    assert [comment.text for comment in data.span_comments("test")] == ["x"]
    all_of_them = lines(decision("twice", label="ok"), decision("stays", label="ok"))
    with pytest.raises(OffspanError, match="Every validation comment is among the corrections"):
        own(corrections=all_of_them, **files).report()


@pytest.mark.parametrize("annotators", [None, "vote"])
def test_the_later_row_wins_task_by_task_and_nothing_votes(annotators):
    text, topic = next((c.text, c.labels["topic"]) for c in own(**TWO_TASKS).comments("val"))
    first = lines(*[decision("new", label="ok", topic="a")] * 2, decision("new", label="rude"))
    second = lines(decision(text, label="rude"), decision(text, label="ok"), name="later.jsonl")
    data = own(corrections=[first, second], annotators=annotators, **TWO_TASKS)
    with warnings.catch_warnings(record=True) as said:
        assert places(data, "new") == [("train", {"label": "rude", "topic": "a"})]
    assert not any("disagree" in str(warning.message) for warning in said)
    assert places(data, text) == [("train", {"label": "ok", "topic": topic})]
    # Only what the moderator has said is repeated.
    assert data.corrected_comments()[1].labels == {"label": "ok"}


def test_decisions_have_the_models_label_names_whatever_the_training_file_has():
    train = write_table("bare.tsv", [(f"comment {n}", n % 3) for n in range(90)])
    reading = {"header": False, "text_column": 1, "label_columns": 2, "label_map": {0: 1, 2: 0}}
    fixed = lines(decision("a", label="0"), decision("b", label=1))
    data = OwnDataModule(train_file=train, corrections=fixed, **reading)
    assert [c.labels["label"] for c in data.corrected_comments()] == ["0", "1"]
    like_the_first = write_table("fixed.tsv", [("a comment", 0), ("b comment", 2)])
    data = OwnDataModule(train_file=train, corrections=like_the_first, **reading)
    assert [c.labels["label"] for c in data.corrected_comments()] == ["1", "0"]


def test_a_later_training_file_corrects_the_labels_that_it_changes():
    _, changed, same = one_of_each_split()
    rows = [(changed.text, other(changed)), (same.text, same.labels["label"])]
    data = own(train_file=["train.csv", write_table("later.csv", [("text", "label"), *rows])])
    assert [places(data, text)[0][0] for text, _ in rows] == ["train", "test"]
    # Where the label of a mistake stays, the model is what needs correcting.
    header = ("text", "label", "predicted_label", "confidence")
    mistakes = write_table("later.csv", [header, *((*row, "ok", 0.9) for row in rows)])
    data = own(train_file=["train.csv", mistakes])
    assert [(c.text, c.labels["label"]) for c in data.corrected_comments()] in (rows, rows[::-1])


@pytest.mark.parametrize("name", ["corrections.csv", "Corrections (2).xlsx"])
def test_every_row_of_a_later_file_named_corrections_is_one(name):
    rows = [(c.text, c.labels["label"]) for c in one_of_each_split()]
    rows += [(f"new {n}", "rude") for n in range(30)]
    data = own(train_file=["train.csv", write_table(name, [("text", "label"), *rows])])
    assert {c.text: c.labels["label"] for c in data.corrected_comments()} == dict(rows)
    assert all(places(data, text) == [("train", {"label": label})] for text, label in rows)


@pytest.mark.parametrize("content", ["", "\n", "\ufeff\r\n"])
def test_an_empty_file_of_corrections_gives_a_warning(content):
    Path("fixed.csv").write_bytes(content.encode())
    assert "warning: fixed.csv has no corrections yet." in own(corrections="fixed.csv").report()


def test_a_later_file_that_changes_every_label_leaves_validation_as_it_is():
    flipped = [(text, "ok" if label == "rude" else "rude") for text, label, _ in ROWS]
    data = own(train_file=["train.csv", write_table("later.csv", [("text", "label"), *flipped])])
    assert (len(data.comments("val")), data.corrected_comments()) == (
        len(own().comments("val")),
        [],
    )


def test_spans_are_learnt_where_a_row_has_them():
    marked = {**decision("😀 you zork", label="rude"), "spans": {"label": [[6, 10]]}}
    fixed = lines(marked, decision("only a label", label="rude"))
    data = own(corrections=fixed, train_on_spans=True)
    assert [c.spans for c in data.corrected_comments()] == [{"label": (Span(6, 10),)}, {}]
    assert data.span_tasks() == ("label",)
    alone = lines({"text": marked["text"], "spans": marked["spans"]}, name="alone.jsonl")
    (found,) = own(corrections=alone, train_on_spans=True).corrected_comments()
    assert found == data.corrected_comments()[0]
    for setting, warning in [("auto", "are not learnt"), (False, "teach only their labels")]:
        data = own(corrections=fixed, train_on_spans=setting)
        assert not any(comment.spans for comment in data.training_rows())
        assert warning in data.report()[-1]


@pytest.mark.parametrize("columns", [2, 3])
def test_a_column_of_spans_may_stand_alone_and_an_empty_cell_says_nothing(columns):
    rows = [("text", "spans", "label"), ("you zork", "zork", ""), ("fine", "[]", "")]
    rows.append(("unmarked", "", "rude"))
    fixed = write_table("fixed.csv", [row[:columns] for row in rows])
    found = own(corrections=fixed, train_on_spans=True).corrected_comments()
    assert [(c.labels["label"], c.spans.get("label")) for c in found] == [
        ("rude", (Span(4, 8),)),
        ("ok", ()),
        ("rude", None),
    ][:columns]


def test_a_clean_label_ends_the_gold_spans_of_its_text():
    before = BaselineDataModule(train_on_spans=True)
    taught, scored = before.splits.training_spans[0], before.span_comments("test")[0]
    fixed = lines(*(decision(comment.text, offensive="NOT") for comment in (taught, scored)))
    data = BaselineDataModule(train_on_spans=True, corrections=fixed)
    rows = [c for c in data.training_rows() if c.text in (taught.text, scored.text)]
    assert rows
    assert all(c.labels == {"offensive": "NOT"} and not c.spans for c in rows)
    assert scored not in data.span_comments("test")
    assert data.comments("predict") == before.comments("predict")


def test_one_task_of_a_corpus_is_corrected_and_its_submission_stays_whole():
    before = CommaDataModule()
    comment = next(c for c in before.comments("test") if c.labels["gender"] == "NGEN")
    data = CommaDataModule(corrections=lines(decision(comment.text, gender="GEN", colour="red")))
    assert places(data, comment.text) == [("train", {**comment.labels, "gender": "GEN"})]
    assert data.comments("predict") == before.comments("predict")
    assert "answers for colour, which is not a task" in " ".join(data.report())


def test_a_resume_notices_a_correction_that_only_confirms_a_label():
    last = own().comments("train")[-1]
    confirmed = own(corrections=lines(decision(last.text, **last.labels)))
    assert data_digests(confirmed)["train"] != data_digests(own())["train"]
    assert data_digests(own(corrections=lines())) == data_digests(own())


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (decision("b", label="spam"), "row 2: training has no label label 'spam'"),
        ({**decision("b", label="rude"), "spans": {"label": [[0, 40]]}}, "row 2: a span ends at"),
    ],
)
def test_a_bad_row_is_named(row, problem):
    with pytest.raises(OffspanError, match=problem):
        own(corrections=lines(decision("a", label="ok"), row)).report()


@given(st.lists(st.tuples(st.sampled_from(["a b", "A  b"]), st.booleans(), st.booleans())))
def test_the_last_label_stands_and_spans_keep_their_own_text(answers):
    rows = [
        Comment("", text, {"t": "no" if clean else "yes"}, spans)
        for text, clean, has_spans in answers
        for spans in [
            {"t": () if clean else (Span(len(text) - 1, len(text)),)} if has_spans else {}
        ]
    ]
    for found in latest(rows, [Task("t", ("no", "yes"), ("no",))]):
        assert found.labels == rows[-1].labels
        assert found.spans or not rows[-1].spans
        for spans in found.spans.values():
            marked = [found.text[span.start : span.end] for span in spans]
            assert marked == (["b"] if found.labels["t"] == "yes" else [])


def test_many_corrections_are_repeated_less_often():
    counts = [len(repeated([Comment("", "a")] * count, 8000)) for count in (0, 10, 1000, 5000)]
    assert counts == [0, 200, 2000, 5000]


def test_ngrams_get_repeats_by_the_size_of_the_data_and_the_parts_of_clean_corrections():
    fixed = [Comment("", "a b", {"t": "no"}), Comment("", "c d", {"t": "yes"})]
    tasks = [Task("t", ("no", "yes"), ("no",))]
    for rows, repeats in [(3000, 5), (15_000, 10), (100_000, 20)]:
        assert rows_for_ngrams(fixed, tasks, rows, by_parts=False) == fixed * repeats
    parts = rows_for_ngrams(fixed, tasks, 3000, by_parts=True)[10:]
    assert sorted(part.text for part in parts) == ["a", "a b", "b"]
