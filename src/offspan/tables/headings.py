"""The row at which a table starts, seen with the rows around it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from offspan.errors import excerpt, warn
from offspan.tables.cells import unguard
from offspan.tables.delimited import DelimitedGrid
from offspan.tables.table import PREDICTED_PREFIX, Row, Table, fold_name
from offspan.tables.workbooks import SheetGrid

Grid = DelimitedGrid | SheetGrid
"""One way to see a file as rows, before it is known which of them is the header."""


@dataclass(frozen=True)
class Heading:
    """One of a grid's first rows. If the table starts there, the rows above are its title.

    Attributes:
        place: The row's index in the grid's preview.
        is_header: Whether it names the columns. Otherwise it is the first row of data.
    """

    grid: Grid
    place: int
    is_header: bool = True

    @property
    def row(self) -> Row:
        return self.grid.preview[self.place]

    @property
    def above(self) -> Sequence[Row]:
        return self.grid.preview[: self.place]

    @cached_property
    def below(self) -> Sequence[Row]:
        return [row for row in self.grid.preview[self.place + 1 :] if not row.problem]

    @cached_property
    def width(self) -> int:
        """How many columns the table has."""
        if self.is_header:
            return self.row.filled_width
        return _usual_length(self.grid.preview)[0]

    @cached_property
    def names(self) -> list[str]:
        """The row's cells, as names are compared."""
        return [fold_name(cell) for cell in self.row.cells]

    @cached_property
    def fitting(self) -> Sequence[Row]:
        """The rows below that have the table's columns, and nothing to the right of them."""
        return [row for row in self.below if row.filled_width <= self.width <= len(row.cells)]

    @property
    def heads_rows(self) -> bool:
        """Whether most of the rows below fit it, as they do not under a title."""
        return 2 * len(self.fitting) >= len(self.below)

    @property
    def is_set_apart(self) -> bool:
        """Whether an empty row lies above it and none below, unlike in a double-spaced file."""
        gaps = [
            upper.line + "".join(upper.cells).count("\n") + 1 < lower.line
            for upper, lower in pairwise([*self.above[-1:], self.row, *self.below[:1]])
        ]
        return gaps == [True, False]

    def table(self) -> Table:
        """The table that starts here."""
        return Table(self.grid.source, self.columns(), list(self.rows()), self.is_header)

    def columns(self) -> tuple[str, ...]:
        """The names of the columns as given, or else their numbers."""
        if not self.is_header:
            return tuple(str(number + 1) for number in range(self.width))
        names = (name.strip() for name in self.row.cells[: self.width])
        return tuple(map(unguard, names) if self._is_ours else names)

    def rows(self) -> Iterator[Row]:
        """The rows of data. A file that offspan wrote comes without its guards against formulas."""
        if self.above:
            warn(
                f"{self.grid.source}: the table starts in row {self.row.line}. Rows taken for a "
                f"title above it, and skipped: {len(self.above)}, the first being "
                f"{excerpt(' '.join(self.above[0].cells).strip())}."
            )
        grid = self.grid
        rows = grid.rows(self.row, self.width) if isinstance(grid, SheetGrid) else self._cut(grid)
        rows = islice(rows, self.is_header, None)
        if self._is_ours:
            return (Row(row.line, tuple(map(unguard, row.cells)), row.problem) for row in rows)
        return rows

    def _cut(self, grid: DelimitedGrid) -> Iterator[Row]:
        # Some programs end every row with a separator. In one row alone, that is a cell too many.
        length, count = _usual_length(self.fitting)
        longest = length if count > max(1, len(self.below) / 2) else len(self.row.cells)
        # A header like `ID, Text` shows that spaces follow the commas. One row of data does not.
        spaced = is_spaced(self.row) and (
            self.is_header or (bool(self.below) and all(map(is_spaced, self.fitting)))
        )
        return grid.rows(self.row, self.width, max(longest, self.width), spaced)

    @property
    def _is_ours(self) -> bool:
        return self.is_header and any(name.startswith(PREDICTED_PREFIX) for name in self.names)


def _usual_length(rows: Sequence[Row]) -> tuple[int, int]:
    """The number of cells that most rows have, the larger of two, and how many rows have it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda pair: pair[::-1], default=(0, 0))


def evenness(grid: Grid) -> float:
    """The share of a grid's first rows that have one number of cells.

    Any separator that never occurs gives one cell in every row, so that counts for under half.
    """
    length, count = _usual_length([row for row in grid.preview if not row.problem])
    return count / max(len(grid.preview), 1) if length > 1 else 0.49


def is_spaced(row: Row) -> bool:
    """Whether a space follows each separator, as in a sentence."""
    cells = row.cells[1 : row.filled_width]
    return bool(cells) and all(cell.startswith(" ") for cell in cells)
