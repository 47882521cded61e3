"""The one reader of a user's comments: row by row for labelling, or as a whole table.

Both ways find the comments by the same rules. Row by row, a bad row is passed on with its error.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Semaphore, Thread
from typing import Any, TypeAlias

from offspan.errors import OffspanError, as_path, require, warn
from offspan.reading.columns import (
    TEXT_NAMES,
    Column,
    CommentTable,
    Layout,
    comment_text,
    no_text_column,
    text_columns,
    usual_columns,
)
from offspan.reading.headers import find_header, names_two_columns, separator_of_columns
from offspan.reading.word_rows import has_word_rows, read_word_rows
from offspan.schema import Comment, InputRow, Result
from offspan.tables import Row, RowError, Table, TableFile, fold_name, table_in_memory
from offspan.tables.cells import cell_text
from offspan.tables.contents import NOT_UTF_8, is_damaged, mended
from offspan.tables.formats import (
    JSON_LINES_SUFFIXES,
    NameTest,
    delimited_file,
    streaming,
    suffix_of,
)
from offspan.tables.headings import Heading, is_spaced
from offspan.tables.nested_json import find_records, text_paths
from offspan.tables.records import Record, record_table, with_path
from offspan.tables.table import PREVIEW_ROWS
from offspan.text.limits import text_problem

Comments: TypeAlias = Any
"""A path; a pandas, polars or Arrow table; or an iterable of texts, Comments or Results."""

_JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
_TABLE_SUFFIXES = (".csv", ".tsv", *_JSON_SUFFIXES)
_SECONDS_TO_WAIT_FOR_MORE = 0.02


def read_input(path: Path | None, layout: Layout) -> Iterator[InputRow]:
    """The rows of a file, or of standard input for `None`.

    JSON Lines, CSV, TSV and plain text are read as the rows are asked for. The start of a regular
    file is read now, so that a wrong file or column is refused at once.

    Example:
        texts = [row.text for row in read_input(Path("comments.csv"), Layout())]
    """

    def read() -> Iterator[InputRow]:
        with streaming(path, partial(_starts_plain_text, layout=layout)) as file:
            yield from _file_rows(file, layout)

    rows = read()
    is_pipe = not path or path.is_fifo() or path.is_char_device()
    return rows if is_pipe else chain(list(islice(rows, 1)), rows)


def given_rows(comments: Comments, layout: Layout, name: str) -> Iterator[InputRow]:
    """As `read_input`, for comments that may be in memory. Messages call those `name`."""
    if isinstance(comments, str | os.PathLike):
        return read_input(as_path(comments), layout)
    if hasattr(comments, "columns"):
        return _record_rows(table_in_memory(comments, name), layout)
    require(
        isinstance(comments, Iterable) and not isinstance(comments, Mapping | bytes),
        f"{name} is of type {type(comments).__name__}. Pass a path, a list of texts or Comments, "
        "or a pandas, polars or Arrow table.",
    )
    items = comments.to_pylist() if hasattr(comments, "to_pylist") else comments
    return (_item_row(item, number, name) for number, item in enumerate(items))


def read_comment_table(
    file: TableFile, layout: Layout, strict: bool = True, may_be_plain: bool = False
) -> CommentTable:
    """All the rows of a file. Any that cannot be read is an error, and so is having none.

    Args:
        strict: Without it, a name in the layout that the file lacks gives way to the usual ones.
        may_be_plain: Take a file with a comment on each line too.

    Example:
        texts = read_comment_table(open_table_file(Path("comments.csv")), Layout()).texts()
    """
    if not (found := find_comments(file, layout, strict, may_be_plain)):
        raise no_comments(file, layout)
    lacks = "comments" if may_be_plain else "rows under its header"
    require(bool(found.table.checked().rows), f"{found.source} has no {lacks}.")
    return found


def find_comments(
    file: TableFile, layout: Layout, strict: bool = True, may_be_plain: bool = False
) -> CommentTable | None:
    """As `read_comment_table`, but unchecked, and `None` if no column holds comments."""
    if joined := read_word_rows(file, layout):
        return joined
    if file.values:
        table = _record_table(file, layout)
        if not table and not strict:
            table = _record_table(file, Layout())
        if not table and layout.header is not None:
            table = file.by_shape(header=True)
    elif found := _find_rows(file, layout, may_be_plain):
        table, later, layout = found
        table = replace(table, rows=[*table.rows, *later])
    else:
        table = None
    if not table:
        return None
    for path in (layout.id, *layout.span_columns, *(layout.labels or ())):
        table = with_path(table, path) if isinstance(path, str) else table
    return CommentTable(table, _layout_for(table, layout, strict))


def checked_texts(table: CommentTable) -> list[Comment]:
    """A table's comments without their labels. One that no model can read is an error."""
    comments = []
    for row in _table_rows(table):
        require(not row.error, str(row.error))
        comments.append(Comment(row.id, row.text))
    return comments


