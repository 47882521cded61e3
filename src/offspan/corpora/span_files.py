"""Tables with a column of comments and a column of spans."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from offspan.corpora.columns import SPAN_NAMES, CommentTable, Layout, usual_columns
from offspan.corpora.headers import read_comment_table
from offspan.corpora.span_cells import lists_spans, names_task, parse_spans
from offspan.errors import OffspanError, listing, require
from offspan.schema import Comment
from offspan.tables import RowError, open_table_file
from offspan.tables.records import UNANNOTATED

_CELLS_TO_JUDGE_BY = 50


def read_span_file(path: Path, task: str = "offensive") -> list[Comment]:
    """The comments of a span file, with their spans as given and no label."""
    return span_comments(read_comment_table(open_table_file(path), Layout()), task)


def span_comments(table: CommentTable, task: str) -> list[Comment]:
    """One comment for each row of a table of texts and spans. Unannotated ones lack the task."""
    table, column = find_spans(table)
    # Where the file never names the task, its spans come from a model with other task names.
    only = task if any(names_task(cell, task) for cell in table.cells(column)) else None
    comments = []
    for row, identifier, text in zip(table.table.rows, table.ids(), table.texts(), strict=True):
        if row.cells[column].strip() == UNANNOTATED:
            comments.append(Comment(identifier, text))
            continue
        try:
            spans = parse_spans(row.cells[column], text, only)
        except OffspanError as error:
            raise RowError(table.source, row.line, str(error)) from error
        comments.append(Comment(identifier, text, spans={task: spans}))
    return comments


def find_spans(table: CommentTable) -> tuple[CommentTable, int]:
    """The table with its text column settled, and its column of spans."""
    text, columns = table.text_column(), span_columns(table)
    require(
        len(columns) == 1,
        f"{table.source}: found {'several columns' if columns else 'no column'} of spans among "
        f"{listing(table.table.names)}. Name one spans, or pass {table.layout.flags}span_column.",
    )
    (spans,) = columns
    # DOSA's training file names its two columns in the wrong order.
    if holds_spans(table, text) and not any(map(lists_spans, table.cells(spans)[:1])):
        return replace(table, layout=replace(table.layout, text=spans + 1)), text
    return table, spans


def span_columns(table: CommentTable) -> list[int]:
    """The columns that could hold the spans, by their name or else by their cells."""
    if table.layout.spans is not None:
        return [table.index(table.layout.spans)]
    header = table.table.header
    return usual_columns(header, SPAN_NAMES) or [
        column for column in range(len(header)) if holds_spans(table, column)
    ]


def holds_spans(table: CommentTable, column: int) -> bool:
    """Whether most cells do, so that one bad row is blamed rather than the whole column."""
    cells = (row.cells[column] for row in table.table.rows)
    filled = list(islice((cell for cell in cells if cell.strip("[] ")), _CELLS_TO_JUDGE_BY))
    return 2 * sum(map(lists_spans, filled)) > len(filled)
