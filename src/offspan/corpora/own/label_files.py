"""Reading a user's files of labels. The training files decide the tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from offspan.corpora.columns import CommentTable
from offspan.corpora.headers import read_comment_table
from offspan.corpora.labels import tidy_label
from offspan.corpora.own.files import FLAGS, OwnFiles
from offspan.corpora.own.report import Report
from offspan.corpora.span_files import holds_spans
from offspan.errors import OffspanError, excerpt, listing, require
from offspan.schema import Comment, Task
from offspan.tables import RowError, fold_name, open_table_file

MAX_LABELS = 100


@dataclass(frozen=True)
class _LabelFile:
    table: CommentTable
    columns: Mapping[str, int]


class LabelReader:
    """Reads label files in turn, each in the light of the first."""

    def __init__(self, files: OwnFiles, report: Report, tasks: Sequence[Task] = ()) -> None:
        self.tasks = tuple(tasks)
        self._layout = files.layout
        self._rules = files.rules
        self._report = report
        self._names = [task.name for task in tasks]
        self._is_first = True
        self._cells_seen: set[str] = set()

    def read_training(self, paths: Sequence[Path]) -> list[Comment]:
        """The comments of the files that set `tasks`."""
        files = [self._open(path) for path in paths]
        self.tasks = tuple(self._task(name, files) for name in self._names)
        return [comment for file in files for comment in self._comments(file)]

    def keep_labels_of(self, comments: Sequence[Comment]) -> None:
        """Forget any label whose rows were all corrected."""

        def narrowed(task: Task) -> Task:
            left = {comment.labels.get(task.name) for comment in comments}
            labels, clean = (tuple(filter(left.__contains__, x)) for x in (task.labels, task.clean))
            return replace(task, labels=labels, clean=clean) if len(labels) > len(clean) else task

        self.tasks = tuple(map(narrowed, self.tasks))

    def read(self, paths: Sequence[Path]) -> list[Comment]:
        """The comments of further files, which may use only the labels of `tasks`."""
        return [comment for path in paths for comment in self._comments(self._open(path))]

    def finish(self) -> None:
        """Check the label settings against all that was read."""
        if problem := self._rules.unused_renames(self.tasks, self._cells_seen):
            raise OffspanError(problem)
        self._rules.check_names(self.tasks)

    def _open(self, path: Path) -> _LabelFile:
        table = read_comment_table(open_table_file(path), self._layout, strict=self._is_first)
        columns = table.columns_of(self._names) if self._names else table.label_columns()
        if self._is_first and table.table.has_header:
            # Other files may have the same columns in another order.
            self._layout = replace(self._layout, text=table.table.names[table.text_column()])
        self._names, self._is_first = self._names or list(columns), False
        for column in columns.values():
            name = excerpt(table.table.names[column])
            require(
                column != table.text_column(),
                f"{table.source}: column {name} cannot hold both the text and the labels. "
                f"Check {FLAGS}text_column and {FLAGS}label_columns.",
            )
            require(
                not holds_spans(table, column),
                f"{table.source}: column {name} holds spans. Pass the file as {FLAGS}span_file.",
            )
        return _LabelFile(table, columns)

    def _task(self, name: str, files: Sequence[_LabelFile]) -> Task:
        spellings: Counter[str] = Counter()
        missing: set[str] = set()
        for file in (file for file in files if name in file.columns):
            table, column = file.table, file.columns[name]
            pairs = zip(table.cells(column), table.texts(), strict=True)
            cells = Counter(cell for cell, text in pairs if text.strip())
            for cell, label in self._rules.read(
                name, cells, table.has_training_labels(column)
            ).items():
                if label is not None:
                    spellings[label] += cells[cell]
                elif cell.strip():
                    missing.add(tidy_label(cell))
        count = len(set(map(fold_name, spellings)))
        place = f"{listing(file.table.source for file in files)}: {name}"
        require(count > 0, f"{place} has no row with both a text and a label. Check the columns.")
        fix = (
            f"Counted as missing: {listing(sorted(missing))}. To keep one as a label, rename it, "
            f"as in {FLAGS}label_map '{{-1: 0}}'."
            if missing
            else f"Add rows with another, or leave the column out with {FLAGS}label_columns."
        )
        require(count > 1, f"{place} has only the label {excerpt(next(iter(spellings)))}. {fix}")
        require(
            count <= MAX_LABELS,
            f"{place} has {count:,} different labels, and the limit is {MAX_LABELS}. Choose "
            f"another column with {FLAGS}label_columns, or merge labels with {FLAGS}label_map.",
        )
        task = self._rules.task(name, spellings)
        require(
            len(task.clean) < count,
            f"{place} has only clean labels. Leave one out of {FLAGS}clean_labels.",
        )
        return task

    def _comments(self, file: _LabelFile) -> list[Comment]:
        table, tasks = file.table, [task for task in self.tasks if task.name in file.columns]
        texts = table.texts()
        by_task = [self._labels(table, texts, file.columns[task.name], task) for task in tasks]

        @cache  # a million rows then share a few dictionaries
        def known(labels: tuple[str | None, ...]) -> dict[str, str]:
            return {task.name: label for task, label in zip(tasks, labels, strict=True) if label}

        comments, no_text, no_label = [], [], []
        rows = zip(table.table.rows, table.ids(), texts, zip(*by_task, strict=True), strict=True)
        for row, identifier, text, labels in rows:
            if not text.strip():
                no_text.append(row.line)
            elif not known(labels):
                no_label.append(row.line)
            else:
                comments.append(Comment(identifier, text, known(labels)))
        self._report.file(table, "labels", file.columns.values())
        self._report.left_out(no_text, "no text")
        self._report.left_out(no_label, "no label")
        if not comments:
            raise OffspanError(
                f"{table.source} has no row with both a text and a label. Check the columns."
            )
        return comments

    def _labels(
        self, table: CommentTable, texts: Sequence[str], column: int, task: Task
    ) -> list[str | None]:
        cells = table.cells(column)
        self._cells_seen.update(cells)
        ours = {fold_name(label): label for label in task.labels}
        read = self._rules.read(task.name, cells, table.has_training_labels(column))
        labels = {cell: label and ours.get(fold_name(label)) for cell, label in read.items()}
        for row, cell, text in zip(table.table.rows, cells, texts, strict=True):
            if read[cell] and not labels[cell] and text.strip():
                problem = (
                    f"training has no {task.name} label {excerpt(cell)}, only "
                    f"{listing(task.labels)}. Rename it with {FLAGS}label_map '{{OLD: NEW}}', "
                    "or drop it with '{OLD: null}'."
                )
                raise RowError(table.source, row.line, problem)
        return [labels[cell] for cell in cells]
