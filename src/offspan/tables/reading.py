"""Telling a file's format from its content, and finding where its table starts."""

import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from offspan.errors import OffspanError, excerpt, listing, require, warn
from offspan.tables.contents import decoded, joined, read_bytes, unzip, utf8_lines
from offspan.tables.delimited import SEPARATORS, DelimitedGrid
from offspan.tables.frames import records_in_memory
from offspan.tables.headings import Heading, evenness, is_spaced
from offspan.tables.json_values import (
    Value,
    parse_document,
    parse_lines,
    starts_an_object,
    starts_json_lines,
)
from offspan.tables.nesting import find_records
from offspan.tables.parquet import read_parquet
from offspan.tables.records import record_table
from offspan.tables.table import HEADER_ROWS, Grid, RowError, Table, fold_name
from offspan.tables.workbooks import read_sheets

NameTest = Callable[[Sequence[str]], bool]
"""Judges the folded names in a row, or in an object."""

_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"
BINARY_STARTS = (_ZIP, _PARQUET, _OLD_OFFICE)
_LIST_OF_OBJECTS = re.compile(r'\s*\[\s*\{\s*"')
_LIST_OF_STRINGS = re.compile(r'\s*\[\s*("|\]\s*$)')
_SHEET_OF_A_WORKBOOK = re.compile(r"(.+\.xls[xm])#(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class TableFile:
    """A file whose table has yet to be found.

    Attributes:
        grids: The ways to see it as rows: one for each separator, or one for each sheet.
        values: Gives its values, in place of `grids`, if the format names its columns itself.
        lines: Its lines, if it is delimited or plain text. Of a stream, only the first ones.
    """

    source: str
    grids: Sequence[Grid] = ()
    values: Callable[[], Iterable[Value]] | None = None
    lines: Sequence[str] | None = None

    @cached_property
    def named(self) -> Table | None:
        """The table of a format that names its columns itself, with a row for each object."""
        return self.find(lambda _: True) if self.values else None

    def find(self, is_header: NameTest) -> Table | None:
        """The table under the first row whose names pass a test, or of the objects that pass."""
        if self.values:
            table = record_table(find_records(self.values(), is_header, self.source), self.source)
            return table if is_header(table.header) else None
        found = self.headings(is_header)
        return self.choose(found).table() if found else None

    def headings(self, is_header: NameTest) -> list[Heading]:
        """The first rows whose names pass a test, in order, each cut into the most cells."""
        found = [
            heading
            for grid in self.grids
            for place, row in enumerate(grid.preview[:HEADER_ROWS])
            if not row.problem and is_header((heading := Heading(grid, place)).names)
        ]
        widest: dict[tuple[int, str], Heading] = {}
        for heading in sorted(found, key=lambda each: (each.row.line, -len(each.row.cells))):
            widest.setdefault((heading.row.line, heading.grid.source), heading)
        return list(widest.values())

    def choose(self, headings: Sequence[Heading]) -> Heading:
        """The first of some headings. They must all be on one sheet."""
        sheets = list(dict.fromkeys(heading.grid.source for heading in headings))
        require(len(sheets) == 1, f"Several sheets could be meant. Name one: {listing(sheets)}.")
        if others := [g.source for g in self.grids if g.source != sheets[0] and g.preview]:
            warn(f"Only {sheets[0]} is read. Sheets that are skipped: {listing(others)}.")
        return headings[0]

    def with_header(self, *headers: Collection[str]) -> Table:
        """The table whose header holds all the names in one of `headers`."""
        wanted = [set(map(fold_name, names)) for names in headers]
        if table := self.find(lambda header: any(names.issubset(header) for names in wanted)):
            return table
        choices = ", or ".join(" and ".join(map(repr, names)) for names in headers)
        raise OffspanError(
            f"{self.source}: found no header. Start the file with the columns {choices}."
        )

    def start(self, header: bool, flags: str = "--") -> Heading:
        """Where the table starts, judged by its shape alone: at the first row that is as wide.

        Args:
            flags: How the user's flags start, for messages.
        """
        grid = self._most_even_grid(flags)
        widths = [row.filled_width if header else len(row.cells) for row in grid.preview]
        ((usual, _),) = Counter(widths).most_common(1)
        place = next(place for place, width in enumerate(widths) if width >= usual)
        return Heading(grid, place, header)

    def by_shape(self, header: bool) -> Table:
        """The table of a file whose names are not known."""
        return self.named or self.start(header).table()

    def _most_even_grid(self, flags: str) -> Grid:
        grids = [grid for grid in self.grids if grid.preview]
        require(bool(grids), f"{self.source} has no rows. Check the file.")
        self.choose([Heading(grid, 0) for grid in grids])
        even = [grid for grid in grids if evenness(grid) == 1] or [max(grids, key=evenness)]
        if even[0] is grids[0] and self.source.lower().removesuffix(".gz").endswith(".tsv"):
            return even[0]  # the first of `SEPARATORS` is the tab
        # A mark that is always followed by a space is more likely to be a part of the comments.
        best, *others = [g for g in even if not all(map(is_spaced, g.preview))] or even
        row = listing(map(excerpt, best.preview[0].cells))
        require(
            not others,
            f"{self.source}: several separators fit, so the first row may or may not be {row}. "
            f"Add a header with a column named text, and pass {flags}header true.",
        )
        if even[1:] or is_spaced(best.preview[0]):
            warn(f"{self.source}: the separator is not certain. The first row is read as {row}.")
        return best


def read_table(path: Path, *headers: Collection[str]) -> Table:
    """Read a file whose header holds all the names in one of `headers`."""
    return open_table_file(path).with_header(*headers).checked()


def open_table_file(path: Path) -> TableFile:
    """Open a file, whatever its suffix. `BOOK.xlsx#SHEET` names one sheet."""
    file, sheet = workbook_of(path)
    return parse_table_file(read_bytes(file), str(file), sheet)


def table_in_memory(data: Any, source: str) -> TableFile:
    """Open a pandas, polars or Arrow table, or a list of dictionaries. Rows count from 1."""
    return _of_values([Value(0, fields) for fields in records_in_memory(data)], source)


def workbook_of(path: Path) -> tuple[Path, str | None]:
    """The file that a path means, and the sheet that it names, if any."""
    parts = None if path.exists() else _SHEET_OF_A_WORKBOOK.fullmatch(str(path))
    return (Path(parts[1]), parts[2]) if parts else (path, None)


def parse_table_file(content: bytes, source: str, sheet: str | None = None) -> TableFile:
    """As `open_table_file`, for a file's bytes."""
    if content.startswith(_ZIP) and (member := unzip(content, source)):
        content, source = member
        require(
            not content.startswith(_ZIP) or not unzip(content, source),
            f"{source} is an archive in an archive. Give the file inside it instead.",
        )
    if content.startswith(_ZIP):
        return TableFile(source, read_sheets(content, source, sheet))
    if content.startswith(_PARQUET):
        return _of_values(read_parquet(content, source), source)
    require(
        not content.startswith(_OLD_OFFICE),
        f"{source} is an XLS workbook, or has a password. Save it as XLSX without one, or as CSV.",
    )
    return text_file(list(decoded(utf8_lines(io.BytesIO(content), source), source)), source)


def text_file(lines: Sequence[str], source: str, rest: Iterator[str] | None = None) -> TableFile:
    """Open lines of JSON or of delimited text. `rest` follows them, and is read only if need be."""
    later = rest or iter(())
    first = list(islice(filter(str.strip, lines), 3))
    if first[1:] and starts_json_lines(first[0]):
        return TableFile(source, values=lambda: parse_lines(chain(lines, later)))
    if starts_an_object(start := "".join(first)) or _LIST_OF_OBJECTS.match(start):
        return _of_values(parse_document(joined("".join(lines), later, source), source), source)
    if _LIST_OF_STRINGS.match(start):  # a comment may start like this too
        text = joined("".join(lines), later, source)
        try:
            return _of_values(parse_document(text, source), source)
        except RowError:
            if source.lower().removesuffix(".gz").endswith(".json"):
                raise
            lines = io.StringIO(text, newline="").readlines()
    return delimited_file(lines, source, later)


def delimited_file(lines: Sequence[str], source: str, rest: Iterable[str] = ()) -> TableFile:
    """Lines of text, to be cut at whichever separator suits them."""
    grids = [DelimitedGrid(source, separator, lines, rest) for separator in SEPARATORS]
    return TableFile(source, grids, lines=lines)


def _of_values(values: Sequence[Value], source: str) -> TableFile:
    return TableFile(source, values=lambda: values)
