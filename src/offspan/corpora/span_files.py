"""Tables with a `text` column, and a `spans` column of code-point offsets such as `[4, 5, 6]`."""

import re
from pathlib import Path

from offspan.corpora.tables import RowError, Table, read_table
from offspan.schema import Comment, Span
from offspan.text.offsets import spans_from_offsets

SPAN_HEADER = ("text", "spans")

_OFFSET_LIST = re.compile(r"\s*\[\s*(\d{1,9}\s*(,\s*\d{1,9}\s*)*)?\]\s*")


def read_span_file(path: Path, task: str = "offensive") -> list[Comment]:
    """The comments of a span file, numbered from 0, with their spans as given and no label."""
    return span_comments(read_table(path, SPAN_HEADER), task)


def span_comments(table: Table, task: str) -> list[Comment]:
    """One comment for each row of a table of texts and spans."""
    text, spans = table.column("text"), table.column("spans")
    # DOSA's training file names its two columns in the wrong order.
    if _holds_offsets(table, text) and not _holds_offsets(table, spans):
        text, spans = spans, text
    return [
        Comment(
            id=str(number),
            text=row.cells[text],
            spans={task: parse_offsets(row.cells[spans], table.source, row.line)},
        )
        for number, row in enumerate(table.rows)
    ]


def parse_offsets(cell: str, source: str, line: int) -> tuple[Span, ...]:
    """The spans that a list of offsets covers."""
    if not _OFFSET_LIST.fullmatch(cell):
        problem = f"{cell[:40]!r} is not a list of offsets. Write [4, 5, 6], or [] for no span."
        raise RowError(source, line, problem)
    return spans_from_offsets(map(int, re.findall(r"\d+", cell)))


def _holds_offsets(table: Table, column: int) -> bool:
    """Whether most cells do, so that one bad row is blamed rather than the whole column."""
    lists = sum(bool(_OFFSET_LIST.fullmatch(row.cells[column])) for row in table.rows)
    return 2 * lists > len(table.rows)
