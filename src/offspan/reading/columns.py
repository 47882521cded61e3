"""Which columns of a user's table hold the text, the id and the labels."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import regex

from offspan.errors import OffspanError, listing, require
from offspan.reading.labels import is_usually_clean, tidy_label
from offspan.reading.span_cells import parse_list
from offspan.tables import RowError, Table, fold_name
from offspan.tables.cells import StringList
from offspan.tables.nested_json import KEY_COLUMN
from offspan.tables.records import LABEL_PREFIX, is_in_an_error
from offspan.tables.table import PREDICTED_PREFIX, PREVIEW_ROWS

# In each list the first name wins over the others, and two of the others are ambiguous.
TEXT_NAMES = (
    *("text", "comment", "comments", "comment_text", "tweet", "tweets", "tweet_text", "sentence"),
    *("content", "body", "message", "post", "review", "text_original", "free_text"),
    "textoriginal",
)
TOKEN_NAMES = ("tokens", "post_tokens")
ID_NAMES = ("id", "comment_id", "tweet_id", "text_id", "post_id", "message_id", "uid", KEY_COLUMN)
LABEL_NAMES = ("label", "labels", "class", "category", "target", "tag", "verdict", "label_id")
SPAN_NAMES = ("spans", "span", "index_spans", "toxic_spans", "offsets", "entities")
OTHER_NAMES = (*ID_NAMES, *LABEL_NAMES, *SPAN_NAMES)

NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*[KkMm]?\s*")

Column = int | str
"""A name, or a number from 1."""

_MOST_VALUES_OF_AN_UNNAMED_LABEL = 10
_PREFIX = re.compile(f"^({re.escape(LABEL_PREFIX)}|{PREDICTED_PREFIX})")


@dataclass(frozen=True)
class Layout:
    """What the user has said about a file's columns. `None` leaves it to the usual names.

    Attributes:
        flags: How the flags that set these start, for messages.
        tasks: Label columns, each with the task that it teaches. Those of one task are votes.
    """

    text: Column | None = None
    labels: tuple[Column, ...] | None = None
    id: Column | None = None
    spans: Column | tuple[Column, ...] | None = None
    header: bool | None = None
    flags: str = "--"
    tasks: tuple[tuple[Column, str], ...] = ()

    @property
    def span_columns(self) -> tuple[Column, ...]:
        """The columns of spans that the user has named."""
        if isinstance(self.spans, tuple):
            return self.spans
        return () if self.spans is None else (self.spans,)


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

    @property
    def header(self) -> tuple[str, ...]:
        return self.table.header

    @property
    def is_result(self) -> bool:
        """Whether the rows are offspan's JSON results, which have scores, unlike a user's JSON."""
        return any(name.partition(".")[0] == "scores" for name in self.header)

    def error(self, row: int, problem: str) -> RowError:
        """The error for a problem in the row at this place."""
        return RowError(self.source, self.table.rows[row].line, problem)

    def with_layout(self, **changes: Any) -> "CommentTable":
        return replace(self, layout=replace(self.layout, **changes))

    def with_table(self, **changes: Any) -> "CommentTable":
        return replace(self, table=replace(self.table, **changes))

    def without_names(self, names: Collection[str]) -> "CommentTable":
        """The table in which these columns have no name, so that none is taken for labels."""
        given = self.table.names
        return self.with_table(names=tuple("" if fold_name(x) in names else x for x in given))

    def other_columns(self) -> set[int]:
        """The columns that have a name, and hold neither the text nor the id."""
        named = {column for column, name in enumerate(self.header) if name}
        return named - {self.text_column(), self.id_column()}

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.table.rows]

    def texts(self) -> list[str]:
        """Each row's comment. A list of tokens is joined by spaces."""
        column = self.text_column()
        return [comment_text(cell, self.header[column]) for cell in self.cells(column)]

    def holds_answers(self, column: int) -> bool:
        """Whether this column is a model's labels, as `label` and `explain` write them."""
        name = self.header[column]
        return (
            self.is_result if name.startswith(LABEL_PREFIX) else name.startswith(PREDICTED_PREFIX)
        )

    def has_training_labels(self, column: int) -> bool:
        """Whether offspan wrote this column, so that any renaming has been done already."""
        name = self.header[column]
        is_decision = self.holds_corrections and name.startswith(LABEL_PREFIX)
        # A run's `mistakes.csv`, under any name.
        is_mistake = "confidence" in self.header and PREDICTED_PREFIX + name in self.header
        return self.holds_answers(column) or is_decision or is_mistake

    def prefixed_columns(self) -> list[int]:
        """The columns that are named as a result's labels are."""
        return [column for column, name in enumerate(self.header) if _PREFIX.match(name)]

    def labelled_tasks(self) -> list[str]:
        """The keys of the object under `labels`, if the rows have one."""
        return [x.removeprefix(LABEL_PREFIX) for x in self.header if x.startswith(LABEL_PREFIX)]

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
        return _usual_id_column(self.header, next(iter(texts), None))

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
        answers = self.prefixed_columns()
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
        if isinstance(column, str):
            is_task = self.table.has(LABEL_PREFIX + column) and not self.table.has(column)
            return self.table.column(LABEL_PREFIX + column if is_task else column)
        width = len(self.table.names)
        require(
            1 <= column <= width,
            f"{self.source} has no column {column}. Its columns are numbered from 1 to {width}.",
        )
        return column - 1

    def _text_columns(self) -> list[int]:
        if len(found := text_columns(self.header)) > 1:
            return found
        return text_columns([x if self._holds_text(i) else "" for i, x in enumerate(self.header)])

    def _holds_text(self, column: int) -> bool:
        """A column of numbers does not, such as a count named `comments`."""
        name = plain_name(self.header[column])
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

    def _likely_label_columns(self) -> list[int]:
        header = self.header
        if (usual := self._only(usual_columns(header, LABEL_NAMES), "label_columns")) is not None:
            return [usual]
        if prefixed := self.prefixed_columns():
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
        name = plain_name(_PREFIX.sub("", self.header[column]))
        if name and not name.isdigit():
            return name
        return "label" if alone else f"column_{column + 1}"


