"""Reading a user's files of labels. The training files decide the tasks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from offspan.corpora.annotations import AnnotationReader, Annotations
from offspan.corpora.annotations.label_cells import MAX_LABELS
from offspan.corpora.columns import CommentTable
from offspan.corpora.headers import read_comment_table
from offspan.corpora.labels import tidy_label
from offspan.corpora.own.files import FLAGS, OwnFiles
from offspan.corpora.own.reading_report import ReadingReport
from offspan.errors import OffspanError, excerpt, listing, path_listing, require
from offspan.schema import Comment, Task
from offspan.tables import RowError, open_table_file
from offspan.text.fingerprints import fingerprint


class LabelFiles:
    """Reads the files of labels in turn, and checks that a model can be trained on them."""

    def __init__(self, files: OwnFiles, reader: AnnotationReader, report: ReadingReport) -> None:
        self._layout = files.layout
        self._rules = files.rules
        self._reader = reader
        self._report = report
        self._is_first = True

    def read_training(
        self, paths: Sequence[Path]
    ) -> tuple[list[Comment], list[Comment], tuple[Task, ...]]:
        """The training files' comments with each text once, their corrections, and the tasks."""
        files, rows = self._read(paths)
        tasks = tuple(self._task(name, rows, files) for name in self._reader.task_names)
        comments, texts = self._report.distinct(rows), _corrected_texts(files)
        return comments, [c for c in comments if texts and fingerprint(c.text) in texts], tasks

    def read(self, paths: Sequence[Path], tasks: Sequence[Task]) -> list[Comment]:
        """The comments of further files, which may use only the labels of these tasks."""
        files, comments = self._read(paths)
        for file in files:
            for task in tasks:
                check_labels(file, task)
        return comments

    def _read(self, paths: Sequence[Path]) -> tuple[list[Annotations], list[Comment]]:
        files = self._reader.labels([self._open(path) for path in paths])
        comments = [comment for file in files for comment in self._report.usable(file, "labels")]
        return files, comments

    def _open(self, path: Path) -> CommentTable:
        table = read_comment_table(open_table_file(path), self._layout, strict=self._is_first)
        if self._is_first and table.table.has_header:
            # Other files may have the same columns in another order.
            self._layout = replace(self._layout, text=table.table.names[table.text_column()])
        self._is_first = False
        return table

    def _task(self, name: str, comments: Sequence[Comment], files: Sequence[Annotations]) -> Task:
        counts = Counter(comment.labels[name] for comment in comments if name in comment.labels)
        place = f"{path_listing(file.table.source for file in files)}: {name}"
        require(
            bool(counts), f"{place} has no row with both a text and a label. Check the columns."
        )
        if len(counts) == 1:
            (only,) = counts
            raise OffspanError(
                f"{place} has only the label {excerpt(only)}. {self._fix(name, only, files)}"
            )
        require(
            len(counts) <= MAX_LABELS,
            f"{place} has {len(counts):,} different labels, and the limit is {MAX_LABELS}. Choose "
            f"another column with {FLAGS}label_columns, merge labels with {FLAGS}label_map, or "
            f"divide numbers with {FLAGS}label_cutoff.",
        )
        task = self._reader.task(name, counts)
        require(
            len(task.clean) < len(counts),
            f"{place} has only clean labels. Leave one out of {FLAGS}clean_labels.",
        )
        return task

    def _fix(self, name: str, only: str, files: Sequence[Annotations]) -> str:
        """What to do about a task with one label."""
        cells = {cell for f in files for column in f.columns for cell in f.table.cells(column)}
        # Beside 1, a -1 may mean clean. Beside 0, it means that nobody has scored the row.
        if "-1" in map(tidy_label, cells) and not self._rules.is_clean(name, only):
            return (
                "Counted as missing: -1. If it means a clean comment, rename it with "
                f"{FLAGS}label_map '{{-1: 0}}'."
            )
        cutoff = "" if self._rules.cutoff is None else f"change {FLAGS}label_cutoff, "
        return f"Add rows with another, {cutoff}or leave the column out with {FLAGS}label_columns."


def _corrected_texts(files: Sequence[Annotations]) -> set[str]:
    """The texts to which a later file gives another label, and all those of a file of fixes."""
    if len(files) == 1:
        return set()
    texts: set[str] = set()
    earlier: dict[tuple[str, str], str] = {}
    for file in files:
        if earlier and _holds_corrections(file.table):
            texts.update(map(fingerprint, file.table.texts()))
        own = {(fingerprint(c.text), t): x for c in file.comments for t, x in c.labels.items()}
        texts.update(key[0] for key, label in own.items() if earlier.get(key, label) != label)
        earlier |= own
    return texts


def _holds_corrections(table: CommentTable) -> bool:
    name = Path(table.source).name.casefold()
    return name.startswith("corrections") or table.lists_mistakes()


def without_unused_labels(task: Task, comments: Sequence[Comment]) -> Task:
    """A task without the labels whose rows were all corrected."""
    used = {comment.labels.get(task.name) for comment in comments}
    labels = tuple(label for label in task.labels if label in used)
    clean = tuple(label for label in task.clean if label in used)
    return replace(task, labels=labels, clean=clean) if len(labels) > len(clean) else task


def check_labels(file: Annotations, task: Task) -> None:
    """Refuse a label that the task lacks."""
    for comment, line in zip(file.comments, file.lines, strict=True):
        label = comment.labels.get(task.name)
        if label and label not in task.labels and comment.text.strip():
            problem = (
                f"training has no {task.name} label {excerpt(label)}, only "
                f"{listing(task.labels)}. Rename it with {FLAGS}label_map '{{OLD: NEW}}', "
                "or drop it with '{OLD: null}'."
            )
            raise RowError(file.table.source, line, problem)