def no_comments(file: TableFile, layout: Layout) -> OffspanError:
    """The error for a file in which the comments were not found. It lists what could be meant."""
    if file.lines and suffix_of(file.source) in _JSON_SUFFIXES:
        problem = "not valid JSON, or not a list of objects or strings. Export the file again."
        return RowError(file.source, 1, problem)
    if not file.values:
        return no_text_column(file.source, file.start(True, layout.flags).columns(), layout)
    first = list(islice(file.values(), PREVIEW_ROWS))
    if broken := next((value for value in first if value.problem), None):
        return RowError(file.source, broken.line, str(broken.problem))
    return no_text_column(file.source, text_paths([x.content for x in first]), layout, named=True)


def as_they_arrive(rows: Iterable[InputRow], most: int) -> Iterator[list[InputRow]]:
    """Lists of up to `most` rows, in order. A list is cut short when the source pauses.

    A thread reads up to two lists ahead. Its error is raised here, after the rows before it.
    """
    # A bounded `Queue` takes a lock in Python for every row, which costs more than labelling it.
    queue: SimpleQueue[InputRow | BaseException | None] = SimpleQueue()
    room = Semaphore(1)

    def read() -> None:
        try:
            for count, row in enumerate(rows, 1):
                queue.put(row)
                if count % most == 0:
                    room.acquire()
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    batch: list[InputRow] = []
    taken = 0
    while True:
        try:
            message = queue.get(timeout=_SECONDS_TO_WAIT_FOR_MORE if batch else None)
        except Empty:
            yield batch
            batch = []
            continue
        if not isinstance(message, InputRow):
            break
        batch.append(message)
        taken += 1
        if taken % most == 0:
            room.release()
            yield batch
            batch = []
    if batch:
        yield batch
    if message:
        raise message


def _file_rows(file: TableFile, layout: Layout) -> Iterator[InputRow]:
    if joined := read_word_rows(file, layout):
        return _table_rows(joined)
    if file.values:
        if file.is_json_lines:
            return _record_rows(file, layout)
        rows = list(_record_rows(file, layout))
        if rows and all(row.error for row in rows) and not find_comments(file, layout):
            raise no_comments(file, layout)
        return iter(rows)
    if not (found := _find_rows(file, layout, may_be_plain=True)):
        raise no_comments(file, layout)
    first, later, layout = found
    return _table_rows(CommentTable(first, _layout_for(first, layout)), later)


def _find_rows(
    file: TableFile, layout: Layout, may_be_plain: bool
) -> tuple[Table, Iterator[Row], Layout] | None:
    """A table of the first rows of a sheet or of text, the later rows, and their layout."""
    plain = (
        Table(file.source, ("id", "text"), ()),
        _plain_rows(file, layout),
        Layout(flags=layout.flags),
    )
    lines = file.lines if may_be_plain else None
    if lines is not None and not (file.grids and any(map(str.strip, lines))):
        return plain
    suffix = suffix_of(file.source)
    if lines is None or suffix in _TABLE_SUFFIXES or _asks_for_a_table(layout):
        if not (heading := find_header(file, layout)):
            return None
    elif layout.header is False or not (heading := find_header(file, layout, may_be_plain=True)):
        if mark := separator_of_columns(lines):
            flags = layout.flags
            problem = (
                f"{file.source} seems to have columns, separated by {mark!r}, and no header. Pass "
                f"{flags}text_column with the comments' number, and {flags}header false."
            )
            whole = f"If each whole line is a comment, pass only {flags}header false."
            require(layout.header is False, f"{problem} {whole}")
            warn(f"{problem} Each whole line is read as a comment.")
        return plain
    elif suffix == ".txt" or heading.above or not names_two_columns(heading.names):
        warn(
            f"{file.source}: row {heading.row.line} is read as a header. If every line is a "
            f"comment, pass {layout.flags}header false."
        )
    source, later = heading.grid.source, heading.rows()
    first = Table(source, heading.columns(), list(islice(later, PREVIEW_ROWS)), heading.is_header)
    if may_be_plain and not first.rows:
        warn(f"{source} has no rows under its header.")
    return first, later, layout


