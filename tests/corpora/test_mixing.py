"""Several sources in one fit."""

import re
from pathlib import Path

import pytest

from offspan.corpora.mixing import gather
from offspan.corpora.sources import read_sources
from offspan.errors import OffspanError
from offspan.reading.label_triples import TASKS
from offspan.reading.source import Source
from offspan.reading.splits import Splits
from offspan.schema import Comment, Task
from tests.support.tables import write_table

SOURCES = """
- {train_file: first.tsv, header: false, text_column: 1, tasks: {2: toxic}, clean_labels: [0]}
- {train_file: forum.csv, tasks: {aggression: toxic, gender: sexist},
   clean_labels: [NAG, NGEN], weight: 2}
- {span_file: marked.jsonl, span_task: toxic}
- {clean_file: everyday.txt}
- {lexicon_file: slurs.txt}
"""


@pytest.fixture(autouse=True)
def _files():
    Path("data").mkdir()
    write_table("data/first.tsv", [(f"film {n}", n % 2) for n in range(100)])
    forum = [
        (f"post {n}", ("NAG", "CAG", "OAG")[n % 3], ("NGEN", "GEN")[n % 2]) for n in range(100)
    ]
    write_table("data/forum.csv", [("comment", "aggression", "gender"), *forum])
    write_table(
        "data/marked.jsonl", [("text", "spans"), *((f"fool {n}", "[[0, 4]]") for n in range(100))]
    )
    Path("data/everyday.txt").write_text("".join(f"good morning {n}\n" for n in range(100)))
    Path("data/slurs.txt").write_text("dolt\nutter clown\n")


def mixed(text, own=None, corpus=None):
    Path("data/sources.yaml").write_text(text)
    return gather(own or Source(), read_sources(Path("data/sources.yaml")), corpus)


def rows_of(splits, name, split="train"):
    rows = [comment for comment in splits.labelled[split] if comment.source == name]
    assert rows
    return rows


def test_each_source_teaches_its_own_tasks_with_its_own_weight():
    splits = mixed(SOURCES)
    toxic, sexist = splits.tasks
    assert toxic == Task("toxic", ("not_toxic", "toxic"), ("not_toxic",))
    assert sexist == Task("sexist", ("NGEN", "GEN"), ("NGEN",))
    for row in rows_of(splits, "first_tsv"):
        assert (row.labels, row.weight) == ({"toxic": toxic.labels[int(row.text[5:]) % 2]}, 1)
    for row in rows_of(splits, "forum_csv"):
        n = int(row.text[5:])
        labels = {"toxic": toxic.labels[n % 3 > 0], "sexist": sexist.labels[n % 2]}
        assert (row.labels, row.weight) == (labels, 2)
    assert all(row.labels == {"toxic": "toxic"} for row in rows_of(splits, "marked_jsonl"))
    assert {row.source for row in splits.training_spans} == {"marked_jsonl"}
    for row in rows_of(splits, "everyday_txt", "val"):
        assert row.labels == {"toxic": "not_toxic", "sexist": "NGEN"}


def test_a_lexicon_teaches_through_copies_of_clean_training_rows():
    rows = rows_of(mixed(SOURCES), "slurs_txt")
    everyday = {row.text for row in rows_of(mixed(SOURCES), "everyday_txt")}
    for row, host in zip(rows[::2], rows[1::2], strict=True):
        assert (host.text in everyday, host.labels) == (True, {"toxic": "not_toxic"})
        ((span,),) = row.spans.values()
        assert row.text[span.start : span.end] in ("dolt", "utter clown")
        assert (row.labels, len(row.text) > span.end - span.start) == ({"toxic": "toxic"}, True)


def test_only_a_source_that_should_have_two_classes_is_warned_of():
    write_table("data/rude.csv", [("text", "toxic"), *((f"idiot {n}", 1) for n in range(30))])
    report = "\n".join(mixed(SOURCES + "- {train_file: rude.csv}").report)
    assert re.findall(r"Source (\w+) has only one class", report) == ["marked_jsonl", "rude_csv"]


def test_a_source_that_shares_no_task_is_warned_of():
    assert "teaches only" not in "\n".join(mixed(SOURCES).report)
    write_table("data/more.csv", [("text", "label"), *((f"more {n}", n % 2) for n in range(40))])
    report = "\n".join(mixed(SOURCES + "- {train_file: more.csv}").report)
    assert re.findall(r"Source (\w+) teaches only (\w+)", report) == [("more_csv", "label")]


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("{train_file: first.tsv, tasks: {2: null}}", "a task has no name"),
        ("{corpus: base, weight: 0.5}", "takes no other key"),
    ],
)
def test_an_entry_that_could_be_misread_is_refused(entry, says):
    with pytest.raises(OffspanError, match=says):
        mixed(f"- {entry}")


