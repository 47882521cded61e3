"""Reading CSV and TSV files as people save them, with every cell as a string."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from offspan.errors import OffspanError

MAX_FILE_BYTES = 256 * 2**20
MAX_ROWS_TO_HEADER = 20

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;,|"
_SPACED_COMMA = ", "
_ESCAPED_CELL = re.compile(r'"[^"]*(""[^"]*)+"')


class RowError(OffspanError):
    """A problem at one place in a file. `line` counts from 1, as an editor does."""

    def __init__(self, source: str | Path, line: int, problem: str) -> None:
        super().__init__(f"{source}, row {line}: {problem}")


@dataclass(frozen=True, slots=True)
class Row:
    """The cells of a row, exactly as given, and the line on which it starts."""

    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """Rows that are all as wide as the header.

    Attributes:
        source: The file, as messages name it.
        header: The column names, stripped and in lower case.
    """

    source: str
    header: tuple[str, ...]
    rows: tuple[Row, ...]

    def has(self, name: str) -> bool:
        """Whether a column has this name, whatever its case."""
        return fold_name(name) in self.header

    def column(self, name: str) -> int:
        """The index in `Row.cells` of the one column with this name."""
        if not self.has(name):
            found = ", ".join(filter(None, self.header))
            raise OffspanError(f"{self.source}: no column is named {name!r}. It has: {found}.")
        if self.header.count(fold_name(name)) > 1:
            raise OffspanError(f"{self.source}: several columns are named {name!r}. Keep one.")
        return self.header.index(fold_name(name))


def fold_name(name: str) -> str:
    """The form in which names are compared: without case or surrounding space."""
    return name.strip().casefold()


def read_table(path: Path, *headers: Collection[str]) -> Table:
    """Read a file whose header holds all the names in one of `headers`.

    The names tell the header from a title above it, and so the separator too.
    """
    return parse_table(decode_lines(read_whole_file(path), str(path)), str(path), *headers)


def parse_table(lines: Sequence[str], source: str, *headers: Collection[str]) -> Table:
    """As `read_table`, for lines that `decode_lines` gave."""
    wanted = [set(map(fold_name, names)) for names in headers]
    for separator in _SEPARATORS:
        for row in _leading_rows(lines, separator):
            header = _without_empty_end([fold_name(cell) for cell in row.cells])
            if any(names.issubset(header) for names in wanted):
                typed = _as_typed(separator, row.cells[: len(header)])
                rows = _read_rows(lines, source, typed, row.line, len(header))
                return Table(source, header, tuple(rows[1:]))
    choices = ", or ".join(" and ".join(map(repr, names)) for names in headers)
    raise OffspanError(f"{source}: found no header. Start the file with the columns {choices}.")


def read_headerless_table(path: Path, header: Sequence[str]) -> Table:
    """Read a file that has no header, as if it had this one."""
    lines = decode_lines(read_whole_file(path), str(path))

    def rows_that_fit(separator: str) -> int:
        rows = _leading_rows(lines, separator)
        return sum(len(_without_empty_end(row.cells)) == len(header) for row in rows)

    rows = _read_rows(lines, str(path), max(_SEPARATORS, key=rows_that_fit), 1, len(header))
    return Table(str(path), tuple(map(fold_name, header)), tuple(rows))


def read_whole_file(path: Path) -> bytes:
    """The bytes of a file of at most `MAX_FILE_BYTES`."""
    try:
        check_size(path.stat().st_size, str(path))
        return path.read_bytes()
    except OSError as error:
        raise OffspanError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def check_size(size: int, source: str) -> None:
    """Refuse a file of this many bytes if it is too large to hold in memory."""
    if size > MAX_FILE_BYTES:
        raise OffspanError(f"{source} is larger than {MAX_FILE_BYTES // 2**20} MiB. Split it.")


def decode_lines(content: bytes, source: str) -> list[str]:
    """The lines of a file in UTF-8, UTF-16 or Windows-1252, each with its own ending."""
    # The library ranks by how tidy the text looks. Comments are not tidy, and it takes some short
    # UTF-8 files for Windows-1252, so ask for every valid reading and keep the strictest.
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise OffspanError(f"{source} is not a text file. Save it as text in UTF-8.")
    text = str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
    # `str.splitlines` would also cut at form feeds and U+2028, which comments may hold.
    return io.StringIO(text, newline="").readlines()


def _leading_rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """The first lines that are not blank, each read alone so that a stray quote hides none."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in islice(filled, MAX_ROWS_TO_HEADER):
        with suppress(csv.Error):
            yield Row(number, _split_line(line, separator))


