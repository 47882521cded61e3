"""CSV and TSV files as people save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from offspan.tables.table import ROWS_IN_A_PREVIEW, Row

SEPARATORS = "\t;,|"

_SPACED_COMMA = ", "
_ESCAPED_CELL = re.compile(r'"[^"]*(""[^"]*)+"')
_REREADINGS = 10


@dataclass(frozen=True)
class DelimitedGrid:
    """A file's lines, cut at one separator."""

    source: str
    lines: Sequence[str]
    separator: str

    def possible_headers(self) -> list[Row]:
        # Each line is read alone, so that a stray quote in a title hides none.
        filled = ((number, line) for number, line in enumerate(self.lines, 1) if line.strip())
        rows = []
        for number, line in islice(filled, ROWS_IN_A_PREVIEW):
            with suppress(csv.Error):
                rows.append(Row(number, tuple(next(csv.reader([line], delimiter=self.separator)))))
        return rows

    def preview(self, line: int) -> list[Row]:
        rows = islice(self._split(self.separator, line, quoted=True), ROWS_IN_A_PREVIEW)
        return [row for row in rows if not row.problem]

    def rows(self, first: Row, width: int) -> list[Row]:
        # A first row like `ID, Text` shows that the space after each comma is no part of a cell.
        spaced = width > 1 and all(cell.startswith(" ") for cell in first.cells[1:width])
        separator = _SPACED_COMMA if self.separator == "," and spaced else self.separator

        def read(*, quoted: bool) -> list[Row]:
            return [_fit(row, width) for row in self._split(separator, first.line, quoted=quoted)]

        rows = read(quoted=True)
        if separator != "\t":
            return rows
        # A TSV file may use CSV's quoting, or none at all.
        problems, bare = _count_problems(rows), self._has_a_bare_quote(rows)
        if problems or bare:
            plain = read(quoted=False)
            escapes = any(_ESCAPED_CELL.fullmatch(cell) for row in plain for cell in row.cells)
            if not escapes and _count_problems(plain) < problems + bare:
                return plain
        return [self._unless_swallowing(row, width) for row in rows]

    def _has_a_bare_quote(self, rows: Sequence[Row]) -> bool:
        """Whether a cell holds a quote that no writer of quoted cells would have left single."""
        holds_one = any('"' in cell for row in rows for cell in row.cells)
        return holds_one and not any('""' in line for line in self.lines)

    def _split(self, separator: str, line: int, *, quoted: bool) -> Iterator[Row]:
        lines, reread = self.lines, 0
        while line <= len(lines):
            # After a bad quote, reading starts again on the next line. Where that keeps
            # happening, lines are read alone, or the time would grow with the square of the size.
            start, last = line, len(lines) if reread <= _REREADINGS * len(lines) else line
            reader = csv.reader(
                map(lines.__getitem__, range(start - 1, last)),
                delimiter=separator[0],
                skipinitialspace=separator == _SPACED_COMMA,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                strict=True,
            )
            try:
                for cells in reader:
                    if any(map(str.strip, cells)):
                        if separator == _SPACED_COMMA:  # `csv` also skips a line's first spaces
                            given = lines[line - 1]
                            cells[0] = " " * (len(given) - len(given.lstrip(" "))) + cells[0]
                        yield Row(line, tuple(cells))
                    line = start + reader.line_num
            except csv.Error:
                problem = (
                    f"a quote is not closed, or a cell has over {csv.field_size_limit():,} "
                    'characters. Put the cell in quotes, and write each quote inside it as "".'
                )
                yield Row(line, (), problem)
                reread += start + reader.line_num - line
                line += 1

    def _unless_swallowing(self, row: Row, width: int) -> Row:
        """Two stray quotes in a TSV file make the rows between them look like one quoted cell."""
        breaks = sum(len(re.findall(r"\r\n?|\n", cell)) for cell in row.cells if "\t" in cell)
        own_lines = self.lines[row.line - 1 : row.line + breaks]
        if breaks and all(line.count("\t") >= width - 1 for line in own_lines if line.strip()):
            problem = (
                f"this may be one row with a quoted cell, or {breaks + 1} rows with stray quotes. "
                "Save the file as CSV."
            )
            return Row(row.line, (), problem)
        return row


def _fit(row: Row, width: int) -> Row:
    if row.problem or len(row.cells) == width:
        return row
    if len(row.cells) < width or row.filled_width > width:
        problem = (
            f"expected {width} cells, found {len(row.cells)}. "
            "Fill every column, and put quotes around a cell with a separator or line break."
        )
        return Row(row.line, (), problem)
    return Row(row.line, row.cells[:width])


def _count_problems(rows: Sequence[Row]) -> int:
    return sum(row.problem is not None for row in rows)
