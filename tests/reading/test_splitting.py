import json
from pathlib import Path

import pytest

from offspan.datamodules import MultiLabelDataModule, OwnDataModule
from offspan.errors import OffspanError
from offspan.schema import Task
from tests.support.tables import FORMATS, write_table

TEXTS = ["NA", "007", 'a 5" café, “da”; ok', "two\nlines", *(f"comment {n}" for n in range(56))]
ROWS = [(str(1450603472429109249 + n), text, n % 2) for n, text in enumerate(TEXTS)]
HEADER = ("id", "text", "label")


def splits(train=None, **settings):
    if isinstance(train, list):
        train = write_table("train.csv", train)
    return OwnDataModule(train_file=train, **settings).splits


def everything(found):
    return {comment.text: comment for part in found.labelled.values() for comment in part}


def said(found):
    return " ".join(" ".join(found.report).split())


def labelled(*labels, count=60):
    return [("text", "label"), *((f"comment {n}", labels[n % len(labels)]) for n in range(count))]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("spellings", [(0, 1), (0.0, 1.0), (False, True), (" 0", "1.0 ")])
def test_every_format_and_spelling_gives_the_same_data(suffix, spellings):
    rows = [(*row[:2], spellings[row[2]]) for row in ROWS]
    found = splits(write_table(f"other.{suffix}", [(" ID", "Text ", "LABEL"), *rows]))
    assert found.tasks == (Task("label", ("0", "1"), ("0",)),)
    assert found.labelled == splits([HEADER, *ROWS]).labelled
    assert {(c.id, c.text, int(c.labels["label"])) for c in everything(found).values()} == set(ROWS)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([("Comments",), (), HEADER, *ROWS], id="a title that is a usual name"),
        pytest.param([("Export", "", ""), HEADER, ("", "", ""), *ROWS], id="padded title"),
        pytest.param([("", *HEADER), *((n, *row) for n, row in enumerate(ROWS))], id="index"),
        pytest.param([(*row, "") for row in (HEADER, *ROWS)], id="empty last column"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_data(suffix, rows):
    assert splits(write_table(f"t.{suffix}", rows)).labelled == splits([HEADER, *ROWS]).labelled


def test_columns_are_named_or_numbered_with_or_without_a_header():
    clean, header = splits([HEADER, *ROWS]).labelled, ("nr", "Kommentar", "Label")
    numbers = {"text_column": 2, "label_columns": [3], "id_column": 1}
    assert splits([header, *ROWS], text_column="kommentar", id_column="NR").labelled == clean
    assert splits([header, *ROWS], **numbers).labelled == clean
    assert splits(ROWS, header=False, **numbers).labelled == clean


def test_a_value_that_is_a_usual_name_does_not_make_its_row_the_header():
    rows = [("kind", "utterance", "label"), *(("post", *row[1:]) for row in ROWS)]
    assert set(everything(splits(rows, text_column=2, header=True))) == set(TEXTS)
    headerless = [*labelled(0, 1)[1:3], ("Review", 0), *labelled(0, 1)[3:]]
    for unclear in (rows, headerless):
        with pytest.raises(OffspanError, match=r"--data\.text_column"):
            splits(unclear)


def test_a_title_is_counted_even_if_it_is_as_wide_as_the_table(caplog):
    found = splits([("Export", "May"), ("comment", "toxic"), *labelled(0, 1)[1:]])
    assert len(everything(found)) == 60
    assert "Rows taken for a title above it, and skipped: 1" in caplog.text


@pytest.mark.parametrize("clean", ["Not_offensive", "non-toxic", "noHate", "Non-anti-LGBT+"])
def test_the_absence_of_abuse_is_a_clean_label(clean):
    assert splits(labelled(clean, "bad", "not-Tamil")).tasks[0].clean == (clean,)


def test_a_label_keeps_its_commonest_spelling():
    assert splits(labelled("OFF", "NOT", "OFF", "NOT", " off", "Not ")).tasks[0].labels == (
        "NOT",
        "OFF",
    )


def test_a_label_map_renames_merges_and_drops():
    rows = labelled("Fine", "insult", "slur", "unsure")
    renames = {"fine": "ok", "Insult": "abuse", "slur": "abuse", "unsure": None}
    found = splits(rows, label_map=renames)
    assert found.tasks == (Task("label", ("ok", "abuse"), ("ok",)),)
    assert "Left out for no label: 15, the first in row 5" in said(found)


@pytest.mark.parametrize("missing", ["", "NULL", "-1", "-1.0"])
def test_several_columns_become_tasks_and_a_missing_label_is_no_class(missing):
    rows = [(f"c {n}", n % 2, ["NGEN", "GEN", missing][n % 3]) for n in range(60)]
    found = splits([("tweet", "Toxic", "gender bias"), *rows])
    assert found.tasks == (
        Task("toxic", ("0", "1"), ("0",)),
        Task("gender_bias", ("NGEN", "GEN"), ("NGEN",)),
    )
    assert everything(found)["c 2"].labels == {"toxic": "0"}


@pytest.mark.parametrize("clean", [["not"], {"B": []}])
def test_a_task_may_have_no_clean_label(clean):
    rows = [
        (f"c {n}", *[("NOT", "NULL"), ("OFF", "TIN"), ("OFF", "UNT")][n % 3]) for n in range(60)
    ]
    found = splits([("text", "a", "b"), *rows], label_columns=["a", "b"], clean_labels=clean)
    assert [task.clean for task in found.tasks] == [("NOT",), ()]


def test_a_later_label_wins_a_tie_and_every_row_is_counted():
    first = write_table("first.csv", [*labelled(0, 1), (" ", 1)])
    later = write_table("later.xlsx", [("Labels", "comment"), (1, "Comment  0"), (1, "comment 1")])
    found = OwnDataModule(train_file=[first, later]).splits
    assert len(everything(found)) == 60
    assert everything(found)["Comment  0"].labels == {"label": "1"}
    assert "Left out for no text: 1, the first in row 62" in said(found)
    assert "repeat an earlier text: 2." in said(found)
    assert "outvoted: 1." in said(found)


def test_the_majority_of_a_texts_copies_gives_its_label():
    found = splits([*labelled(0, 1), *[("copied", 1)] * 9, ("Copied", 0)])
    assert everything(found)["copied"].labels == {"label": "1"}


def test_a_models_answers_train_only_if_their_column_is_named():
    rows = [
        {"text": f"c {n}", "labels": {"t": n % 2}, "scores": {"t": {"1": 0.5}}, "spans": []}
        for n in range(60)
    ]
    (results := Path("results.jsonl")).write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(OffspanError, match=r"model-labelled.*label_columns '\[labels\.t\]'"):
        splits(results)
    assert len(everything(splits(results, label_columns=["labels.t"]))) == 60
    with pytest.raises(OffspanError, match="its spans are a model's answers"):
        splits(span_file=results)


def test_a_label_whose_rows_were_all_corrected_is_no_class():
    first = write_table("first.csv", [*labelled("ok", "rude"), ("typo", "rdue")])
    later = write_table("later.csv", [("text", "label"), ("typo", "rude")])
    assert OwnDataModule(train_file=[first, later]).splits.tasks[0].labels == ("ok", "rude")


def test_the_file_of_mistakes_is_not_renamed_a_second_time():
    header = ("id", "text", "label", "predicted_label", "confidence")
    mistakes = write_table("mistakes.csv", [header, (1, "kept", 0, 1, 0.9), (2, "old", 2, 1, 0.8)])
    files = [write_table("first.csv", labelled(0, 1, 2)), mistakes]
    found = everything(OwnDataModule(train_file=files, label_map={0: 1, 2: 0}).splits)
    assert [found[text].labels["label"] for text in ("comment 0", "kept", "old")] == ["1", "0", "0"]


def test_adding_rows_moves_none_and_the_seed_moves_some():
    def places(count, **settings):
        found = splits(labelled(0, 1, count=count), **settings)
        return {c.text: split for split, part in found.labelled.items() for c in part}

    few, many = places(100), places(2000)
    assert few.items() <= many.items()
    assert 160 < list(many.values()).count("val") < 240
    assert places(100, split_seed=1) != few


def test_a_label_with_two_rows_is_trained_on_even_if_both_were_held_out():
    held_out = [comment.text for comment in splits(labelled(0, 1)).labelled["val"][:2]]
    rows = [(text, "rare" if text in held_out else label) for text, label in labelled("ok", "bad")]
    train = splits(rows).labelled["train"]
    assert [c.text for c in train if c.labels["label"] == "rare"] == held_out


def test_given_files_are_kept_whole_and_overlap_is_reported():
    test = write_table("test.tsv", [("text", "labels"), ("comment 3", 1), ("new", 0), ("new", 0)])
    val = write_table("val.csv", [("other", 0), ("more", 1)])
    flags = {"header": False, "text_column": 1, "label_columns": 2}
    found = splits(labelled(0, 1)[1:], val_file=val, test_file=test, **flags)
    assert [len(part) for part in found.labelled.values()] == [60, 2, 3]
    assert "warning: 1 test comments are in the training set too" in said(found)


def span_file(overshoot=0):
    rows = [{"text": f"comment {n}", "spans": [[0, 7]] if n % 2 else []} for n in range(60)]
    rows[1]["spans"] = [[0, 9 + overshoot]]
    Path("spans.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return Path("spans.jsonl")


def test_a_span_file_alone_gives_labels_but_training_sees_no_span():
    found = splits(span_file=span_file(overshoot=3))
    assert [everything(found)[f"comment {n}"].labels["offensive"] for n in (0, 1)] == ["NOT", "OFF"]
    assert not any(comment.spans for comment in everything(found).values())
    assert [c.text for c in found.annotated["val"]] == [c.text for c in found.labelled["val"]]


def test_a_label_studio_task_that_nobody_finished_is_not_taken_for_clean():
    marked = {"result": [{"value": {"start": 0, "end": 7, "labels": ["rude"]}}]}
    answers = [[marked], [{"result": []}], [], [{"result": [], "was_cancelled": True}]]
    tasks = [{"data": {"text": f"comment {n}"}, "annotations": answers[n % 4]} for n in range(120)]
    Path("export.json").write_text(json.dumps(tasks))
    found = splits(span_file=Path("export.json"))
    assert set(everything(found)) == {f"comment {n}" for n in range(120) if n % 4 < 2}
    assert "Left out for no annotation: 60, the first in row 3" in said(found)


def test_comments_whose_spans_are_scored_reach_neither_training_nor_the_lexicon():
    given = write_table("given.csv", [("text", "label"), ("a", 0), ("b", 1)])
    found = splits(labelled(0, 1), span_file=span_file(), val_file=given, test_file=given)
    scored = {comment.text for part in found.annotated.values() for comment in part}
    assert scored
    assert scored.isdisjoint(c.text for c in found.labelled["train"] + found.lexicon_source)


def test_masked_copies_take_their_words_from_a_span_file_or_a_list():
    Path("words.txt").write_text("zork\n")
    train = write_table("train.csv", labelled("ok", "rude"))
    for source, word in [
        ({"lexicon_file": Path("words.txt")}, "zork"),
        ({"span_file": span_file(), "lexicon_ratio": 1}, "comment"),
    ]:
        data = MultiLabelDataModule(train_file=train, **source)
        copies = [c for c in data.comments("train") if c.spans.get("label")]
        assert {c.labels["label"] for c in copies} == {"rude"}
        assert {c.text[s.start : s.end] for c in copies for s in c.spans["label"]} == {word}
    with pytest.raises(OffspanError, match=r"--data\.lexicon_file"):
        MultiLabelDataModule(train_file=train).comments("train")


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (labelled("ok", "OK "), {}, "train.csv: label has only the label 'ok'"),
        (labelled(""), {}, "no row with both a text and a label"),
        ([HEADER], {}, "no rows under its header"),
        (labelled(*range(200), count=200), {}, "200 different labels"),
        (labelled("pos", "neg"), {}, "--data.clean_labels"),
        (labelled("appropriate", "not appropriate"), {}, "--data.clean_labels"),
        (labelled("rude", "not sure"), {}, "--data.clean_labels"),
        (labelled(-1, 1), {}, "has only -1 and .*--data.label_map"),
        (labelled(0, 1, 2), {}, "--data.clean_labels"),
        (labelled("ok", "bad"), {"clean_labels": ["okk"]}, "'okk', which is not a label"),
        (labelled("ok", "bad"), {"clean_labels": ["ok", "bad"]}, "only clean labels"),
        (labelled("ok", "bad"), {"clean_labels": {"lable": []}}, "no task 'lable'"),
        (labelled("ok", "bad"), {"label_map": {"bda": "x"}}, "'bda', but no row has"),
        (labelled("ok", "bad"), {"label_map": {"bad": False}}, "Put quotes around it"),
        (labelled("[[0, 4]]", "[]"), {}, "--data.span_file"),
        (labelled(0, 1, count=2), {}, "too few comments"),
        (ROWS, {}, "--data.text_column.*--data.header false"),
        (ROWS, {"text_column": 2}, "--data.header true or --data.header false"),
        ([HEADER, *ROWS], {"text_column": 9}, "numbered from 1 to 3"),
        ([HEADER, *ROWS], {"label_columns": ["text"]}, "both the text and the labels"),
        ([("id", "tweet", "body"), *ROWS], {}, "tweet, body could each be meant"),
        ([("author", "text", "rude"), *ROWS], {}, "author, rude.*--data.label_columns"),
    ],
)
def test_what_is_wrong_or_unclear_names_the_fix(rows, settings, message):
    with pytest.raises(OffspanError, match=message):
        splits(rows, **settings)


def test_a_new_label_in_the_test_file_and_a_span_outside_its_text_name_their_rows():
    test = write_table("test.csv", labelled(0, "spam", count=2))
    with pytest.raises(OffspanError, match=r"test\.csv, row 3: .*'spam'.*--data\.label_map"):
        splits(labelled(0, 1), test_file=test)
    with pytest.raises(OffspanError, match=r"spans\.jsonl, row 2: a span ends at 15"):
        splits(span_file=span_file(overshoot=6))
