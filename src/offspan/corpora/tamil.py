"""The Tamil-English corpora: DravidianCodeMix for comment labels, DOSA for spans."""

from dataclasses import replace
from typing import Literal

from offspan.corpora.sources import corpus_file
from offspan.corpora.span_files import read_span_file
from offspan.schema import Comment, Task
from offspan.tables import RowError, Table, fold_name, open_table_file, read_table

OFFENSIVE = Task("offensive", ("NOT", "OFF"), clean=("NOT",))

_LABEL_FILES = {
    "train": "codemix-tamil/train_tamil_offensive_binary.tsv",
    "val": "codemix-tamil/tamil_offensive_sentiment_dev.tsv",
    "test": "codemix-tamil/test_tamil_offensive_binary.tsv",
}
_SPAN_FILES = {"train": "dosa-tamil/train_full.tsv", "test": "dosa-tamil/test.tsv"}
FILES: tuple[str, ...] = (*_LABEL_FILES.values(), *_SPAN_FILES.values())


def read_labelled(split: Literal["train", "val", "test"]) -> list[Comment]:
    """Comments labelled `NOT` or `OFF`, less those that the dev file marks `not-Tamil`.

    A comment's id is its row number from 0, so the ids of `val` have gaps.
    """
    path = corpus_file(_LABEL_FILES[split])
    if split == "val":
        return _labelled_comments(open_table_file(path).by_shape(header=False).checked(), "1", "2")
    # The training file's header looks like a row: it numbers its columns.
    header = ("0", "1") if split == "train" else ("text", "labels")
    return _labelled_comments(read_table(path, header), *header)


def read_spans(split: Literal["train", "test"]) -> list[Comment]:
    """Offensive comments with their spans as published, which often end past the text."""
    comments = read_span_file(corpus_file(_SPAN_FILES[split]), OFFENSIVE.name)
    return [replace(comment, labels={OFFENSIVE.name: "OFF"}) for comment in comments]


def _labelled_comments(table: Table, text_column: str, label_column: str) -> list[Comment]:
    text, label = table.column(text_column), table.column(label_column)
    return [
        Comment(
            id=str(number),
            text=row.cells[text],
            labels={OFFENSIVE.name: _binary_label(row.cells[label], table.source, row.line)},
        )
        for number, row in enumerate(table.rows)
        if fold_name(row.cells[label]) != "not-tamil"
    ]


def _binary_label(cell: str, source: str, line: int) -> str:
    label = fold_name(cell)
    if label in ("0", "not_offensive"):
        return "NOT"
    if label == "1" or label.startswith("offensive_"):
        return "OFF"
    problem = f"unknown label {cell[:40]!r}. Use 0 or Not_offensive, and 1 or Offensive_*."
    raise RowError(source, line, problem)
