"""The sheets of an XLSX workbook."""

import io
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from operator import is_not
from typing import Any
from zipfile import BadZipFile

from offspan.errors import OffspanError, excerpt, first_line, listing, require
from offspan.tables.cells import cell_text
from offspan.tables.contents import check_unpacked
from offspan.tables.table import PREVIEW_ROWS, Row, fold_name

_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, SyntaxError, LookupError, ValueError)


@dataclass(frozen=True)
class SheetGrid:
    """A sheet's rows that are not blank, all of one width."""

    source: str
    filled: Sequence[Row]

    @cached_property
    def preview(self) -> Sequence[Row]:
        return self.filled[:PREVIEW_ROWS]

    def rows(self, first: Row, width: int) -> Iterator[Row]:
        # Cells cannot shift in a sheet, so those to the right of the header are only notes.
        return (Row(row.line, row.cells[:width]) for row in self.filled if row.line >= first.line)


def read_sheets(content: bytes, source: str, wanted: str | None) -> list[SheetGrid]:
    """The sheet of this name, or else every visible one."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            with closing(_open(content, results=False)) as book:
                sheets = _choose(book.worksheets, source, wanted)
                return [
                    _read(
                        content, sheet, f"{source}#{sheet.title}" if book.worksheets[1:] else source
                    )
                    for sheet in sheets
                ]
    except (*_DAMAGE, TypeError) as error:
        raise OffspanError(
            f"Cannot read the workbook {source}: {first_line(error)}. Save it again, or as CSV."
        ) from error


def _open(content: bytes, results: bool) -> Any:
    from openpyxl import load_workbook  # slow to import

    return load_workbook(io.BytesIO(content), read_only=True, data_only=results, keep_links=False)


def _choose(sheets: Sequence[Any], source: str, wanted: str | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    chosen = [sheet for sheet in sheets if fold_name(sheet.title) == fold_name(wanted)]
    titles = listing(sheet.title for sheet in sheets)
    require(bool(chosen), f"{source} has no sheet {excerpt(wanted)}. It has: {titles}.")
    return chosen


def _read(content: bytes, sheet: Any, source: str) -> SheetGrid:
    from openpyxl.utils.escape import unescape

    rows: dict[int, dict[int, str]] = {}
    formulas: set[int] = set()
    for line, cells in _cells(sheet, source):
        if any(cell.data_type == "f" for cell in cells):
            formulas.add(line)
        texts = {c.column - 1: unescape(cell_text(c.value)) for c in cells if c.value is not None}
        if any(map(str.strip, texts.values())):
            rows[line] = texts
    if formulas:
        with closing(_open(content, results=True)) as book:
            for line, cells in _cells(book[sheet.title], source):
                for cell in cells if line in formulas else ():
                    if typed := rows[line].get(cell.column - 1):
                        rows[line][cell.column - 1] = _result(cell, typed)
    width = 1 + max(map(max, rows.values()), default=0)
    check_unpacked(source, cells=width * len(rows))
    padded = (Row(line, tuple(row.get(i, "") for i in range(width))) for line, row in rows.items())
    return SheetGrid(source, [row for row in padded if row.filled_width])


def _cells(sheet: Any, source: str) -> Iterator[tuple[int, Sequence[Any]]]:
    """Each row's cells, without the thousands of gaps that a far, formatted cell may cause."""
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # some programs state a wrong size
    count = 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        count += len(cells) or 1
        check_unpacked(source, cells=count)
        yield line, list(filter(partial(is_not, EMPTY_CELL), cells))


def _result(cell: Any, typed: str) -> str:
    """A formula's result. A comment that starts with `=` has none, and stays as it was typed."""
    failed = cell.data_type == "e" or (cell.value is None and cell.data_type != "str")
    return typed if failed or not typed.startswith("=") else cell_text(cell.value)
