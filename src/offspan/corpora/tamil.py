"""The Tamil-English corpora: DravidianCodeMix for comment labels, DOSA for spans."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from offspan.corpora.downloads import corpus_file
from offspan.corpora.sample import Split, tamil_sample
from offspan.reading.annotations import AnnotationReader
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_comment_table
from offspan.reading.labels import LabelRules
from offspan.reading.splits import Splits, without
from offspan.schema import OFFENSIVE, Comment
from offspan.tables import RowError, fold_name, open_table_file, read_table
from offspan.text.fingerprints import stable_random

_LABEL_FILES = {
    "train": "codemix-tamil/train_tamil_offensive_binary.tsv",
    "val": "codemix-tamil/tamil_offensive_sentiment_dev.tsv",
    "test": "codemix-tamil/test_tamil_offensive_binary.tsv",
}
_SPAN_FILES = {"train": "dosa-tamil/train_full.tsv", "test": "dosa-tamil/test.tsv"}
_VALIDATION_SHARE = 0.1


def read_span_file(path: Path, task: str = "offensive") -> list[Comment]:
    """The comments of a span file, with their spans as given and no label."""
    table = read_comment_table(open_table_file(path), Layout())
    # As with predictions, each row stands for itself, and a repeated text needs no warning.
    (file,) = AnnotationReader(LabelRules()).spans([table], task, predicted=True)
    return list(file.comments)


def read_labelled(split: Split) -> list[Comment]:
    """Comments labelled `NOT` or `OFF`, less those that the dev file marks `not-Tamil`.

    A comment's id is its row number from 0, so the ids of `val` have gaps.
    """
    return labelled_rows(corpus_file(_LABEL_FILES[split]))


def labelled_rows(path: Path) -> list[Comment]:
    """As `read_labelled`, for the path of one of the three files."""
    if _LABEL_FILES["val"].endswith(path.name):
        table, header = open_table_file(path).by_shape(header=False).checked(), ("1", "2")
    else:
        # The training file's header looks like a row: it numbers its columns.
        header = ("0", "1") if _LABEL_FILES["train"].endswith(path.name) else ("text", "labels")
        table = read_table(path, header)
    (text, label), comments = map(table.column, header), []
    for number, row in enumerate(table.rows):
        given = fold_name(row.cells[label])
        is_offensive = given == "1" or given.startswith("offensive_")
        if is_offensive or given in ("0", "not_offensive"):
            labels = {OFFENSIVE.name: "OFF" if is_offensive else "NOT"}
            comments.append(Comment(str(number), row.cells[text], labels))
        elif given != "not-tamil":
            fix = "Use 0 or Not_offensive, and 1 or Offensive_*."
            raise RowError(path, row.line, f"unknown label {row.cells[label][:40]!r}. {fix}")
    return comments


def read_spans(split: Literal["train", "test"]) -> list[Comment]:
    """Offensive comments with their spans as published, which often end past the text."""
    comments = read_span_file(corpus_file(_SPAN_FILES[split]), OFFENSIVE.name)
    return [replace(comment, labels={OFFENSIVE.name: "OFF"}) for comment in comments]


def validation_order(text: str) -> float:
    """The span training comments that come first in this order are the validation slice."""
    return stable_random(text, "validation slice")


def corpus_splits(keep_overlap: bool = False) -> Splits:
    """The real corpora. With `keep_overlap`, the label files stay whole, as in the paper."""
    train, dev = read_labelled("train"), read_labelled("val")
    span_train, span_test = read_spans("train"), read_spans("test")
    validation_slice = [c for c in span_train if validation_order(c.text) < _VALIDATION_SHARE]
    lexicon_source = training_spans = without(span_train, validation_slice + span_test)
    if not keep_overlap:
        lexicon_source = without(lexicon_source, dev)
        train = without(train, validation_slice + span_test)
        dev = without(dev, span_test)
    return Splits(
        tasks=(OFFENSIVE,),
        labelled={"train": train, "val": dev, "test": read_labelled("test")},
        annotated={"val": validation_slice, "test": span_test},
        lexicon_source=lexicon_source,
        training_spans=training_spans,
    )


def sample_splits() -> Splits:
    """The embedded sample, in the same shape."""
    parts = {split: tamil_sample(split) for split in get_args(Split)}
    marked = {split: [c for c in part if c.spans[OFFENSIVE.name]] for split, part in parts.items()}
    return marked_splits(parts, marked)


def marked_splits(
    parts: Mapping[str, list[Comment]], marked: Mapping[str, list[Comment]]
) -> Splits:
    """The splits of comments that have a label and spans, of which the spans of `marked` count."""
    return Splits(
        tasks=(OFFENSIVE,),
        labelled={split: [replace(c, spans={}) for c in part] for split, part in parts.items()},
        annotated={"val": marked["val"], "test": marked["test"]},
        lexicon_source=marked["train"],
        training_spans=marked["train"],
    )