def _plain_rows(file: TableFile, layout: Layout) -> Iterator[Row]:
    lines = enumerate(chain(file.lines or (), file.rest), 1)
    for number, (line, content) in enumerate(each for each in lines if each[1].strip()):
        text = content.rstrip("\r\n")
        if number == 0 and any(word.startswith("__label__") for word in text.split()):
            problem = f"{file.source}: row {line} has a fastText label beside its comment."
            fix = f"Remove the labels, or pass {layout.flags}header false to read whole lines."
            require(layout.header is False, f"{problem} {fix}")
            warn(f"{problem} Each whole line is read as a comment.")
        if number == 0 and layout.header is None and _possible_headers(text):
            warn(
                f"{file.source}: row {line} is read as a comment. If it is a header, pass "
                f"{layout.flags}header true."
            )
        if is_damaged(text):
            yield Row(line, (str(number), mended(text)), NOT_UTF_8)
        else:
            yield Row(line, (str(number), text))


def _starts_plain_text(start: TableFile, layout: Layout) -> bool:
    """Whether the lines that have arrived in a pipe show no table, even one with a title."""
    if _asks_for_a_table(layout) or layout.header is False:
        return not _asks_for_a_table(layout)
    first = next(filter(str.strip, start.lines or ()), "")
    # The rows that would prove a header such as `text,toxic` may not have arrived yet.
    return not (
        any(each.width > 1 and not is_spaced(each.row) for each in _possible_headers(first))
        or find_header(start, layout, may_be_plain=True)
        or separator_of_columns(start.lines or ())
        or has_word_rows(start, layout)
    )


def _possible_headers(line: str) -> list[Heading]:
    return delimited_file([line], "The first line").headings(
        lambda names: bool(text_columns(names))
    )


def _asks_for_a_table(layout: Layout) -> bool:
    return layout.text is not None or layout.id is not None or bool(layout.header)


def _text_test(layout: Layout) -> NameTest:
    """The test of whether an object is a comment, rather than something that holds comments."""
    if isinstance(name := layout.text, str):
        return lambda names: fold_name(name) in names
    if layout.text is not None:
        return lambda _: True
    return lambda names: bool(usual_columns(names, TEXT_NAMES)) or len(text_columns(names)) == 1


def _layout_for(table: Table, layout: Layout, strict: bool = True) -> Layout:
    """What holds of a layout for this table. See `read_comment_table` for `strict`."""
    if layout.header is False and table.has_header and names_two_columns(table.header):
        return Layout(flags=layout.flags)  # files with and without a header may be given together
    is_named = isinstance(layout.text, str) and table.has(layout.text)
    if strict or not (is_named or text_columns(table.header)):
        return layout

    def kept(column: Column | None) -> Column | None:
        return column if isinstance(column, str) and table.has(column) else None

    return replace(layout, text=kept(layout.text), id=kept(layout.id), labels=None)


def _table_rows(table: CommentTable, later: Iterable[Row] = ()) -> Iterator[InputRow]:
    source, first = table.source, table.table
    text, id_column = table.text_column(), table.id_column()
    names = _distinct_names(first, text)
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
        yield _checked_row(source, row.line, identifier, comment, cells, None, row.problem)


def _distinct_names(table: Table, text: int) -> list[str]:
    if not table.has_header:
        return ["text" if i == text else f"column_{name}" for i, name in enumerate(table.names)]
    return [
        f"{name}_{column + 1}" if name in table.names[:column] else name
        for column, name in enumerate(table.names)
    ]


