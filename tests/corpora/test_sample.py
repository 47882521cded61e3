import csv
import json
import os
from collections import Counter
from importlib import resources
from pathlib import Path

import pytest
import regex

from offspan.corpora.sample import Split, comma_sample, tamil_sample
from offspan.errors import OffspanError
from offspan.schema import Comment

SPLITS: tuple[Split, ...] = ("train", "val", "test")
LANGUAGES = ("meitei", "bangla", "hindi")
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


def words(text: str) -> tuple[str, ...]:
    """What is left of a text without case, punctuation and emoji."""
    return tuple(WORD.findall(text.casefold()))


def marked(comment: Comment) -> list[str]:
    return [comment.text[span.start : span.end] for span in comment.spans["offensive"]]


def unseen_texts() -> list[str]:
    file = resources.files("offspan.corpora").joinpath("sample_unseen.jsonl")
    return [json.loads(line)["text"] for line in file.read_text(encoding="utf-8").splitlines()]


def all_texts() -> list[str]:
    comments = [c for split in SPLITS for c in tamil_sample(split) + comma_sample("multi", split)]
    return [comment.text for comment in comments] + unseen_texts()


def test_no_text_repeats_within_or_across_splits() -> None:
    counts = Counter(map(words, all_texts()))
    assert [text for text, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("split", SPLITS)
def test_spans_lie_at_word_edges(split: Split) -> None:
    for comment in tamil_sample(split):
        assert not {"[", "]"} & set(comment.text)
        found = list(WORD.finditer(comment.text))
        for span in comment.spans["offensive"]:
            assert span.start < span.end
            assert span.start in {word.start() for word in found}, comment.text
            assert span.end in {word.end() for word in found}, comment.text


def test_a_second_span_is_not_shifted_by_the_brackets_of_the_first() -> None:
    spans = {c.text: marked(c) for split in SPLITS for c in tamil_sample(split)}
    assert spans["rubbish song and cringe steps"] == ["rubbish", "cringe"]


@pytest.mark.parametrize("split", SPLITS)
def test_tamil_labels_follow_the_spans(split: Split) -> None:
    comments = tamil_sample(split)
    pairs = {(c.labels["offensive"], bool(c.spans["offensive"])) for c in comments}
    assert pairs == {("OFF", True), ("NOT", False)}
    assert [c.id for c in comments] == [str(number) for number in range(len(comments))]


def test_five_of_the_unseen_comments_hold_an_insult_that_training_teaches() -> None:
    counts = Counter(word for c in tamil_sample("train") for word in words(" ".join(marked(c))))
    taught = {insult for insult, count in counts.items() if count >= 6}
    assert sum(not taught.isdisjoint(words(text)) for text in unseen_texts()) == 5


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_every_comma_label_is_in_every_split(language: str, split: Split) -> None:
    comments = comma_sample(language, split)
    assert {c.labels["aggression"] for c in comments} == {"NAG", "CAG", "OAG"}
    assert {c.labels["gender"] for c in comments} == {"NGEN", "GEN"}
    assert {c.labels["communal"] for c in comments} == {"NCOM", "COM"}
    assert not any(c.spans for c in comments)


def test_multi_is_the_three_languages_with_unique_ids() -> None:
    multi = [c for split in SPLITS for c in comma_sample("multi", split)]
    assert multi == [c for split in SPLITS for name in LANGUAGES for c in comma_sample(name, split)]
    assert len({c.id for c in multi}) == len(multi)


def test_an_unknown_language_or_split_is_an_error() -> None:
    with pytest.raises(OffspanError, match="meitei, bangla, hindi, multi"):
        comma_sample("tamil", "train")
    with pytest.raises(OffspanError, match="train, val, test"):
        tamil_sample("dev")  # type: ignore[arg-type]


@pytest.mark.corpora
def test_no_sample_text_occurs_in_the_corpora() -> None:
    files = list(Path(os.environ["OFFSPAN_DATA"]).glob("*/*.tsv"))
    assert files
    cells: set[tuple[str, ...]] = set()
    for file in files:
        with file.open(encoding="utf-8", newline="") as lines:
            cells.update(words(cell) for row in csv.reader(lines, delimiter="\t") for cell in row)
    copied = [text for text in all_texts() if words(text) in cells]
    assert copied == []
