"""Finding the label columns of one or more files, and giving each row's labels."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

from offspan.corpora.annotations.label_cells import ABUSIVE, CLEAN, LabelCells, read_label_cells
from offspan.corpora.annotations.label_schemes import Labels, LabelScheme, UnexpectedCellError
from offspan.corpora.annotations.span_columns import holds_spans, span_columns
from offspan.corpora.annotations.votes import Tally, majority_label
from offspan.corpora.column_names import task_name
from offspan.corpora.columns import CommentTable
from offspan.corpora.labels import LabelRules
from offspan.errors import OffspanError, excerpt, listing, require, warn
from offspan.schema import Task
from offspan.tables import RowError
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX


@dataclass(frozen=True)
class LabelColumn:
    """A column of one file: its place, its cells, and what they mean."""

    index: int
    cells: LabelCells
    scheme: LabelScheme


class LabelColumns:
    """Remembers the label columns of the first files, and finds the same ones in later files.

    Attributes:
        schemes: What each column means, under its name in the first file.
        given: Every label that was read, as it was before renaming.
        was_cut: Whether the cutoff has divided any column.
    """

    def __init__(self, rules: LabelRules, tasks: Sequence[Task], refuses_answers: bool) -> None:
        self.schemes = {task.name: LabelScheme(task.name, rules, task.labels) for task in tasks}
        self.given: set[str] = set()
        self.was_cut = False
        self._rules, self._refuses_answers = rules, refuses_answers

    @property
    def task_names(self) -> list[str]:
        """The columns' names, with the tasks of a split column in its place."""
        tasks = (list(scheme.split.values()) or [name] for name, scheme in self.schemes.items())
        return list(dict.fromkeys(task for each in tasks for task in each))

    def task(self, name: str, spellings: Counter[str], must_know_clean: bool = True) -> Task:
        """The task with these labels."""
        if name in self.schemes:
            return self._rules.task(name, spellings, must_know_clean)
        return Task(name, (CLEAN, ABUSIVE), (CLEAN,))

    def with_columns(self, tasks: Sequence[Task]) -> list[Task]:
        """These tasks, and the other columns as tasks, since the user's flags name those too."""
        others = [name for name in self.schemes if all(task.name != name for task in tasks)]
        return [*tasks, *(Task(name, tuple(self.schemes[name].counts)) for name in others)]

    def read(self, table: CommentTable, predicted: bool, task: str | None) -> list[LabelColumn]:
        """Find a table's label columns and read them.

        Args:
            task: Take only this task's column. If there is just one column, it gets this name.
        """
        is_named = bool(self.schemes or table.layout.labels)
        found = self._find_again(table, predicted) if self.schemes else self._find(table, task)
        self.schemes = self.schemes or {name: LabelScheme(name, self._rules) for name in found}
        if not (predicted or table.layout.labels):
            self._check_for_answers(table, found.values())
        columns = []
        for name, index in found.items():
            self._check(table, index, is_named)
            cells, given = read_label_cells(table, index, name, self._rules, predicted)
            self.given |= given
            self.was_cut |= cells.was_cut
            scheme = self.schemes.get(name) or LabelScheme(name, self._rules)
            columns.append(LabelColumn(index, cells, scheme))
        return columns

    def learn(self, columns: Sequence[LabelColumn], model_tasks: Collection[str]) -> None:
        """Let the columns of one of the first files decide the tasks."""
        for column in columns:
            if column.scheme.name in self.schemes:
                column.scheme.learn(column.cells, self.schemes, model_tasks)

    def labels(
        self, table: CommentTable, columns: Sequence[LabelColumn], tally: Tally, predicted: bool
    ) -> Iterator[Labels]:
        """Each row's label for each task that it has one for."""
        by_cell = [self._meanings(table, column, predicted) for column in columns]

        @cache  # A million rows then share a few dictionaries.
        def votes_in(cells: tuple[str, ...]) -> list[Labels]:
            by_column = (meanings[cell] for meanings, cell in zip(by_cell, cells, strict=True))
            return [
                {task: label for labels in annotator if labels for task, label in labels.items()}
                for annotator in zip_longest(*by_column)
            ]

        for cells in zip(*(table.cells(column.index) for column in columns), strict=True):
            votes = votes_in(cells)
            yield votes[0] if len(votes) == 1 else tally.decide(votes, majority_label)

    def _find(self, table: CommentTable, task: str | None) -> dict[str, int]:
        if task and not table.layout.labels and _has_task(table, task):
            return {task_name(task): table.index(task)}
        try:
            found = table.label_columns()
        except OffspanError as error:
            if table.layout.labels or not span_columns(table):
                raise
            raise OffspanError(f"{error} For its spans, use {self._span_flag}.") from error
        if not task or len(found) > 1:
            return found
        ((name, index),) = found.items()
        cells, _ = read_label_cells(table, index, task_name(task), self._rules, predicted=False)
        # If the column will be split, the task is one of its labels.
        is_list = cells.lists_several() or () in cells.labels.values()
        return {name if is_list else task_name(task): index}

    def _find_again(self, table: CommentTable, predicted: bool) -> dict[str, int]:
        """A later file may have a column for each task of a split column, as results do."""
        split = (task for scheme in self.schemes.values() for task in scheme.split.values())
        has_tasks = any(_has_task(table, t) or table.table.has(PREDICTED_PREFIX + t) for t in split)
        return table.columns_of(self.task_names if has_tasks else self.schemes, predicted)

    def _check(self, table: CommentTable, index: int, is_named: bool) -> None:
        name, flags = excerpt(table.table.names[index]), self._rules.flags
        require(
            not table.has_text() or index != table.text_column(),
            f"{table.source}: column {name} cannot hold both the text and the labels. "
            f"Check {flags}text_column and {flags}label_columns.",
        )
        # A list of numbers is offsets or a mask, unless the user calls it annotators' labels.
        require(
            bool(self._rules.annotators and is_named) or not holds_spans(table, index),
            f"{table.source}: column {name} holds spans, not labels. Use {self._span_flag}.",
        )

    def _check_for_answers(self, table: CommentTable, columns: Iterable[int]) -> None:
        if answers := [table.table.names[i] for i in columns if table.holds_answers(i)]:
            problem = (
                f"{table.source}: the labels in {listing(answers)} are a model's answers. Add a "
                "column of checked labels, named label or after its task. If you do mean the "
                f"answers, name them with {self._rules.flags}label_columns."
            )
            require(not self._refuses_answers, problem)
            warn(problem)

    @property
    def _span_flag(self) -> str:
        """Only training has a flag for a file of spans."""
        return "--span_column" if self._rules.flags == "--" else f"{self._rules.flags}span_file"

    def _meanings(
        self, table: CommentTable, column: LabelColumn, predicted: bool
    ) -> dict[str, list[Labels]]:
        try:
            return dict(column.scheme.meanings(column.cells, predicted))
        except UnexpectedCellError as error:
            line = table.table.rows[table.cells(column.index).index(error.cell)].line
            problem = (
                f"{column.scheme.name} is {excerpt(error.cell)} here, but the first file {error}. "
                f"Rename it with {self._rules.flags}label_map '{{OLD: NEW}}', or drop it with "
                "'{OLD: null}'."
            )
            raise RowError(table.source, line, problem) from error


def _has_task(table: CommentTable, task: str) -> bool:
    return table.table.has(task) or table.table.has(LABEL_PREFIX + task)
