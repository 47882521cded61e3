"""Finding a table's column of spans, and reading it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from offspan.corpora.annotations.tags import looks_like_tags, tag_lists, tagged_spans, token_spans
from offspan.corpora.annotations.votes import Tally, majority_spans
from offspan.corpora.column_names import LABEL_NAMES, SPAN_NAMES, TOKEN_NAMES, usual_columns
from offspan.corpora.columns import CommentTable
from offspan.corpora.labels import LabelRules
from offspan.corpora.span_cells import (
    SpanTypes,
    lists_phrases,
    lists_spans,
    names_task,
    parse_list,
    parse_spans,
)
from offspan.errors import OffspanError, listing, require
from offspan.schema import Span
from offspan.tables import RowError, fold_name

UNANNOTATED = "NULL"
"""The spans of a comment that nobody has looked at. An empty cell says that it has none."""

_SPAN_PREFIX = "spans."
_CELLS_TO_JUDGE_BY = 50


def find_spans(table: CommentTable, task: str) -> tuple[CommentTable, int]:
    """The table, with its text column corrected if need be, and its column of spans."""
    if by_task := span_columns_by_task(table):
        require(
            fold_name(task) in by_task or len(by_task) == len(table.labelled_tasks()) == 1,
            f"{table.source} has spans for {listing(by_task)}, but none for {task}. Mark some, or "
            "choose another task.",
        )
        column = by_task.get(fold_name(task), min(by_task.values()))
        return _blank_as_unannotated(table, column), column
    text, columns = table.text_column(), span_columns(table)
    require(
        len(columns) == 1,
        f"{table.source}: found {'several columns' if columns else 'no column'} of spans among "
        f"{listing(table.table.names)}. Name one spans, or pass {table.layout.flags}span_column.",
    )
    (spans,) = columns
    # DOSA's training file names its two columns in the wrong order.
    if _holds_offsets(table, text) and not any(map(lists_spans, table.cells(spans)[:1])):
        return replace(table, layout=replace(table.layout, text=spans + 1)), text
    return _blank_as_unannotated(table, spans) if table.holds_corrections else table, spans


def span_columns_by_task(table: CommentTable) -> dict[str, int]:
    """The columns of `{"labels": {TASK: ...}, "spans": {TASK: ...}}`, as the review page saves."""
    names = enumerate(table.table.header if table.layout.spans is None else ())
    found = {
        name.removeprefix(_SPAN_PREFIX): i for i, name in names if name.startswith(_SPAN_PREFIX)
    }
    # In a user's own JSON, a key under `spans` that has no label need not be a task.
    labelled = table.labelled_tasks()
    return {task: i for task, i in found.items() if task in labelled or table.holds_corrections}


def span_columns(table: CommentTable) -> list[int]:
    """The columns that could hold the spans, by their name or else by their cells."""
    if table.layout.spans is not None:
        return [table.index(table.layout.spans)]
    header = table.table.header
    if named := usual_columns(header, SPAN_NAMES):
        return named
    others = [column for column in range(len(header)) if column not in _text_columns(table)]
    found = [column for column in others if holds_spans(table, column)]
    if found or usual_columns(header, LABEL_NAMES):
        return found  # Beside labels, a list of phrases is as likely to be hashtags.
    texts = texts_of(table)
    return [c for c in others if _mostly(table, c, lambda r, cell: lists_phrases(cell, texts[r]))]


def holds_spans(table: CommentTable, column: int) -> bool:
    """Whether a column holds offsets or tags."""
    return _holds_offsets(table, column) or holds_tags(table, column)


def holds_tags(table: CommentTable, column: int) -> bool:
    """Whether a column holds a tag for each token."""
    texts, tokens = texts_of(table), _token_lists(table)
    return _mostly(
        table,
        column,
        lambda row, cell: looks_like_tags(cell, len(tokens(row) or texts[row].split())),
    )


def read_span_column(
    table: CommentTable, column: int, task: str, types: SpanTypes, rules: LabelRules, tally: Tally
) -> Iterator[dict[str, tuple[Span, ...]]]:
    """Each row's spans under the task's name. A row that was not annotated has no entry.

    Args:
        tally: Decides between the annotators of a cell with a mask from each.
    """
    cells, are_tags, tokens = table.cells(column), holds_tags(table, column), _token_lists(table)
    # Where the file never names the task, its spans come from a model with other task names.
    only = task if any(names_task(cell, task) for cell in cells) else None
    for row, (cell, text) in enumerate(zip(cells, table.texts(), strict=True)):
        try:
            if cell.strip() == UNANNOTATED:
                yield {}
            elif are_tags:
                places = token_spans(text, tokens(row))
                masks = [tagged_spans(tags, places, types, rules) for tags in tag_lists(cell)]
                yield tally.decide([{task: spans} for spans in masks], majority_spans)
            else:
                yield {task: parse_spans(cell, text, only, types)}
        except OffspanError as error:
            raise RowError(table.source, table.table.rows[row].line, str(error)) from error


def texts_of(table: CommentTable) -> list[str]:
    """The comments, which are empty in a table that has only answers."""
    return table.texts() if table.has_text() else [""] * len(table.table.rows)


def _blank_as_unannotated(table: CommentTable, column: int) -> CommentTable:
    """For a file in which a row may give its label and say nothing of its spans."""
    rows = [
        row
        if row.cells[column].strip()
        else replace(row, cells=(*row.cells[:column], UNANNOTATED, *row.cells[column + 1 :]))
        for row in table.table.rows
    ]
    return replace(table, table=replace(table.table, rows=rows))


def _text_columns(table: CommentTable) -> list[int]:
    """The columns that may list the tokens: the text's own, and one with a usual name."""
    text = [table.text_column()] if table.has_text() else []
    return [*usual_columns(table.table.header, TOKEN_NAMES), *text]


def _token_lists(table: CommentTable) -> Callable[[int], list[str] | None]:
    """A function that gives a row's tokens, if the table lists them."""
    columns, rows = _text_columns(table), table.table.rows

    def tokens(row: int) -> list[str] | None:
        for column in columns:
            if items := parse_list(rows[row].cells[column]):
                # Prodigy gives each token as an object.
                return [str(i.get("text", "") if isinstance(i, dict) else i) for i in items]
        return None

    return tokens


def _holds_offsets(table: CommentTable, column: int) -> bool:
    return _mostly(table, column, lambda _, cell: lists_spans(cell))


def _mostly(table: CommentTable, column: int, test: Callable[[int, str], bool]) -> bool:
    """Whether most filled cells pass, so that one bad row is blamed and not the whole column."""
    cells = ((number, row.cells[column]) for number, row in enumerate(table.table.rows))
    filled = ((row, cell) for row, cell in cells if cell.strip("[] ") not in ("", UNANNOTATED))
    results = [test(row, cell) for row, cell in islice(filled, _CELLS_TO_JUDGE_BY)]
    return 2 * sum(results) > len(results)