def texts_of(table: CommentTable) -> list[str]:
    """The comments, which are empty in a table that has only answers."""
    return table.texts() if table.has_text() else [""] * len(table.table.rows)


def text_columns(header: Sequence[str]) -> list[int]:
    """The columns that are named as comments are. Failing that, nested ones; and then tokens."""
    keys = ["" if " " in x or is_in_an_error(x) else x.rpartition(".")[2] for x in header]
    return (
        usual_columns(header, TEXT_NAMES)
        or usual_columns(keys, TEXT_NAMES)
        or usual_columns(keys, TOKEN_NAMES)
    )


def _usual_id_column(header: Sequence[str], text: int | None) -> int | None:
    """The id in the object that holds the text, or else in the nearest object around that."""
    parents = [] if text is None else header[text].split(".")[:-1]
    for depth in range(len(parents), -1, -1):
        prefix = "".join(f"{parent}." for parent in parents[:depth])
        keys = [name.removeprefix(prefix) if name.startswith(prefix) else "" for name in header]
        # With several, as in `post_id, comment_id`, the list's order picks the comment's own.
        ranked = [(ID_NAMES.index(plain_name(keys[i])), i) for i in usual_columns(keys, ID_NAMES)]
        if ranked:
            return min(ranked)[1]
    return None


def usual_columns(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns with the first of these names, or else with any of them."""
    plain = list(map(plain_name, header))
    wanted = names[:1] if names[0] in plain else names
    return [column for column, name in enumerate(plain) if name in wanted]


def task_name(label: str) -> str:
    """The name of the task that asks whether a label applies."""
    return plain_name(label) or label


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`comment_text` for `Comment text`. It is safe in a metric's key and a file's name too."""
    return regex.sub(r"\W+", "_", fold_name(name)).strip("_")


def comment_text(cell: str, column: str = "") -> str:
    """The comment in a cell. A list of tokens is joined by spaces.

    In a CSV file a comment may look like a list, so there the column must be named for tokens.
    """
    if isinstance(cell, StringList):
        return " ".join(cell.items())
    tokens = parse_list(cell) if column in TOKEN_NAMES else None
    return cell if tokens is None else " ".join(map(str, tokens))


def no_text_column(
    source: str, names: Iterable[str], layout: Layout, named: bool = False
) -> OffspanError:
    """The error for a table in which the comments were not found.

    Args:
        names: The columns that could be meant.
        named: Whether the format names its columns itself, as JSON does.
    """
    wanted = "the comments" if layout.text is None else repr(layout.text)
    choices = listing(map(repr, dict.fromkeys(names)))
    among = f" among {choices}" if choices else ""
    may_lack_a_header = not named and layout.header is not False
    return OffspanError(
        f"{source}: found no column for {wanted}{among}. "
        f"Pass {layout.flags}text_column with its name or number"
        + (f", and {layout.flags}header false if it has none." if may_lack_a_header else ".")
    )
