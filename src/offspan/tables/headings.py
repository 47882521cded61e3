"""A row that may be a table's header, seen with the rows around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from offspan.tables.table import PREDICTED_PREFIX, Grid, Row, Table, fold_name
from offspan.text.formulas import unguard


@dataclass(frozen=True)
class Heading:
    """A row of a grid, and the rows above it, which are a title if this is the header."""

    grid: Grid
    row: Row
    above: Sequence[Row]

    @cached_property
    def names(self) -> list[str]:
        """The row's cells, as names are compared."""
        return [fold_name(cell) for cell in self.row.cells]

    @cached_property
    def below(self) -> Sequence[Row]:
        return self.grid.preview(self.row.line + 1)

    @cached_property
    def followers(self) -> int:
        """How many of the next rows have this row's shape."""
        width = self.row.filled_width
        return sum(row.filled_width <= width <= len(row.cells) for row in self.below)

    @property
    def heads_rows(self) -> bool:
        """Whether most of the next rows have its shape, as they do not under a title."""
        return 2 * self.followers >= len(self.below)

    @property
    def peers(self) -> list[Row]:
        """The rows above that are as wide, which a title seldom is."""
        return [row for row in self.above if row.filled_width == self.row.filled_width]

    @property
    def recurs(self) -> bool:
        """Whether one of its cells comes again in the same column, as a label does."""
        return any(
            name and name == fold_name(cell)
            for row in (*self.above, *self.below)
            for name, cell in zip(self.names, row.cells, strict=False)
        )

    def table(self) -> Table:
        """The table under it. A file of ours comes without its guards against formulas."""
        width = self.row.filled_width
        rows = self.grid.rows(self.row, width)[1:]
        names = tuple(name.strip() for name in self.row.cells[:width])
        if any(name.startswith(PREDICTED_PREFIX) for name in self.names):
            names = tuple(map(unguard, names))
            rows = [Row(row.line, tuple(map(unguard, row.cells)), row.problem) for row in rows]
        return Table(self.grid.source, names, rows, title_rows=len(self.above))


def headings(grid: Grid) -> Iterator[Heading]:
    """Each of a grid's first rows."""
    rows = [row for row in grid.possible_headers() if row.filled_width]
    return (Heading(grid, row, rows[:place]) for place, row in enumerate(rows))
