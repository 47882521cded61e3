"""The comments that `label` and `explain` are given as objects, each with its own keys."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from offspan.corpora.columns import CommentTable, Layout, comment_text, no_text_column
from offspan.corpora.headers import text_test
from offspan.errors import OffspanError, warn
from offspan.schema import InputRow
from offspan.tables import Row, RowError, Table
from offspan.tables.cells import cell_text
from offspan.tables.json_values import Value
from offspan.tables.nesting import find_records, text_paths
from offspan.tables.records import Record
from offspan.text.limits import text_problem


def record_rows(
    values: Iterable[Value], source: str, layout: Layout, strings_only: bool
) -> Iterator[InputRow]:
    """A row for each record in some JSON values.

    Args:
        strings_only: Refuse a text that is a number or null, where a table would hold its cell.
    """
    announced: set[str] = set()

    @lru_cache(maxsize=1024)
    def columns(names: tuple[str, ...], texts: tuple[str, ...]) -> tuple[str, str | None]:
        table = _outline(source, names, texts, layout)
        text, identifier = names[table.text_column()], table.id_column()
        if "." in text and layout.text is None and text not in announced:
            announced.add(text)
            warn(f"{source}: the comments are read from {text!r}.")
        return text, None if identifier is None else names[identifier]

    # In a file with ids, the number of an unreadable row could be taken for another row's id.
    has_ids = True
    for number, record in enumerate(find_records(values, text_test(layout), source)):
        cells, texts = record.cells(), record.texts
        given = record.given if isinstance(record.given, dict) else None
        blanks = () if strings_only else tuple(name for name, cell in cells.items() if not cell)
        try:
            text, id_name = columns(tuple(cells), texts + blanks)
        except OffspanError:
            if not (cells or record.problem or strings_only):
                continue  # an empty object is an empty row
            identifier, error = _failure(record, cells, source, layout)
            cells = {"line": record.given} if isinstance(record.given, str) else cells
            yield InputRow(identifier or ("" if has_ids else str(number)), "", cells, error, given)
            continue
        has_ids, problem = id_name is not None, record.problem
        if text not in texts and (strings_only or cells[text].startswith(("[", "{"))):
            problem = problem or f"{text!r} is not a string. Make it one."
        identifier = (id_name and cells[id_name]) or str(number)
        if problem or strings_only or any(map(str.strip, cells.values())):
            comment = cells[text] = comment_text(cells[text], text.lower())
            yield checked_row(source, record.line, identifier, comment, cells, given, problem)


def checked_row(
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


def _outline(
    source: str, names: tuple[str, ...], texts: tuple[str, ...], layout: Layout
) -> CommentTable:
    """A table of one row that stands for all records with these keys, and with text in these."""
    cells = tuple(cell_text(["any", "text"]) if name in texts else "0" for name in names)
    return CommentTable(Table(source, names, [Row(0, cells)]), layout)


def _failure(
    record: Record, cells: Mapping[str, str], source: str, layout: Layout
) -> tuple[str, str]:
    """The id of a record whose text was not found, if it has one, and the error."""
    if record.problem and not cells:
        return "", str(RowError(source, record.line, record.problem))
    place, names = f"{source}, row {record.line}", tuple(cells)
    table = _outline(place, names, record.texts, layout)
    identifier = ""
    try:
        if (column := table.id_column()) is not None:
            identifier = cells[names[column]]
        if record.problem:
            raise RowError(source, record.line, record.problem)
        if table.has_text():
            table.text_column()
    except OffspanError as error:
        return identifier, str(error)
    paths = list(dict.fromkeys(text_paths(record.given)))
    return identifier, str(no_text_column(place, paths, layout, named=True))
