"""The comments that `label` and `explain` are given. A bad row is passed on with its error."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from offspan.corpora.column_names import text_columns
from offspan.corpora.columns import (
    CommentTable,
    Layout,
    comment_text,
)
from offspan.corpora.headers import find_comments, layout_for, no_comments
from offspan.corpora.input_records import checked_row, record_rows
from offspan.corpora.table_start import find_header, names_two_columns
from offspan.corpora.word_rows import has_word_rows, read_word_rows
from offspan.errors import warn
from offspan.schema import InputRow
from offspan.tables import Row, Table, TableFile, open_table_file
from offspan.tables.contents import (
    NOT_UTF_8,
    STANDARD_INPUT,
    decoded,
    is_damaged,
    mended,
    opened,
    read_rest,
    utf8_lines,
)
from offspan.tables.headings import Heading, is_spaced
from offspan.tables.json_values import (
    may_start_a_document,
    parse_lines,
    starts_an_object,
    starts_json_lines,
)
from offspan.tables.reading import (
    BINARY_STARTS,
    delimited_file,
    parse_table_file,
    text_file,
    workbook_of,
)
from offspan.tables.table import PREVIEW_ROWS

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".json")
_UTF_16_STARTS = ("\udcff\udcfe", "\udcfe\udcff")


def read_input(path: Path | None, layout: Layout) -> Iterator[InputRow]:
    """The rows of a file, or of standard input for `None`.

    JSON Lines, CSV, TSV and plain text are read as the rows are asked for. The start of a regular
    file is read now, so that a wrong file or column is refused at once.
    """
    if not path or path.is_fifo() or path.is_char_device():
        return _rows(path, layout, is_pipe=True)
    if workbook_of(path)[1]:
        rows = _file_rows(open_table_file(path), layout, "")
    else:
        rows = _rows(path, layout, is_pipe=False)
    return chain(list(islice(rows, 1)), rows)


def given_texts(texts: Iterable[str]) -> list[InputRow]:
    """Rows for the comments on a command line."""
    return [_line_row("--text", row + 1, row, text) for row, text in enumerate(texts)]


def _rows(path: Path | None, layout: Layout, is_pipe: bool) -> Iterator[InputRow]:
    source = str(path or STANDARD_INPUT)
    suffix = Path(source.lower().removesuffix(".gz")).suffix
    with opened(path) as stream:
        if (arrived := stream.peek()).startswith(BINARY_STARTS):
            file = parse_table_file(read_rest(stream, source), source)
            yield from _file_rows(file, layout, suffix)
            return
        lines, head = utf8_lines(stream, source), [""]
        while not head[-1].strip() and (line := next(lines, "")):
            head.append(line)
        first, lines = head[-1], chain(head[1:], lines)
        is_not_lines = first.startswith(_UTF_16_STARTS) or may_start_a_document(first)
        is_named_so = suffix in _JSON_LINES_SUFFIXES and (
            starts_an_object(first) or not is_not_lines
        )
        if starts_json_lines(first) or is_named_so:
            if has_word_rows(TableFile(source, values=lambda: parse_lines([first])), layout):
                yield from _file_rows(text_file(list(lines), source), layout, suffix)
            else:
                yield from record_rows(parse_lines(lines), source, layout, strings_only=True)
        elif is_pipe and not is_not_lines and not _may_start_a_table(first, arrived, layout):
            yield from _plain_rows(lines, source, layout)
        else:
            lines = decoded(lines, source)
            file = text_file(list(islice(lines, len(head) + PREVIEW_ROWS)), source, lines)
            yield from _file_rows(file, layout, suffix, lines)


def _may_start_a_table(line: str, arrived: bytes, layout: Layout) -> bool:
    """Plain text must not wait for more lines, so a title is seen only in what has arrived."""
    if _asks_for_a_table(layout) or layout.header is False:
        return _asks_for_a_table(layout)
    start = delimited_file(list(utf8_lines(io.BytesIO(arrived), STANDARD_INPUT)), STANDARD_INPUT)
    # The rows that would prove a header such as `text,toxic` may not have arrived yet.
    return (
        any(heading.width > 1 and not is_spaced(heading.row) for heading in _possible_headers(line))
        or bool(find_header(start, layout, may_be_plain=True))
        or has_word_rows(start, layout)
    )


def _possible_headers(line: str) -> list[Heading]:
    return delimited_file([line], "").headings(lambda names: bool(text_columns(names)))


def _asks_for_a_table(layout: Layout) -> bool:
    return layout.text is not None or layout.id is not None or bool(layout.header)


def _file_rows(
    file: TableFile, layout: Layout, suffix: str, rest: Iterable[str] = ()
) -> Iterator[InputRow]:
    if joined := read_word_rows(file, layout, rest):
        return _table_rows(joined)
    if file.values:
        rows = list(record_rows(file.values(), file.source, layout, strings_only=False))
        if rows and all(row.error for row in rows) and not find_comments(file, layout):
            raise no_comments(file, layout)
        return iter(rows)
    lines = chain(file.lines or (), rest)
    if file.lines is not None and not any(map(str.strip, file.lines)):
        return _plain_rows(lines, file.source, layout)
    may_be_plain = file.lines is not None and suffix not in _TABLE_SUFFIXES
    if not may_be_plain or _asks_for_a_table(layout):
        if not (heading := find_header(file, layout)):
            raise no_comments(file, layout)
    elif layout.header is False or not (heading := find_header(file, layout, may_be_plain=True)):
        return _plain_rows(lines, file.source, layout)
    elif suffix == ".txt" or heading.above or not names_two_columns(heading.names):
        warn(
            f"{file.source}: row {heading.row.line} is read as a header. If every line is a "
            f"comment, pass {layout.flags}header false."
        )
    source, later = heading.grid.source, heading.rows()
    first = Table(source, heading.columns(), list(islice(later, PREVIEW_ROWS)), heading.is_header)
    return _table_rows(CommentTable(first, layout_for(first, layout)), later)


def _plain_rows(lines: Iterable[str], source: str, layout: Layout) -> Iterator[InputRow]:
    filled = ((line, content) for line, content in enumerate(lines, 1) if content.strip())
    for number, (line, content) in enumerate(filled):
        text = content.rstrip("\r\n")
        if number == 0 and layout.header is None and _possible_headers(text):
            warn(
                f"{source}: row {line} is read as a comment. If it is a header, pass "
                f"{layout.flags}header true."
            )
        if is_damaged(text):
            cells = {"id": str(number), "text": mended(text)}
            yield checked_row(source, line, str(number), "", cells, problem=NOT_UTF_8)
        else:
            yield _line_row(source, line, number, text)


def _line_row(source: str, line: int, number: int, text: str) -> InputRow:
    cells = {"id": str(number), "text": text} if not is_damaged(text) else {}
    return checked_row(source, line, str(number), text, cells)


def _table_rows(table: CommentTable, later: Iterable[Row] = ()) -> Iterator[InputRow]:
    source, first = table.source, table.table
    text, id_column = table.text_column(), table.id_column()
    names = _distinct_names(first, text)
    if not first.rows:
        warn(f"{source} has no rows under its header.")
    for number, row in enumerate(chain(first.rows, later)):
        if id_column is None:
            identifier = str(number)
        elif row.problem:
            # Only the first cell cannot have shifted, and a number could be another row's id.
            identifier = row.cells[0] if id_column == 0 else ""
        else:
            identifier = row.cells[id_column] or str(number)
        cells = dict(zip(names, row.cells, strict=True))
        comment = comment_text(row.cells[text], first.header[text])
        yield checked_row(source, row.line, identifier, comment, cells, None, row.problem)


def _distinct_names(table: Table, text: int) -> list[str]:
    if not table.has_header:
        return ["text" if i == text else f"column_{name}" for i, name in enumerate(table.names)]
    return [
        f"{name}_{column + 1}" if name in table.names[:column] else name
        for column, name in enumerate(table.names)
    ]
