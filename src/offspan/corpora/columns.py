"""Which columns of a user's table hold the text, the id and the labels."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from offspan.corpora.column_names import (
    LABEL_NAMES,
    NUMBER,
    SPAN_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    plain_name,
    text_columns,
    usual_columns,
    usual_id_column,
)
from offspan.corpora.labels import is_usually_clean, tidy_label
from offspan.corpora.span_cells import parse_list
from offspan.errors import OffspanError, listing, require
from offspan.tables import Table, fold_name
from offspan.tables.cells import StringList
from offspan.tables.nesting import KEY_COLUMN
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX, PREVIEW_ROWS

Column = int | str
"""A name, or a number from 1."""

_MOST_VALUES_OF_AN_UNNAMED_LABEL = 10
_PREFIX = re.compile(f"^({re.escape(LABEL_PREFIX)}|{PREDICTED_PREFIX})")


@dataclass(frozen=True)
class Layout:
    """What the user has said about a file's columns. `None` leaves it to the usual names.

    Attributes:
        flags: How the flags that set these start, for messages.
    """

    text: Column | None = None
    labels: tuple[Column, ...] | None = None
    id: Column | None = None
    spans: Column | None = None
    header: bool | None = None
    flags: str = "--"


@dataclass(frozen=True)
class CommentTable:
    """A table with a column of comments, and the layout that holds for it.

    Attributes:
        holds_corrections: Its rows are a moderator's decisions, in the order in which they came.
    """

    table: Table
    layout: Layout
    holds_corrections: bool = False

    @property
    def source(self) -> str:
        return self.table.source

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.table.rows]

    def texts(self) -> list[str]:
        """Each row's comment. A list of tokens is joined by spaces."""
        column = self.text_column()
        return [comment_text(cell, self.table.header[column]) for cell in self.cells(column)]

    def holds_answers(self, column: int) -> bool:
        """Whether this column is a model's labels, as `label` and `explain` write them."""
        header = self.table.header
        if header[column].startswith(LABEL_PREFIX):
            # A result has scores, and a user's own JSON does not.
            return any(name.partition(".")[0] == "scores" for name in header)
        return header[column].startswith(PREDICTED_PREFIX)

    def has_training_labels(self, column: int) -> bool:
        """Whether offspan wrote this column, so that any renaming has been done already."""
        header = self.table.header
        if self.holds_answers(column):
            return True
        if header[column].startswith(LABEL_PREFIX):
            return self.holds_corrections
        return self.lists_mistakes() and PREDICTED_PREFIX + header[column] in header

    def lists_mistakes(self) -> bool:
        """Whether this is a run's `mistakes.csv`, under any name."""
        header = self.table.header
        return "confidence" in header and any(PREDICTED_PREFIX + name in header for name in header)

    def labelled_tasks(self) -> list[str]:
        """The keys of the object under `labels`, if the rows have one."""
        header = self.table.header
        return [name.removeprefix(LABEL_PREFIX) for name in header if name.startswith(LABEL_PREFIX)]

    def ids(self) -> list[str]:
        """Each row's id, or else its number from 0."""
        column = self.id_column()
        given = [""] * len(self.table.rows) if column is None else self.cells(column)
        return [cell or str(number) for number, cell in enumerate(given)]

    def has_text(self) -> bool:
        """Whether there is a column of comments. A file of answers need not have one."""
        return self.layout.text is not None or bool(self._text_columns())

    def text_column(self) -> int:
        if self.layout.text is not None:
            return self.index(self.layout.text)
        if len(self.table.names) == 1 and self.layout.header is not None:
            return 0
        if (column := self._only(self._text_columns(), "text_column")) is None:
            filled = [name for i, name in enumerate(self.table.names) if self._holds_text(i)]
            raise no_text_column(self.source, filled, self.layout)
        return column

    def id_column(self) -> int | None:
        if self.layout.id is not None:
            return self.index(self.layout.id)
        texts = self._text_columns() if self.layout.text is None else [self.text_column()]
        return usual_id_column(self.table.header, next(iter(texts), None))

    def label_columns(self) -> dict[str, int]:
        """Each task's column."""
        if self.layout.labels:
            columns = [self.index(column) for column in self.layout.labels]
        else:
            columns = self._likely_label_columns()
        tasks = {self._task_name(column, alone=len(columns) == 1): column for column in columns}
        require(
            len(tasks) == len(columns),
            f"{self.source}: two label columns have the same name. Rename one, or name it once.",
        )
        return tasks

    def columns_of(self, tasks: Collection[str], predicted: bool = False) -> dict[str, int]:
        """The columns of tasks that another file has set. This file need not have them all.

        Args:
            predicted: Take a model's answers where the table has those and labels too.
        """
        if not self.table.has_header:
            return dict(zip(tasks, self.label_columns().values(), strict=False))
        answers = self._prefixed_columns()
        others = [column for column in range(len(self.table.names)) if column not in answers]
        for columns in (answers or others,) if predicted else (others, answers):
            named = {self._task_name(column, alone=False): column for column in columns}
            if found := {task: named[task] for task in tasks if task in named}:
                return found
        candidates = answers if predicted and answers else self._likely_label_columns()
        require(
            len(tasks) == len(candidates) == 1,
            f"{self.source} has no column for {listing(tasks)}. It has: "
            f"{listing(self.table.names)}. Give its label columns the same names.",
        )
        return dict(zip(tasks, candidates, strict=True))

    def index(self, column: Column) -> int:
        """The index in `Row.cells` of a column that the user has named or numbered."""
        if isinstance(column, str) and self.table.has(LABEL_PREFIX + column):
            column = column if self.table.has(column) else LABEL_PREFIX + column
        if isinstance(column, str):
            return self.table.column(column)
        width = len(self.table.names)
        require(
            1 <= column <= width,
            f"{self.source} has no column {column}. Its columns are numbered from 1 to {width}.",
        )
        return column - 1

    def usual(self, names: Sequence[str], flag: str) -> int | None:
        """The one column with one of these names, if there is any."""
        return self._only(usual_columns(self.table.header, names), flag)

    def _text_columns(self) -> list[int]:
        header = self.table.header
        if len(found := text_columns(header)) > 1:
            return found
        names = [name if self._holds_text(column) else "" for column, name in enumerate(header)]
        return text_columns(names)

    def _holds_text(self, column: int) -> bool:
        """A column of numbers does not, such as a count named `comments`."""
        name = plain_name(self.table.header[column])
        cells = [row.cells[column] for row in self.table.rows[:PREVIEW_ROWS] if not row.problem]
        if name in TOKEN_NAMES:
            return any(comment_text(cell, name) != cell for cell in cells)
        filled = list(filter(str.strip, cells))
        return name == TEXT_NAMES[0] or not filled or not all(map(NUMBER.fullmatch, filled))

    def _only(self, found: Sequence[int], flag: str) -> int | None:
        require(
            len(found) <= 1,
            f"{self.source}: {listing(self.table.names[i] for i in found)} could each be meant. "
            f"Choose with {self.layout.flags}{flag}.",
        )
        return next(iter(found), None)

    def _prefixed_columns(self) -> list[int]:
        return [column for column, name in enumerate(self.table.header) if _PREFIX.match(name)]

    def _likely_label_columns(self) -> list[int]:
        if (usual := self.usual(LABEL_NAMES, "label_columns")) is not None:
            return [usual]
        header = self.table.header
        if prefixed := self._prefixed_columns():
            # A file of ours has a model's answers beside the labels that it was given.
            tasks = {self._task_name(column, alone=False) for column in prefixed}
            return [
                column for column, name in enumerate(header) if plain_name(name) in tasks
            ] or prefixed
        taken = {self.id_column(), *usual_columns(header, SPAN_NAMES)}
        if self.has_text():
            taken.add(self.text_column())
        rest = [
            column
            for column, name in enumerate(header)
            if column not in taken
            and plain_name(name) not in ("", "unnamed_0", "index", "index_level_0", KEY_COLUMN)
            and any(row.cells[column].strip() for row in self.table.rows)
        ]
        if len(rest) == 1 or (rest and all(map(self._has_a_clean_label, rest))):
            return rest
        names = listing(self.table.names[column] for column in rest)
        raise OffspanError(
            f"{self.source}: it is not clear which of these columns hold labels: {names}. "
            f"Name or number them, as in {self.layout.flags}label_columns '[A, B]'."
            if rest
            else f"{self.source} has no column of labels. Add one named label."
        )

    def _has_a_clean_label(self, column: int) -> bool:
        values = {fold_name(tidy_label(cell)) for cell in set(self.cells(column))}
        return len(values) <= _MOST_VALUES_OF_AN_UNNAMED_LABEL and any(
            map(is_usually_clean, values)
        )

    def _task_name(self, column: int, alone: bool) -> str:
        name = plain_name(_PREFIX.sub("", self.table.header[column]))
        if name and not name.isdigit():
            return name
        return "label" if alone else f"column_{column + 1}"


def comment_text(cell: str, column: str = "") -> str:
    """The comment in a cell. A list of tokens is joined by spaces.

    In a CSV file a comment may look like a list, so there the column must be named for tokens.
    """
    if isinstance(cell, StringList):
        return " ".join(cell.items())
    tokens = parse_list(cell) if column in TOKEN_NAMES else None
    return cell if tokens is None else " ".join(map(str, tokens))


def no_text_column(
    source: str, names: Sequence[str], layout: Layout, named: bool = False
) -> OffspanError:
    """The error for a table in which the comments were not found.

    Args:
        names: The columns that could be meant.
        named: Whether the format names its columns itself, as JSON does.
    """
    wanted = "the comments" if layout.text is None else repr(layout.text)
    among = f" among {listing(map(repr, names))}" if names else ""
    may_lack_a_header = not named and layout.header is not False
    return OffspanError(
        f"{source}: found no column for {wanted}{among}. "
        f"Pass {layout.flags}text_column with its name or number"
        + (f", and {layout.flags}header false if it has none." if may_lack_a_header else ".")
    )
