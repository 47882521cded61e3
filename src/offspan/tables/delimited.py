"""CSV and TSV files as people save them, read row by row."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from offspan.tables.contents import NOT_UTF_8, check_size, check_unpacked, is_damaged, mended
from offspan.tables.table import PREVIEW_ROWS, Row, RowError

SEPARATORS = "\t;,|"

_NO_SEPARATOR = "\x1f"  # for a file of one column, where commas and tabs are text
_LINES_THAT_SHOW_QUOTING = 10_000
_MOST_CELLS_IN_A_ROW = 1_000_000
_HIDDEN_RETURN = "\ud800"  # No decoded text has this. `csv` would end a row at a carriage return.
_INSIDE_QUOTES = '(?:[^"]++|"")*+'
_ESCAPED_CELL = re.compile(r'"[^"]*(""[^"]*)+"')


@dataclass(frozen=True)
class DelimitedGrid:
    """A file's lines, cut at one separator. `rest` follows `lines`, and is read only once."""

    source: str
    separator: str
    lines: Sequence[str]
    rest: Iterable[str] = ()

    @cached_property
    def preview(self) -> list[Row]:
        check_unpacked(self.source, cells=sum(line.count(self.separator) for line in self.lines))
        rows = _Dialect(self.separator).quoted_rows(self._narrow(self.lines, 1), 1)
        return list(islice((row for row in rows if row.filled_width), PREVIEW_ROWS))

    def rows(self, first: Row, width: int, longest: int, spaced: bool) -> Iterator[Row]:
        """Every row that is not blank, from `first` on, with `width` cells.

        Args:
            longest: How many cells a row may have in the file, counting empty ones at its end.
            spaced: The space after each separator is no part of a cell.
        """
        separator = self.separator if longest > 1 else _NO_SEPARATOR
        dialect = _Dialect(separator, spaced and separator != "\t")
        lines = chain(islice(self.lines, first.line - 1, None), self.rest)
        limit = csv.field_size_limit()
        for row in dialect.rows(self._narrow(lines, first.line), first.line, width):
            text, problem = "".join(cells := row.cells), row.problem
            if not text or text.isspace():
                continue
            if is_damaged(text):
                cells, problem = tuple(map(mended, cells)), NOT_UTF_8
            elif len(text) > limit and max(map(len, cells)) > limit:
                problem = problem or _too_long()
            if not problem and len(cells) == width:
                yield row
            elif not problem and row.filled_width <= width <= len(cells) <= longest:
                yield Row(row.line, cells[:width])
            else:
                problem = problem or (
                    f"expected {width} cells, found {len(cells)}. Fill every column, "
                    "and put quotes around a cell with a separator or line break."
                )
                fitted = (*cells[: width - 1], separator.join(cells[width - 1 :]))
                yield Row(row.line, fitted + ("",) * (width - len(fitted)), problem)

    def _narrow(self, lines: Iterable[str], start: int) -> Iterator[str]:
        """The lines, unless one has so many cells that cutting it would fill the memory."""
        most = _MOST_CELLS_IN_A_ROW
        for number, line in enumerate(lines, start):
            if len(line) > most and line.count(self.separator) > most:
                raise RowError(self.source, number, f"there are over {most:,} cells. Remove some.")
            yield line


