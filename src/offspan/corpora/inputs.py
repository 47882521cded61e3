"""The comments that `label` and `explain` are given. A bad row is passed on with its error."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BufferedReader, StringIO, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import TextIO

from offspan.corpora.columns import CommentTable, Layout, no_text_column
from offspan.corpora.headers import find_comments, names_a_text
from offspan.errors import OffspanError
from offspan.schema import InputRow
from offspan.tables import Row, RowError, Table, TableFile, open_table_file
from offspan.tables.contents import MAX_FILE_BYTES, check_size, unreadable
from offspan.tables.reading import JSON_OBJECT, delimited_file, parse_table_file
from offspan.tables.records import (
    MAX_LINE_CHARACTERS,
    NOT_UTF_8,
    SURROGATE,
    parse_record,
    record_cells,
)
from offspan.text.limits import text_problem

_STANDARD_INPUT = "standard input"
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
# XLSX, Parquet, UTF-16 or a JSON list.
_NOT_LINES = re.compile(r'PK\x03\x04|PAR1\x15|\udcff\udcfe|\s*\[\s*(\{\s*"|(\{\s*)?$)')

_Lines = Iterator[tuple[int, str]]


def read_input(path: Path | None, layout: Layout) -> Iterable[InputRow]:
    """The rows of a file, or of standard input for `None`.

    JSON Lines, and plain text from a pipe, are read as they arrive. Other files are read now,
    whole, and their rows have a length.
    """
    if path and not (path.is_fifo() or path.is_char_device()):
        if not path.exists():  # it may name a sheet
            return _whole(open_table_file(path), layout, "")
        with _opened(path) as stream:
            if not _starts_json_lines("".join(_head(stream)), path):
                return _whole(open_table_file(path), layout, path.suffix.lower())
    return _streamed(path, layout)


def given_texts(texts: Iterable[str]) -> list[InputRow]:
    """Rows for the comments on a command line."""
    return [_row("--text", row + 1, str(row), text) for row, text in enumerate(texts)]


def _streamed(path: Path | None, layout: Layout) -> Iterator[InputRow]:
    source = str(path or _STANDARD_INPUT)
    with _opened(path) as stream:
        arrived = stream.buffer.peek().decode("utf-8-sig", errors="replace")
        head = _head(stream)
        start = "".join(head)
        if _starts_json_lines(start, path):
            yield from _records(_lines(head, stream), source, layout)
        elif _starts_a_table(start, arrived, layout):
            content = (start + stream.read(MAX_FILE_BYTES)).encode(errors="surrogateescape")
            check_size(len(content), source)
            yield from _whole(parse_table_file(content, source), layout, "")
        else:
            yield from _plain(_lines(head, stream), source)


@contextmanager
def _opened(path: Path | None) -> Iterator["TextIOWrapper[BufferedReader]"]:
    # Not `sys.stdin`: Python aborts at exit while another thread is waiting to read from that.
    # Bytes that are not UTF-8 become surrogates, so that the error can name their line.
    try:
        with (
            open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as file,
            TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="") as stream,
        ):
            yield stream
    except OSError as error:
        raise unreadable(path or _STANDARD_INPUT, error) from error


def _starts_json_lines(start: str, path: Path | None) -> bool:
    named_so = path is not None and path.suffix.lower() in _JSON_LINES_SUFFIXES
    return bool(JSON_OBJECT.match(start)) or (named_so and not _NOT_LINES.match(start))


def _head(stream: TextIO) -> list[str]:
    """The lines up to the first that is not blank."""
    head = []
    while line := stream.readline(MAX_LINE_CHARACTERS + 2):
        head.append(line)
        if line.strip():
            break
    return head


def _lines(head: Sequence[str], stream: TextIO) -> _Lines:
    """The lines that are not blank, with their numbers. Of a huge one, only the start is held."""
    read = partial(stream.readline, MAX_LINE_CHARACTERS + 2)
    for number, line in enumerate(chain(head, iter(read, "")), 1):
        if line.strip():
            yield number, line
        while len(line) > MAX_LINE_CHARACTERS and not line.endswith(("\n", "\r")):
            line = read()


def _starts_a_table(line: str, arrived: str, layout: Layout) -> bool:
    """Plain text must not wait for more lines, so a title is seen only in what has arrived."""
    if _NOT_LINES.match(line) or _asks_for_a_table(layout):
        return True
    if layout.header is not None:
        return layout.header
    if delimited_file([line], _STANDARD_INPUT).find(names_a_text):
        return True
    lines = StringIO(arrived, newline="").readlines()
    return bool(find_comments(delimited_file(lines, _STANDARD_INPUT), layout, sure=True))


def _asks_for_a_table(layout: Layout) -> bool:
    return layout.text is not None or layout.id is not None


def _whole(file: TableFile, layout: Layout, suffix: str) -> list[InputRow]:
    may_be_plain = suffix not in _TABLE_SUFFIXES and not _asks_for_a_table(layout)
    lines = file.lines if may_be_plain else None
    if file.lines is not None and not any(map(str.strip, file.lines)):
        return []
    is_plain = lines is not None and layout.header is False
    if not is_plain and (table := find_comments(file, layout, sure=lines is not None)):
        return list(_table_rows(table))
    if lines is None:
        raise no_text_column(file.source, file.by_shape(header=True).names, layout)
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    return list(_plain(filled, file.source))


def _plain(lines: _Lines, source: str) -> Iterator[InputRow]:
    for row, (line, content) in enumerate(lines):
        if SURROGATE.search(content):
            yield _failed(source, line, str(row), NOT_UTF_8)
        else:
            yield _row(source, line, str(row), content.rstrip("\r\n"))


def _table_rows(table: CommentTable) -> Iterator[InputRow]:
    text, identifier = table.text_column(), table.id_column()
    names = _distinct_names(table.table, text)
    for number, row in enumerate(table.table.rows):
        if row.problem:
            yield _failed(table.source, row.line, str(number), row.problem)
            continue
        given = "" if identifier is None else row.cells[identifier]
        cells = dict(zip(names, row.cells, strict=True))
        yield _row(table.source, row.line, given or str(number), row.cells[text], cells)


def _records(lines: _Lines, source: str, layout: Layout) -> Iterator[InputRow]:
    for number, (line, content) in enumerate(lines):
        record = parse_record(content, line)
        cells, problem = record_cells(record)
        if problem:
            yield _failed(source, line, str(number), problem)
            continue
        row = Row(line, tuple(cells.values()))
        table = CommentTable(Table(f"{source}, row {line}", tuple(cells), [row]), layout)
        identifier = str(number)
        try:
            if (column := table.id_column()) is not None:
                identifier = row.cells[column] or identifier
            name = table.table.names[table.text_column()]
        except OffspanError as error:
            yield InputRow(identifier, "", cells, str(error))
            continue
        if isinstance(record.fields.get(name, ""), str):
            yield _row(source, line, identifier, cells[name], cells)
        else:
            yield _failed(
                source, line, identifier, f"{name!r} is not a string. Make it one.", cells
            )


def _row(
    source: str, line: int, identifier: str, text: str, cells: dict[str, str] | None = None
) -> InputRow:
    if problem := text_problem(text):
        return _failed(source, line, identifier, f"the comment {problem}", cells)
    return InputRow(identifier, text, {"id": identifier, "text": text} if cells is None else cells)


def _failed(
    source: str, line: int, identifier: str, problem: str, cells: dict[str, str] | None = None
) -> InputRow:
    return InputRow(identifier, "", cells or {}, str(RowError(source, line, problem)))


def _distinct_names(table: Table, text: int) -> list[str]:
    if not table.has_header:
        return ["text" if i == text else f"column_{name}" for i, name in enumerate(table.names)]
    return [
        f"{name}_{column + 1}" if name in table.names[:column] else name
        for column, name in enumerate(table.names)
    ]
