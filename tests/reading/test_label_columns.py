import pytest

from offspan.errors import OffspanError
from offspan.schema import Task
from tests.support.annotations import cycling, labels_of, trained_on
from tests.support.tables import write_table

TASKS = (Task("insult", ("0", "1"), ("0",)), Task("threat", ("0", "1"), ("0",)))


def table(*labels, name="a.jsonl"):
    return write_table(name, cycling("label", *labels))


@pytest.mark.parametrize(
    "cells",
    [
        ([], ["insult"], ["threat", "insult"]),
        ("[]", "['insult']", "['Insult', 'threat']"),
        ("ok", "insult", "insult#threat"),
        ("", "insult", "threat#insult"),
        ("ok", "insult", "insult, threat", "threat"),
        ("none", "insult", "insult|threat", "threat"),
        ("ok", "insult", '{"choices": ["insult", "threat"]}'),
    ],
    ids=str,
)
def test_each_of_several_labels_becomes_a_task(cells):
    assert trained_on(table(*cells)).tasks == TASKS
    assert list(labels_of(table(*cells)).values())[:3] == [
        {"insult": "0", "threat": "0"},
        {"insult": "1", "threat": "0"},
        {"insult": "1", "threat": "1"},
    ]


def test_an_empty_list_is_clean_only_where_the_column_is_split():
    assert trained_on(table([], ["insult"], ["threat"])).tasks == TASKS
    assert labels_of(table([], ["ok"], ["insult"]))["comment 0"] == {}
    assert labels_of(table("", "ok", "insult#threat"))["comment 0"] == {}


@pytest.mark.parametrize("label", ["hate, targeted", "C#", "class#1", "(OAG,GEN,NCOM)", "a/b"])
def test_a_label_whose_name_has_a_separator_stays_whole(label):
    assert set(trained_on(table("ok", "hate", label)).tasks[0].labels) == {"ok", "hate", label}


def test_renaming_and_clean_labels_apply_before_a_column_is_split():
    path = table("fine", "insult#threat", "spam#insult", "spam")
    assert trained_on(path, clean=["fine", "spam"]).tasks == TASKS
    renames = {"fine": "ok", "insult": "abuse", "threat": "abuse", "spam": "abuse"}
    assert trained_on(path, renames=renames).tasks == (Task("label", ("ok", "abuse"), ("ok",)),)
    whole = trained_on(table("ok", "a#b"), renames={"a#b": "both"})
    assert whole.tasks[0].labels == ("ok", "both")


def test_later_files_follow_a_split_column():
    header = ("text", "insult", "predicted_insult", "threat", "predicted_threat", "confidence")
    mistakes = write_table("mistakes.csv", [header, ("comment 0", 0, 0, 1, 0, 0.9)])
    train, test = table("ok", "insult#threat", "insult"), table("threat", "ok", name="test.csv")
    scored = {c.text: c.labels for c in trained_on(train, mistakes, test=test).labelled["test"]}
    assert scored["comment 2"] == {"insult": "0", "threat": "1"}
    everything = {c.text: c for part in trained_on(train, mistakes).labelled.values() for c in part}
    assert everything["comment 0"].labels == {"insult": "0", "threat": "1"}
    with pytest.raises(OffspanError, match=r"test\.csv, row 3: label is 'spam'"):
        trained_on(train, test=table("ok", "spam", name="test.csv"))


def test_a_later_training_file_may_be_the_first_with_several_labels():
    assert (
        trained_on(table("ok", "insult"), table("ok", "insult#threat", name="b.csv")).tasks == TASKS
    )


@pytest.mark.parametrize(
    ("cells", "cutoff"),
    [
        ((0, 0.49, 0.5, 1), 0.5),
        (("0,0", "0,2", "0,75", "1,0"), 0.5),
        (("0%", "1e-3", "60%", "100%"), 0.5),
        ((1, 2, 3, 5), 3),
    ],
)
def test_the_cutoff_divides_numbers(cells, cutoff):
    found = labels_of(table(*cells, -1, name="a.csv"), cutoff=cutoff)
    assert [each.get("label") for each in found.values()][:5] == ["0", "0", "1", "1", None]


def test_a_fraction_is_no_class_unless_the_user_names_the_clean_ones(caplog):
    with pytest.raises(OffspanError, match=r"row 2: the label '0.2' .*--data\.label_cutoff"):
        trained_on(table(0, 0.2, 1))
    assert trained_on(table(0, 0.5, 1), renames={"0.5": None}).tasks[0].labels == ("0", "1")
    assert trained_on(table(0, 0.5, 1), clean=["0"]).tasks[0].labels == ("0", "0.5", "1")
    assert "is a class of its own" in caplog.text


def test_the_cutoff_leaves_other_columns_alone_and_refuses_a_word_among_numbers():
    path = write_table("a.jsonl", [("text", "labels"), ("a", {"toxic": 0.7, "kind": "slur"})])
    assert labels_of(path, cutoff=0.5) == {"a": {"toxic": "1", "kind": "slur"}}
    with pytest.raises(OffspanError, match=r"row 3: the label 'unsure' .* is not a number"):
        labels_of(table(0.1, 0.9, "unsure"), cutoff=0.5)


@pytest.mark.parametrize("typed", ["ok.", "ｏｋ", "ＯＫ。", "ok!", '"ok"', "ok\u200b", "ok ,"])
def test_a_label_typed_otherwise_is_the_same_label(typed, caplog):
    found = trained_on(table("ok", "rude", "ok", typed), test=table(typed, name="test.csv"))
    assert found.tasks == (Task("label", ("ok", "rude"), ("ok",)),)
    assert {comment.labels["label"] for comment in found.labelled["test"]} == {"ok"}
    assert "as 'ok'" in caplog.text


@pytest.mark.parametrize("typed", ["okk", "ok?", "o k", "rdue"])
def test_a_label_that_may_be_a_typo_gets_a_warning(typed, caplog):
    labels_of(table(*["ok", "rude"] * 29, typed))
    assert f"{typed!r} and " in caplog.text


def test_labels_that_are_merely_alike_get_no_warning(caplog):
    labels_of(table(*["NGEN"] * 14, "GEN"))
    assert not caplog.text


def test_unscored_rows_are_not_blamed_for_a_task_with_one_label():
    rows = [(f"comment {n}", *[(0, 0), (1, 0), (-1, -1)][n % 3]) for n in range(30)]
    path = write_table("a.csv", [("text", "toxic", "threat"), *rows])
    with pytest.raises(OffspanError, match=r"threat has only the label '0'. Add rows"):
        trained_on(path, renames={"-1": None})
