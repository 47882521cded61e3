"""Which rows train, and which are scored, once a user has corrected some."""

import json
import warnings
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan import OffspanError
from offspan.datamodules import BaselineDataModule, CommaDataModule, OwnDataModule
from offspan.reading.corrections import settled
from offspan.reading.report import ReadingReport
from offspan.schema import Correction, Span, Task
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
    # Only what the moderator has said decides the model's answer.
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


@pytest.mark.parametrize("name", ["later.csv", "corrections.csv", "Corrections (2).xlsx"])
def test_a_later_training_file_gives_no_corrections_whatever_its_name(name):
    _, changed, same = one_of_each_split()
    rows = [("text", "label"), (changed.text, other(changed)), (same.text, same.labels["label"])]
    data = own(train_file=["train.csv", write_table(name, rows)])
    assert not data.corrected_comments()
    assert places(data, changed.text) == [("val", {"label": other(changed)})]
    assert "contradicts an earlier file on 1 of its texts" in " ".join(data.report())


def by(moderator, label, time=None, text="poda loosu"):
    return {**decision(text, label=label), "moderator": moderator, "time": time, "model": "f00d"}


@pytest.mark.parametrize(
    ("rows", "label", "is_conflict"),
    [
        ([by("a", "rude"), by("b", "rude"), by("c", "ok")], "rude", True),
        ([by("a", "rude"), by("b", "rude"), *[by("c", "ok")] * 5], "rude", True),
        ([by("a", "rude"), by("b", "rude"), by("c", "ok"), by("A ", "ok")], "ok", True),
        ([by("a", "rude"), by("b", "ok")], "ok", True),
        ([by("a", "rude"), by("b", "rude"), by(None, "ok"), by(None, "ok")], "rude", True),
        ([by(None, "rude"), by(None, "rude"), by(None, "ok")], "ok", False),
        ([by("a", "ok", "2026-05-02T08:00Z"), by("a", "rude", "2026-05-02T09:00+05:30")], "ok", 0),
        ([by("a", "ok", "2026-05-02T08:00:00.120Z"), by("a", "rude")], "rude", False),
        ([by("a", "ok", "2026-05-02"), by("a", "rude", "last week")], "rude", False),
    ],
)
def test_the_majority_of_moderators_wins_by_their_latest_rows(rows, label, is_conflict):
    data = own(corrections=lines(*rows))
    assert places(data, "poda loosu") == [("train", {"label": label})]
    assert sum("Conflict on label of 'poda loosu'" in line for line in data.report()) == is_conflict


def test_two_kinds_of_abuse_outvote_one_clean_label():
    task, report = Task("t", ("no", "covert", "overt"), ("no",)), ReadingReport()
    votes = [Correction("", "a", {"t": label}, moderator=label) for label in task.labels[::-1]]
    assert settled(votes, [task], report)[0].labels == {"t": "covert"}
    assert "'overt' says overt, 'covert' says covert, 'no' says no. It is covert" in report.lines[0]


def test_a_moderators_rows_can_be_left_out():
    rows = [("Comment", "Rude", "Moderator"), ("x", "rude", 7), ("x", "ok", "B"), ("y", "ok", "b")]
    fixed = write_table("fixed.csv", rows)
    (left,) = own(corrections=fixed, exclude_moderators="b").corrected_comments()
    assert (left.text, left.labels) == ("x", {"label": "rude"})
    assert not own(corrections=fixed, exclude_moderators=[7, "b"]).corrected_comments()
    with pytest.raises(OffspanError, match=r"names 'c', but no row .* are: 7, b"):
        own(corrections=fixed, exclude_moderators="c").report()


def test_a_row_says_whether_it_changes_the_models_answer():
    rows = [{**decision(str(said), label="ok"), "changed": said} for said in (True, False, None)]
    mistakes = [("text", "label", "predicted_label"), ("a", "ok", "rude"), ("b", "OK", "ok")]
    data = own(corrections=[lines(*rows), write_table("mistakes.csv", mistakes)])
    assert [c.changed for c in data.corrected_comments()] == [True, False, None, True, False]


def test_composed_and_decomposed_letters_are_one_text():
    texts = [f"đồ ngu {n}" for n in range(100)]
    rows = [
        (normalize(form, t), ["ok", "rude"][len(t) % 2]) for form in ("NFC", "NFD") for t in texts
    ]
    data = OwnDataModule(
        train_file=write_table("both.csv", [("text", "label"), *rows]),
        corrections=lines(decision(normalize("NFD", texts[50]), label="ok")),
    )
    kept = [c for part in data.splits.labelled.values() for c in part]
    assert sorted(normalize("NFC", c.text) for c in kept) == sorted(texts)
    assert [c.labels["label"] for c in kept if c.text.endswith(" 50")] == ["ok"]


@pytest.mark.parametrize("content", ["", "\n", "\ufeff\r\n"])
def test_an_empty_file_of_corrections_gives_a_warning(content):
    Path("fixed.csv").write_bytes(content.encode())
    assert "warning: fixed.csv has no corrections yet." in own(corrections="fixed.csv").report()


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
        Correction("", text, {"t": "no" if clean else "yes"}, spans)
        for text, clean, has_spans in answers
        for spans in [
            {"t": () if clean else (Span(len(text) - 1, len(text)),)} if has_spans else {}
        ]
    ]
    for found in settled(rows, [Task("t", ("no", "yes"), ("no",))], ReadingReport()):
        assert found.labels == rows[-1].labels
        assert found.spans or not rows[-1].spans
        for spans in found.spans.values():
            marked = [found.text[span.start : span.end] for span in spans]
            assert marked == (["b"] if found.labels["t"] == "yes" else [])