class _Dialect:
    """Cuts lines into rows at one separator."""

    def __init__(self, separator: str, spaced: bool = False) -> None:
        self._separator, self._spaced = separator, spaced
        gap = re.escape(separator)
        quote = ' *"' if spaced else '"'
        cell = f'(?:{quote}{_INSIDE_QUOTES}"|(?!{quote})[^{gap}]*+)'
        self._is_whole = re.compile(rf"(?:{cell}{gap})*+{cell}[\r\n]*").fullmatch
        self._ends_in_quotes = re.compile(f"(?:{cell}{gap})*+{quote}{_INSIDE_QUOTES}").fullmatch
        self._dialect = csv.reader((), delimiter=separator, skipinitialspace=spaced, strict=True)

    def rows(self, lines: Iterator[str], start: int, width: int) -> Iterator[Row]:
        """Every row, the blank ones too. `start` is the number of the first line."""
        if self._separator not in ("\t", _NO_SEPARATOR):
            yield from self.quoted_rows(lines, start)
            return
        # A TSV file may use CSV's quoting, or none at all. The lines from its first quote on tell.
        for number, line in enumerate(lines, start):
            if '"' not in line:
                yield self._row(line, number)
                continue
            ahead = [line, *islice(lines, _LINES_THAT_SHOW_QUOTING)]
            if self._quotes_are_text(ahead, width):
                for later, each in enumerate(chain(ahead, lines), number):
                    yield Row(later, self._cut(each))
            else:
                yield from self.quoted_rows(chain(ahead, lines), number, width)

    def quoted_rows(self, lines: Iterable[str], start: int, width: int = 0) -> Iterator[Row]:
        """As `rows`, where a cell in quotes may hold separators and line breaks."""
        waiting: list[str] = []
        size = 0
        for number, line in enumerate(lines, start):
            if waiting:
                if '"' not in line or self._ends_in_quotes(f'"{line}'):
                    waiting.append(line)
                    check_size(size := size + len(line), f"The quoted cell in row {start}")
                    continue
                if self._is_whole(f'"{line}'):
                    yield self._row_of_several_lines([*waiting, line], start, width)
                    waiting = []
                    continue
                # The quote was a stray one, so each line is a row after all.
                yield from map(self._row, waiting, range(start, number))
                waiting = []
            if '"' in line and self._ends_in_quotes(line):
                waiting, start, size = [line], number, 0
            else:
                yield self._row(line, number)
        yield from map(self._row, waiting, range(start, start + len(waiting)))

    def _row(self, text: str, line: int) -> Row:
        if '"' not in text and not self._spaced:
            return Row(line, self._cut(text))
        body = text.rstrip("\r\n")
        try:
            cells = next(csv.reader([body.replace("\r", _HIDDEN_RETURN)], self._dialect.dialect))
        except csv.Error:
            unclosed = (
                'a quote is not closed. Put the cell in quotes, and write each " in it as "".'
            )
            return Row(line, self._cut(text), _too_long() if self._is_whole(text) else unclosed)
        if "\r" in body or not cells:
            cells = [cell.replace(_HIDDEN_RETURN, "\r") for cell in cells] or [""]
        if self._spaced:  # `csv` also skips a line's first spaces
            cells[0] = " " * (len(text) - len(text.lstrip(" "))) + cells[0]
        return Row(line, tuple(cells))

    def _row_of_several_lines(self, lines: Sequence[str], start: int, width: int) -> Row:
        row = self._row("".join(lines), start)
        if row.problem:
            return Row(start, row.cells, f"{row.problem} It ends in row {start + len(lines) - 1}.")
        # Two stray quotes in a TSV file make the rows between them look like one quoted cell.
        if width > 1 and all(line.count("\t") >= width - 1 for line in lines if line.strip()):
            problem = (
                f"this may be one row with a quoted cell, or {len(lines)} rows with stray quotes. "
                "Save the file as CSV."
            )
            return Row(start, row.cells, problem)
        return row

    def _quotes_are_text(self, lines: Sequence[str], width: int) -> bool:
        """Whether some quote is not as a CSV writer would put it, and no cell needs its quotes."""
        gaps = rf"{self._separator}\r\n"
        as_written = rf'(?:(?:"{_INSIDE_QUOTES}"|[^"{gaps}]*+)(?:[{gaps}]|\Z))*+'
        with_quotes = (Row(0, self._cut(line)) for line in lines if '"' in line)
        return not re.fullmatch(as_written, "".join(lines)) and all(
            row.filled_width <= width <= len(row.cells)
            and not any(map(_ESCAPED_CELL.fullmatch, row.cells))
            for row in with_quotes
        )

    def _cut(self, text: str) -> tuple[str, ...]:
        return tuple(text.rstrip("\r\n").split(self._separator))


def _too_long() -> str:
    return f"a cell has over {csv.field_size_limit():,} characters. Shorten it."
