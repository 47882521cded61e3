"""From the label columns of one or more files to tasks and each row's labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from offspan.corpora.annotations.label_cells import (
    ABUSIVE,
    CLEAN,
    MAX_LABELS,
    LabelCells,
    lookalike_labels,
    read_label_cells,
)
from offspan.corpora.annotations.span_columns import holds_spans
from offspan.corpora.annotations.votes import Tally, majority_label
from offspan.corpora.columns import CommentTable, task_name
from offspan.corpora.labels import LabelRules, label_key
from offspan.errors import excerpt, listing, require
from offspan.schema import Task
from offspan.tables import RowError, fold_name
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX

Labels = Mapping[str, str]


@dataclass(frozen=True)
class LabelColumn:
    """A column that has been read, under the name that the first file gave it."""

    name: str
    index: int
    cells: LabelCells


class LabelColumns:
    """Remembers the columns and labels of the first files, so that later files match them.

    A column is one task. If its cells have several labels, it is split into a task for each.

    Attributes:
        names: The columns' names, as the first file has them.
        given: Every label that was read, as it was before renaming.
        was_cut: Whether the cutoff has divided any column.
    """

    def __init__(self, rules: LabelRules, tasks: Sequence[Task] = ()) -> None:
        self.names = [task.name for task in tasks]
        self.given: set[str] = set()
        self.was_cut = False
        self._rules = rules
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)
        self._spellings |= {t.name: {label_key(x): x for x in t.labels} for t in tasks}
        # For each column that is split, the task of each label's key.
        self._split: dict[str, dict[str, str]] = {}

    @property
    def task_names(self) -> list[str]:
        """The columns' names, with the tasks of a split column in its place."""
        tasks = (self._split[n].values() if n in self._split else [n] for n in self.names)
        return list(dict.fromkeys(task for each in tasks for task in each))

    def task(self, name: str, spellings: Counter[str], must_know_clean: bool = True) -> Task:
        """The task with these labels."""
        if name in self.names and name not in self._split:
            return self._rules.task(name, spellings, must_know_clean)
        return Task(name, (CLEAN, ABUSIVE), (CLEAN,))

    def with_columns(self, tasks: Sequence[Task]) -> list[Task]:
        """These tasks, and the other columns as tasks, since the user's flags name those too."""
        others = [name for name in self.names if all(task.name != name for task in tasks)]
        return [*tasks, *(Task(name, tuple(self._counts[name])) for name in others)]

    def read(self, table: CommentTable, predicted: bool, task: str | None) -> list[LabelColumn]:
        """Find a table's label columns and read them.

        Args:
            task: Take only this task's column. If there is just one column, it gets this name.
        """
        is_named = bool(self.names or table.layout.labels)
        found = self._find(table, predicted) if self.names else self._find_first(table, task)
        self.names = self.names or list(found)
        columns = []
        for name, index in found.items():
            _check_column(table, index, self._rules, is_named)
            cells, given = read_label_cells(table, index, name, self._rules, predicted)
            self.given |= given
            self.was_cut |= cells.was_cut
            columns.append(LabelColumn(name, index, cells))
        return columns

    def learn(self, column: LabelColumn, model_tasks: Collection[str] = ()) -> None:
        """Let a column of the first files decide the tasks.

        Args:
            model_tasks: The tasks of the predictions. A column whose labels name them is split.
        """
        name, cells, rules = column.name, column.cells, self._rules
        if name not in self.names:
            return
        (counts := self._counts[name]).update(cells.spellings())
        keys = sorted({label_key(label) for label in counts if not rules.is_clean(name, label)})
        tasks = {key: self._task_name(name, key) for key in keys}
        has_no_clean_label = rules.named_clean(name) is None and len(keys) == len(
            set(map(label_key, counts))
        )
        if tasks and (
            name in self._split
            or cells.lists_several()
            or (has_no_clean_label and not cells.are_votes and () in cells.labels.values())
            or (len(model_tasks) > 1 and set(tasks.values()) <= set(model_tasks) - {name})
        ):
            require(
                len(tasks) <= MAX_LABELS,
                f"The cells of {name} list {len(tasks):,} different labels, and the limit is "
                f"{MAX_LABELS}. Choose another column with {rules.flags}label_columns, or merge "
                f"labels with {rules.flags}label_map.",
            )
            self._split[name] = tasks

    def labels(
        self, table: CommentTable, columns: Sequence[LabelColumn], tally: Tally, predicted: bool
    ) -> Iterator[Labels]:
        """Each row's label for each task that it has one for."""
        by_cell = [self._meanings(table, column, predicted) for column in columns]

        @cache  # A million rows then share a few dictionaries.
        def joined(cells: tuple[str, ...]) -> list[Labels]:
            votes = [meanings[cell] for meanings, cell in zip(by_cell, cells, strict=True)]
            return [
                {
                    task: label
                    for each in votes
                    for vote in each[n : n + 1]
                    for task, label in vote.items()
                }
                for n in range(max(map(len, votes)))
            ]

        for cells in zip(*(table.cells(column.index) for column in columns), strict=True):
            votes = joined(cells)
            yield votes[0] if len(votes) == 1 else tally.decide(votes, majority_label)

    def notices(self, column: LabelColumn) -> Iterator[str]:
        """What the user should know about how a column was read."""
        name, flags, counts = column.name, self._rules.flags, column.cells.spellings()
        spelt = self._spelt(name, counts)
        if name in self._split:
            clean = "An empty cell" if self._is_empty_clean(column) else "An empty list"
            yield (
                f"a comment may have several labels of {name}, so each is a task: "
                f"{listing(self._split[name].values())}. {clean} is clean."
            )
        if merged := [x for x in counts if fold_name(x) != fold_name(spelt[x])]:
            pairs = (f"{excerpt(label)} as {excerpt(spelt[label])}" for label in merged)
            yield f"spellings that are read as the same label: {listing(pairs)}."
        if fraction := column.cells.fraction:
            yield (
                f"each fraction of {name}, such as {excerpt(fraction)}, is a class of its "
                f"own. To divide them into clean and abusive, pass {flags}label_cutoff."
            )
        totals: Counter[str] = Counter()
        for label, count in counts.items():
            totals[spelt[label]] += count
        for rare, usual in lookalike_labels(totals):
            yield (
                f"{excerpt(rare)} and {excerpt(usual)} are different labels of {name}. "
                f"If they mean the same, join them with {flags}label_map '{{OLD: NEW}}'."
            )

    def _find_first(self, table: CommentTable, task: str | None) -> dict[str, int]:
        if task and not table.layout.labels and _has_task(table, task):
            return {task_name(task): table.index(task)}
        found = table.label_columns()
        if not task or len(found) > 1:
            return found
        ((name, index),) = found.items()
        cells, _ = read_label_cells(table, index, task_name(task), self._rules, predicted=False)
        # If the column will be split, the task is one of its labels.
        is_list = cells.lists_several() or () in cells.labels.values()
        return {name if is_list else task_name(task): index}

    def _find(self, table: CommentTable, predicted: bool) -> dict[str, int]:
        """A later file may have a column for each task of a split column, as results do."""
        split = (task for tasks in self._split.values() for task in tasks.values())
        has_tasks = any(_has_task(table, t) or table.table.has(PREDICTED_PREFIX + t) for t in split)
        return table.columns_of(self.task_names if has_tasks else self.names, predicted)

    def _meanings(
        self, table: CommentTable, column: LabelColumn, predicted: bool
    ) -> dict[str, list[Labels]]:
        """For each different cell, what each of its annotators says. Most cells have one."""
        name, cells = column.name, column.cells
        spelt, tasks = self._spelt(name, cells.spellings()), self._split.get(name)
        is_empty_clean = tasks is not None and self._is_empty_clean(column)
        meanings: dict[str, list[Labels]] = {}
        for cell, labels in cells.labels.items():
            keys = set(map(label_key, labels or ()))
            if labels is None and (cell.strip() or not is_empty_clean):
                meanings[cell] = [{}]
            elif tasks is not None:
                new = [x for x in keys - tasks.keys() if not self._rules.is_clean(name, x)]
                if new and not predicted:
                    raise self._refusal(
                        table, column, cell, f"has only the labels {listing(tasks)}"
                    )
                meanings[cell] = [
                    dict.fromkeys(tasks.values(), CLEAN)
                    | {tasks[key]: ABUSIVE for key in keys & tasks.keys()}
                ]
            elif len(keys) > 1 and not cells.are_votes:
                raise self._refusal(table, column, cell, "has one label for each comment")
            else:
                votes = (labels or ())[: None if cells.are_votes else 1]
                meanings[cell] = [{name: spelt[label]} for label in votes] or [{}]
        return meanings

    def _spelt(self, name: str, counts: Counter[str]) -> dict[str, str]:
        """Each label's usual spelling, which is the commonest one in the first files."""
        known = self._spellings[name]
        for label, _ in (*self._counts[name].most_common(), *counts.most_common()):
            known.setdefault(label_key(label), label)
        return {label: known[label_key(label)] for label in counts}

    def _is_empty_clean(self, column: LabelColumn) -> bool:
        """Whether a split column has no other way to say clean, as in doccano's CSV files."""
        labels = [*self._counts[column.name], *column.cells.spellings()]
        return () not in column.cells.labels.values() and not any(
            self._rules.is_clean(column.name, label) for label in labels
        )

    def _task_name(self, column: str, key: str) -> str:
        name = task_name(key)
        return f"{column}_{name}" if name.isdigit() or name in self.names else name

    def _refusal(self, table: CommentTable, column: LabelColumn, cell: str, rule: str) -> RowError:
        line = table.table.rows[table.cells(column.index).index(cell)].line
        flags = self._rules.flags
        return RowError(
            table.source,
            line,
            f"{column.name} is {excerpt(cell)} here, but the first file {rule}. Rename it with "
            f"{flags}label_map '{{OLD: NEW}}', or drop it with '{{OLD: null}}'.",
        )


def _has_task(table: CommentTable, task: str) -> bool:
    return table.table.has(task) or table.table.has(LABEL_PREFIX + task)


def _check_column(table: CommentTable, index: int, rules: LabelRules, is_named: bool) -> None:
    name, flags = excerpt(table.table.names[index]), rules.flags
    require(
        not table.has_text() or index != table.text_column(),
        f"{table.source}: column {name} cannot hold both the text and the labels. "
        f"Check {flags}text_column and {flags}label_columns.",
    )
    # A list of numbers is offsets or a mask, unless the user calls it annotators' labels.
    flag = "--span_column" if flags == "--" else f"{flags}span_file"
    require(
        bool(rules.annotators and is_named) or not holds_spans(table, index),
        f"{table.source}: column {name} holds spans, not labels. Read it with {flag}.",
    )
