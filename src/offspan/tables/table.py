"""Rows of cells, and tables of them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from offspan.errors import OffspanError, excerpt, listing

HEADER_ROWS = 20
"""How far down a header is looked for."""
PREVIEW_ROWS = 500
"""How many rows show the shape of a table."""
PREDICTED_PREFIX = "predicted_"
"""How the columns of a model's answers start, in the tables that offspan writes."""


class RowError(OffspanError):
    """A problem at one place in a file. `line` counts from 1, as an editor does."""

    def __init__(self, source: str | Path, line: int, problem: str) -> None:
        super().__init__(f"{source}, row {line}: {problem}")


class Row(NamedTuple):
    """The cells of a row, exactly as given, and the line on which it starts.

    Attributes:
        problem: Why the row could not be read, and the fix. Its cells are then not to be trusted.
    """

    line: int
    cells: tuple[str, ...]
    problem: str | None = None

    @property
    def filled_width(self) -> int:
        """How many cells there are up to the last one that is not blank."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1].strip()), 0)


@dataclass(frozen=True)
class Table:
    """Rows that are all as wide as the header.

    Attributes:
        source: The file, as messages name it.
        names: The column names as given, or their numbers if the file has no header.
    """

    source: str
    names: tuple[str, ...]
    rows: Sequence[Row]
    has_header: bool = True

    @cached_property
    def header(self) -> tuple[str, ...]:
        """The column names, stripped and in lower case."""
        return tuple(map(fold_name, self.names))

    def has(self, name: str) -> bool:
        """Whether a column has this name, whatever its case."""
        return fold_name(name) in self.header

    def column(self, name: str) -> int:
        """The index in `Row.cells` of the one column with this name."""
        if not self.has(name):
            found = listing(filter(None, self.header))
            raise OffspanError(
                f"{self.source}: no column is named {excerpt(name)}. It has: {found}."
            )
        if self.header.count(fold_name(name)) > 1:
            raise OffspanError(f"{self.source}: several columns are named {name!r}. Keep one.")
        return self.header.index(fold_name(name))

    def with_columns(self, columns: Mapping[str, Sequence[str]]) -> "Table":
        """The table with further columns, each given as its cells under its name."""
        added = zip(self.rows, zip(*columns.values(), strict=True), strict=True)
        rows = [Row(row.line, row.cells + cells, row.problem) for row, cells in added]
        return replace(self, names=(*self.names, *columns), rows=rows)

    def checked(self) -> "Table":
        """The table, unless one of its rows could not be read."""
        for row in self.rows:
            if row.problem:
                raise RowError(self.source, row.line, row.problem)
        return self


def fold_name(name: str) -> str:
    """The form in which names are compared: without case or surrounding space."""
    return name.strip().casefold()


def name_beside(name: str, ours: Container[str], theirs: Container[str]) -> str:
    """An input column's name, with `input_` before it if one of the model's has it.

    Args:
        ours: The names of the model's columns, case-folded.
        theirs: The names of all the input's columns.
    """
    if name.casefold() not in ours:
        return name
    while (name := f"input_{name}") in theirs:
        pass
    return name