def _records(file: TableFile, layout: Layout) -> Iterator[tuple[Record, str | None, str | None]]:
    """Each record of a JSON file, with the names of its text and of its id, where it has them."""
    announced: set[str] = set()

    @lru_cache(maxsize=1024)
    def columns(names: tuple[str, ...], texts: tuple[str, ...]) -> tuple[str | None, str | None]:
        table, text, identifier = _outline(file.source, names, texts, layout), None, None
        with suppress(OffspanError):  # `_lacks_text` says why.
            identifier = None if (column := table.id_column()) is None else names[column]
            text = names[table.text_column()]
        if text and layout.text is None and fold_name(text) not in announced:
            if announced or "." in text:
                warn(f"{file}: {'some' if announced else 'the'} comments are read from {text!r}.")
            announced.add(fold_name(text))
        return text, identifier

    for record in find_records(file.values() if file.values else (), _text_test(layout), str(file)):
        texts = record.texts
        if not file.is_json_lines:  # Only those tell a missing value from an empty text.
            texts += tuple(name for name, cell in record.cells.items() if not cell)
        text, identifier = columns(tuple(record.cells), texts)
        yield record, text, identifier


def _record_table(file: TableFile, layout: Layout) -> Table | None:
    """The records as one table, in which all texts stand under the name that the first one has."""

    def renamed() -> Iterator[Record]:
        first = None
        for record, text, _ in _records(file, layout):
            first = first or text
            if text and first and text != first:
                record.cells[first] = record.cells.pop(text)
            yield record

    table = record_table(renamed(), file.source)
    return table if _text_test(layout)(table.header) else None


def _record_rows(file: TableFile, layout: Layout) -> Iterator[InputRow]:
    # In a file with ids, the number of an unreadable row could be taken for another row's id.
    has_ids, is_lines = True, file.is_json_lines
    for number, (record, text, id_name) in enumerate(_records(file, layout)):
        cells, problem = record.cells, record.problem
        given = record.given if isinstance(record.given, dict) else None
        identifier = cells[id_name] if id_name else ""
        if text is None:
            if record.given or problem or is_lines:  # Elsewhere an empty object is an empty row.
                error = _lacks_text(record, f"{file}, row {record.line}", layout)
                cells = {"line": record.given} if isinstance(record.given, str) else cells
                yield InputRow(
                    identifier or ("" if has_ids else str(number)), "", cells, error, given
                )
            continue
        has_ids = id_name is not None
        if text not in record.texts and (is_lines or cells[text].startswith(("[", "{"))):
            problem = problem or f"{text!r} is not a string. Make it one."
        if problem or is_lines or any(map(str.strip, cells.values())):
            comment = cells[text] = comment_text(cells[text], text.lower())
            identifier = identifier or str(number)
            yield _checked_row(file.source, record.line, identifier, comment, cells, given, problem)


def _outline(
    source: str, names: tuple[str, ...], texts: tuple[str, ...], layout: Layout
) -> CommentTable:
    """A table of one row that stands for all records with these keys, and with text in these."""
    cells = tuple(cell_text(["any", "text"]) if name in texts else "0" for name in names)
    return CommentTable(Table(source, names, [Row(0, cells)]), layout)


def _lacks_text(record: Record, place: str, layout: Layout) -> str:
    """The error for a record whose text was not found."""
    if record.problem:
        return f"{place}: {record.problem}"
    table = _outline(place, tuple(record.cells), record.texts, layout)
    try:
        if record.cells and table.has_text():
            table.id_column()
            table.text_column()
    except OffspanError as error:
        return str(error)
    return str(no_text_column(place, text_paths(record.given), layout, named=True))


def _item_row(item: object, number: int, source: str) -> InputRow:
    if isinstance(item, InputRow):
        return item
    identifier, text = (
        (item.id, item.text) if isinstance(item, Comment | Result) else (number, item)
    )
    if not isinstance(text, str):
        problem = f"the comment is a {type(text).__name__}. Pass strings, or leave it out."
        return _checked_row(source, number + 1, str(identifier), "", {}, problem=problem)
    cells = {"id": str(identifier), "text": text} if not is_damaged(text) else {}
    return _checked_row(source, number + 1, str(identifier), text, cells)


def _checked_row(
    source: str,
    line: int,
    identifier: str,
    text: str,
    cells: Mapping[str, str],
    record: Mapping[str, Any] | None = None,
    problem: str | None = None,
) -> InputRow:
    """A row, with an error in place of its text if it has a problem or no model could read it."""
    if not problem and (fault := text_problem(text)):
        problem = f"the comment {fault}"
    if problem:
        return InputRow(identifier, "", cells, str(RowError(source, line, problem)), record)
    return InputRow(identifier, text, cells, None, record)