def _split_line(line: str, separator: str) -> tuple[str, ...]:
    return tuple(next(csv.reader([line], delimiter=separator)))


def _as_typed(separator: str, header: Sequence[str]) -> str:
    """A header like `ID, Text` shows that the space after each comma is no part of a cell."""
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    return _SPACED_COMMA if separator == "," and spaced else separator


def _read_rows(
    lines: Sequence[str], source: str, separator: str, first_line: int, width: int
) -> list[Row]:
    """The rows from `first_line` on. A TSV file may use CSV's quoting, or none at all."""

    def read(*, quoted: bool) -> list[Row]:
        rows = _split_rows(lines, source, separator, first_line, quoted=quoted)
        return [_fit_to_width(row, width, source) for row in rows]

    try:
        rows = read(quoted=True)
    except RowError:
        if separator == "\t":
            with suppress(RowError):
                rows = read(quoted=False)
                if not any(_ESCAPED_CELL.fullmatch(cell) for row in rows for cell in row.cells):
                    return rows
        raise
    if separator == "\t":
        _refuse_swallowed_rows(rows, lines, source, width)
    return rows


def _split_rows(
    lines: Sequence[str], source: str, separator: str, first_line: int, *, quoted: bool
) -> Iterator[Row]:
    reader = csv.reader(
        islice(lines, first_line - 1, None),
        delimiter=separator[0],
        skipinitialspace=separator == _SPACED_COMMA,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                if separator == _SPACED_COMMA:  # `csv` also skips the spaces that start a line
                    start = lines[line - 1]
                    cells[0] = " " * (len(start) - len(start.lstrip(" "))) + cells[0]
                yield Row(line, tuple(cells))
            line = first_line + reader.line_num
    except csv.Error as error:
        problem = (
            f"a quote is not closed, or a cell has over {csv.field_size_limit():,} characters. "
            'Put the cell in quotes, and write each quote inside it as "".'
        )
        raise RowError(source, line, problem) from error


def _fit_to_width(row: Row, width: int, source: str) -> Row:
    if len(row.cells) < width or any(cell.strip() for cell in row.cells[width:]):
        problem = (
            f"expected {width} cells, found {len(row.cells)}. "
            "Fill every column, and put quotes around a cell with a separator or line break."
        )
        raise RowError(source, row.line, problem)
    return Row(row.line, row.cells[:width])


def _refuse_swallowed_rows(
    rows: Sequence[Row], lines: Sequence[str], source: str, width: int
) -> None:
    """Two stray quotes in a TSV file make the rows between them look like one quoted cell."""
    for row in rows:
        breaks = sum(len(re.findall(r"\r\n?|\n", cell)) for cell in row.cells if "\t" in cell)
        own_lines = lines[row.line - 1 : row.line + breaks]
        if breaks and all(line.count("\t") >= width - 1 for line in own_lines if line.strip()):
            problem = (
                f"this may be one row with a quoted cell, or {breaks + 1} rows with stray quotes. "
                "Save the file as CSV."
            )
            raise RowError(source, row.line, problem)


def _without_empty_end(cells: Sequence[str]) -> tuple[str, ...]:
    width = max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)
    return tuple(cells[:width])
