"""The keys of a source that change its weights or add copies, and the sentences that we wrote."""

from pathlib import Path

import pytest

from offspan.corpora.mixing import gather
from offspan.corpora.sources import read_sources
from offspan.corpora.written import FOLDER, written_sentences
from offspan.reading.source import Source
from tests.support.commands import ROOT
from tests.support.tables import write_table


def trained(*entries):
    write_table("a.csv", [("text", "toxic"), *((f"कल मत {n}", int(n % 4 == 0)) for n in range(80))])
    return gather(Source(), read_sources(list(entries))).labelled["train"]


def test_balance_gives_both_classes_the_same_weight():
    rows = trained({"train_file": "a.csv", "balance": True, "weight": 2})
    toxic = sum(row.weight for row in rows if row.labels["toxic"] == "1")
    assert toxic == pytest.approx(len(rows)) == sum(row.weight for row in rows) / 2


def test_an_excluded_file_keeps_its_texts_and_their_copies_out_of_training():
    write_table("b.csv", [("text", "spans"), *((f"कल मत {n}", "[0, 1]") for n in range(40))])
    rows = trained({"train_file": "a.csv", "romanised": 0.5}, {"exclude_file": "b.csv"})
    assert {(row.text[:-3], row.weight) for row in rows} == {("कल मत", 1), ("kal mat", 0.5)}
    assert min(int(row.text.split()[-1]) for row in rows) >= 40


def test_a_comment_without_its_spans_is_clean():
    write_table("b.csv", [("text", "spans"), *((f"fool, go {n}", "[[0, 6]]") for n in range(80))])
    rows = trained({"span_file": "b.csv", "span_task": "toxic", "without_spans": 1})
    found = {(row.text.rpartition(" ")[0], row.labels["toxic"]) for row in rows}
    assert found == {("fool, go", "toxic"), ("go", "not_toxic")}


def test_a_written_sentence_stands_for_one_with_each_item():
    rows = written_sentences("# A note\nx = cat, fool\nhi | a [{x}]!")
    assert [tuple(row.values()) for row in rows] == [
        ("hi", "[]"),
        ("a cat!", "[[2, 5]]"),
        ("a fool!", "[[2, 6]]"),
    ]


def test_no_sentence_that_checks_base_trains_it():
    training, checks = (
        {row["text"].casefold() for row in written_sentences(Path(file).read_text("utf-8"))}
        for file in (FOLDER / "sentences.txt", ROOT / "benchmarks" / "base_checks.txt")
    )
    assert not training & checks
