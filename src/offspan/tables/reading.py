"""Telling a file's format from its content, and finding its header."""

import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

from offspan.errors import OffspanError, listing, require
from offspan.tables.contents import (
    check_size,
    check_unpacked,
    decode_lines,
    read_whole_file,
)
from offspan.tables.delimited import SEPARATORS, DelimitedGrid
from offspan.tables.headings import Heading, headings
from offspan.tables.parquet import read_parquet
from offspan.tables.records import Record, parse_lines, parse_list, record_table
from offspan.tables.table import Grid, Row, Table, fold_name
from offspan.tables.workbooks import read_sheets

JSON_OBJECT = re.compile(r'\s*\{\s*["}]')

_JSON_LIST = re.compile(r'\s*\[\s*\{\s*"')
_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_SHEET_OF_A_WORKBOOK = re.compile(r"(.+\.xls[xm])#(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class TableFile:
    """A file whose header has yet to be found.

    Attributes:
        grids: The ways to see it: one for each separator, or one for each sheet.
        named: The table of a format that names its columns itself, in place of `grids`.
        lines: Its lines, if it is delimited or plain text.
    """

    source: str
    grids: Sequence[Grid] = ()
    named: Table | None = None
    lines: Sequence[str] | None = None

    def find(
        self,
        is_header: Callable[[Sequence[str]], bool],
        in_place: Callable[[Heading], bool] = lambda _: True,
    ) -> Table | None:
        """The table under the row whose folded names pass a test.

        The names tell the header from a title above it, and so the separator too.

        Args:
            in_place: Judges such a row by the rows around it.
        """
        if self.named:
            return self.named if is_header(self.named.header) else None
        found = [
            heading
            for grid in self.grids
            for heading in headings(grid)
            if is_header(heading.names) and in_place(heading)
        ]
        if not found:
            return None
        _require_one_sheet([heading.grid for heading in found])
        return max(found, key=lambda each: (each.heads_rows, each.row.filled_width)).table()

    def with_header(self, *headers: Collection[str]) -> Table:
        """The table whose header holds all the names in one of `headers`."""
        wanted = [set(map(fold_name, names)) for names in headers]
        if table := self.find(lambda header: any(names.issubset(header) for names in wanted)):
            return table
        choices = ", or ".join(" and ".join(map(repr, names)) for names in headers)
        raise OffspanError(
            f"{self.source}: found no header. Start the file with the columns {choices}."
        )

    def by_shape(self, header: bool) -> Table:
        """The table that the first rows agree on, for a file whose names are not known."""
        if self.named:
            return self.named
        shapes = [(grid, _alike(grid.preview(1))) for grid in self.grids]
        shapes = [(grid, rows) for grid, rows in shapes if rows]
        require(bool(shapes), f"{self.source} has no rows. Check the file.")
        _require_one_sheet([grid for grid, _ in shapes])
        # Any separator that never occurs gives one column, so that counts for less.
        grid, rows = max(
            shapes, key=lambda s: (len(s[1]) * min(len(s[1][0].cells), 2), _wide(s[1]))
        )
        if header:
            top = max(rows, key=lambda row: row.filled_width)
            return Heading(
                grid, top, [row for row in grid.preview(1) if row.line < top.line]
            ).table()
        width = len(rows[0].cells)
        numbers = tuple(str(number + 1) for number in range(width))
        return Table(grid.source, numbers, grid.rows(rows[0], width), has_header=False)


def read_table(path: Path, *headers: Collection[str]) -> Table:
    """Read a file whose header holds all the names in one of `headers`."""
    return open_table_file(path).with_header(*headers).checked()


def open_table_file(path: Path) -> TableFile:
    """Open a file, whatever its suffix. `BOOK.xlsx#SHEET` names one sheet."""
    file, sheet = workbook_of(path)
    return parse_table_file(read_whole_file(file), str(file), sheet)


def table_in_memory(data: Any, source: str) -> TableFile:
    """Open a pandas, polars or Arrow table, or a list of dictionaries. Rows count from 1."""
    if hasattr(data, "to_pylist"):
        data = data.to_pylist()
    elif hasattr(data, "to_dicts"):
        data = data.to_dicts()
    elif hasattr(data, "to_dict"):
        data = data.rename(columns=str).to_dict("records")
    records = (Record(line, fields) for line, fields in enumerate(data, 1))
    return TableFile(source, named=record_table(records, source))


def workbook_of(path: Path) -> tuple[Path, str | None]:
    """The file that a path means, and the sheet that it names, if any."""
    parts = None if path.exists() else _SHEET_OF_A_WORKBOOK.fullmatch(str(path))
    return (Path(parts[1]), parts[2]) if parts else (path, None)


def parse_table_file(content: bytes, source: str, sheet: str | None = None) -> TableFile:
    """As `open_table_file`, for a file's bytes."""
    if content.startswith(_ZIP) and (member := _unzip(content, source)):
        content, source = member
        require(
            not content.startswith(_ZIP) or not _unzip(content, source),
            f"{source} is an archive in an archive. Give the file inside it instead.",
        )
    if content.startswith(_ZIP):
        return TableFile(source, read_sheets(content, source, sheet))
    if content.startswith(_PARQUET) and b"\0" in content:
        return TableFile(source, named=read_parquet(content, source))
    require(
        not content.startswith(_OLD_OFFICE),
        f"{source} is an XLS workbook, or has a password. Save it as XLSX without one, or as CSV.",
    )
    lines = decode_lines(content, source)
    start = "".join(islice(filter(str.strip, lines), 3))
    if JSON_OBJECT.match(start):
        return TableFile(source, named=record_table(parse_lines(lines), source))
    if _JSON_LIST.match(start):
        return TableFile(source, named=record_table(parse_list("".join(lines), source), source))
    return delimited_file(lines, source)


def delimited_file(lines: Sequence[str], source: str) -> TableFile:
    """Lines of text, to be cut at whichever separator suits them."""
    grids = [DelimitedGrid(source, lines, separator) for separator in SEPARATORS]
    return TableFile(source, grids, lines=lines)


def _unzip(content: bytes, source: str) -> tuple[bytes, str] | None:
    """The one file in an archive, and its name. `None` for a workbook, which is an archive too."""
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if "[Content_Types].xml" in archive.namelist():
                check_unpacked(source, sum(member.file_size for member in archive.infolist()))
                return None
            members = [
                member
                for member in archive.infolist()
                # macOS adds hidden files to the archives that it makes.
                if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
            ]
            require(
                len(members) == 1,
                f"{source} is an archive of {len(members)} files. "
                "Give one CSV, TSV, JSON Lines, XLSX or Parquet file, zipped or not.",
            )
            name = f"{members[0].filename} in {source}"
            check_size(members[0].file_size, name)
            return archive.read(members[0]), name
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise OffspanError(f"Cannot unzip {source}. It is damaged, so get it again.") from error


def _alike(rows: Sequence[Row]) -> list[Row]:
    """The rows that have the most usual number of cells, the wider kind if two are as usual."""
    counts = Counter(len(row.cells) for row in rows)
    usual = max(counts, key=lambda width: (counts[width], width), default=0)
    return [row for row in rows if len(row.cells) == usual]


def _wide(rows: Sequence[Row]) -> bool:
    return len(rows[0].cells) > 1


def _require_one_sheet(grids: Sequence[Grid]) -> None:
    sources = list(dict.fromkeys(grid.source for grid in grids))
    require(len(sources) == 1, f"Several sheets could be meant. Name one: {listing(sources)}.")