def test_a_text_that_one_source_scores_trains_in_none():
    write_table(
        "data/val.csv", [("text", "aggression"), *((f"film {n}", "NAG") for n in range(50))]
    )
    splits = mixed(SOURCES.replace("weight: 2", "val_file: val.csv"))
    assert min(int(row.text[5:]) for row in rows_of(splits, "first_tsv")) >= 50


def test_a_labelled_source_wins_over_everyday_text():
    with Path("data/everyday.txt").open("a") as file:
        file.writelines(f"film {n}\nfool {n}\n" for n in range(100))
    splits = mixed(SOURCES)
    for split in ("train", "val"):
        for text in (row.text for row in rows_of(splits, "everyday_txt", split)):
            assert text.startswith("good") or (text.startswith("film") and int(text[5:]) % 2 == 0)
    assert "labels them as abusive: 150." in "\n".join(splits.report)


def test_the_flags_are_one_more_source_and_rows_can_be_capped():
    own = Source.of({"train_file": "data/forum.csv", "label_columns": "gender"})
    splits = mixed("- {clean_file: everyday.txt, max_rows: 7, name: chat}", own)
    assert (splits.tasks[0].labels, len(rows_of(splits, "chat"))) == (("NGEN", "GEN"), 7)


def test_a_source_reweighs_a_corpus_and_leaves_its_scored_rows_alone():
    labels = {"aggression": "OAG", "gender": "GEN", "communal": "NCOM"}
    a, b, c = (Comment(text, text, labels) for text in "abc")
    corpus = Splits(TASKS, {"train": [a, b], "val": [c], "test": []}, {}, [])
    write_table(
        "data/hindi.tsv", [("ID", "Text", "Labels"), *((x, x, "(OAG,GEN,NCOM)") for x in "bc")]
    )
    splits = mixed("- {train_file: hindi.tsv, weight: 3, clean_labels: [NCOM]}", corpus=corpus)
    assert [(row.text, row.labels, row.weight) for row in splits.labelled["train"]] == [
        ("a", labels, 1),
        ("b", labels, 3),
    ]
    assert (splits.labelled["val"], splits.tasks) == ([c], TASKS)


def test_spans_teach_labels_beside_a_file_of_labels():
    files = {"train_file": "data/forum.csv", "span_file": "data/marked.jsonl"}
    splits = gather(Source.of(files | {"label_columns": "gender"}), ())
    taught = {c.text: c.labels for c in splits.labelled["train"] if c.text.startswith("fool")}
    assert taught == {c.text: {"gender": "GEN"} for c in splits.training_spans} != {}


def test_a_published_corpus_brings_its_own_settings(monkeypatch):
    monkeypatch.setenv("OFFSPAN_DATA", "data")
    Path("data/korean-curses").mkdir()
    Path("data/korean-curses/dataset.txt").write_text(
        "".join(f"a|{n}|{n % 2}\n" for n in range(60))
    )
    for row in rows_of(mixed("- {corpus: korean-curses, weight: 0.5}"), "korean_curses"):
        assert (row.labels, row.weight) == ({"toxic": str(int(row.text[2:]) % 2)}, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train_file: a.csv", "is not a list of sources"),
        ("- {train_file: [a.csv}", "row 1: not valid YAML"),
        ("- a.csv", "source 1: 'a.csv' must look like"),
        ("- {trainfile: a.csv}", "Did you mean train_file"),
        ("- {train_file: {a: b}}", "must be a path"),
        ("- {weight: 2}", "needs a train_file"),
        ("- {train_file: a.csv, clean_file: b.txt}", "needs a train_file"),
        ("- {train_file: a.csv, weight: heavy}", "weight is 'heavy'"),
        ("- {train_file: a.csv, weight: -1}", "between 0 and"),
        ("- {train_file: a.csv, header: maybe}", "header must be"),
        ("- {train_file: a.csv, tasks: [toxic]}", "each label column's task"),
        ("- {train_file: a.csv, span_task: toxic}", "no use for span_task"),
        ("- {train_file: gone.csv}", "Source gone_csv: Cannot read"),
        ("- {train_file: forum.csv, tasks: {anger: toxic}}", "no column is named 'anger'"),
        ("- {clean_file: everyday.txt}", "have no labels"),
        ("- {corpus: hatecheck}", "no corpus 'hatecheck' to train on"),
        ("- {corpus: cold, train_file: all.csv}", "cold has no file all.csv"),
        (SOURCES.replace(", span_task: toxic", ""), "with span_task: toxic, sexist"),
        (SOURCES + "- {clean_file: everyday.txt, tasks: [spam]}", "clean label: toxic, sexist"),
    ],
)
def test_a_bad_list_gets_a_short_error(text, message):
    with pytest.raises(OffspanError, match=message):
        mixed(text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("tasks: {gender:sexist}", "a space after the colon"),
        ("tasks: {gender: sexist}, weight: 0", "sexist has no row to train on"),
    ],
)
def test_a_slip_in_a_source_is_named(settings, message):
    with pytest.raises(OffspanError, match=message):
        mixed(f"- {{train_file: forum.csv, {settings}}}")
