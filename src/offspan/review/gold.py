"""Reading the comments to audit or tune on, with their labels if they have any."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from offspan.corpora import comma
from offspan.corpora.annotations import AnnotationReader
from offspan.corpora.column_names import LABEL_NAMES, task_name, usual_columns
from offspan.corpora.columns import CommentTable, Layout
from offspan.corpora.headers import find_comments, read_comment_table
from offspan.corpora.input_records import checked_row
from offspan.corpora.inputs import read_input
from offspan.corpora.labels import LabelRules, is_usually_clean, label_key
from offspan.corpora.own.reading_report import ReadingReport
from offspan.corpora.scored.labels import is_comma
from offspan.corpora.scored.sources import Source, open_source
from offspan.errors import OffspanError, as_path, listing, require, warn
from offspan.schema import Comment, InputRow, Task


@dataclass(frozen=True)
class Gold:
    """The comments, and lines that say how they were read.

    Attributes:
        abusive: By the model's task, then by each comment's place. `None` if there are no labels.
    """

    source: str
    comments: Sequence[Comment]
    abusive: Mapping[str, Mapping[int, bool]] | None
    notes: Sequence[str]


def read_gold(
    source: Source, tasks: Sequence[Task], layout: Layout, rules: LabelRules, needs_labels: bool
) -> Gold:
    """The file's labels need not be the model's, since only clean or abusive counts."""
    require(layout.spans is None, "This measures labels, not spans. Leave out --span_column.")
    if isinstance(source, list | tuple) and all(isinstance(each, str) for each in source):
        source = [{"text": text} for text in source]
    file = open_source(source, "comments")
    table = find_comments(file, layout)
    if table and layout.labels != () and (needs_labels or _has_labels(table, tasks, rules)):
        return _labelled(read_comment_table(file, layout), tasks, rules)
    if isinstance(source, str | os.PathLike) and as_path(source).is_file():
        # A file of plain lines is no table, and `label` knows how to tell the two apart.
        comments = _comments(read_input(as_path(source), layout))
    else:
        comments = _comments(_rows(read_comment_table(file, layout)))
    require(bool(comments), f"{file.source} has no comments.")
    require(not needs_labels, f"{file.source} has no column of labels. Add one named label.")
    has_other_columns = bool(table and table.table.names[1:]) and layout.labels is None
    if has_other_columns or layout.labels or rules != LabelRules():
        warn(f"{file.source} is read without labels. Check --label_columns if it has some.")
    return Gold(file.source, comments, None, [])


def _has_labels(table: CommentTable, tasks: Sequence[Task], rules: LabelRules) -> bool:
    """A column such as `author` is not taken for labels, though it may be the only other one."""
    if table.layout.labels or rules != LabelRules() or _task_columns(table, tasks):
        return True
    if usual_columns(table.table.header, LABEL_NAMES):
        return True
    try:
        columns = table.label_columns().values()
    except OffspanError:
        return False
    return all(
        any(map(is_usually_clean, set(table.cells(column)))) and not table.holds_answers(column)
        for column in columns
    )


def _labelled(table: CommentTable, tasks: Sequence[Task], rules: LabelRules) -> Gold:
    _comments(_rows(table))  # This names the row of a text that no model can read.
    reader, report = AnnotationReader(rules, refuses_answers=True), ReadingReport()
    if table.table.has("Labels") and is_comma(table) and not table.layout.labels:
        comments = comma.comma_comments(table.table)
        names = [task.name for task in comma.TASKS]
    else:
        if not table.layout.labels and (columns := _task_columns(table, tasks)):
            table = replace(table, layout=replace(table.layout, labels=columns))
        only = None if tasks[1:] else tasks[0].name
        (file,) = reader.labels([table], model_tasks=[task.name for task in tasks], task=only)
        comments, names = report.usable(file, "labels"), reader.task_names
    abusive, their_tasks = {}, []
    for task in tasks:
        name = task_name(task.name)
        if labels := {row: c.labels[name] for row, c in enumerate(comments) if name in c.labels}:
            their_tasks.append(theirs := _their_task(name, labels.values(), task, reader, rules))
            clean = set(map(label_key, theirs.clean))
            abusive[task.name] = {row: label_key(x) not in clean for row, x in labels.items()}
            flagged = [label for label in theirs.labels if label not in theirs.clean]
            report.add(
                f"Labels that count as abusive for {task.name}: {listing(flagged) or 'none'}."
            )
    require(
        bool(abusive),
        f"{table.source} has labels for {listing(names)}, but the model's tasks are "
        f"{listing(task.name for task in tasks)}. Choose one task with --task, and its column with "
        "--label_columns.",
    )
    reader.finish(their_tasks)
    if problem := reader.unused_rename(their_tasks):
        warn(problem)
    if lacking := [task.name for task in tasks if task.name not in abusive]:
        warn(f"{table.source} has no labels for {listing(lacking)}, so that is left out.")
    return Gold(table.source, comments, abusive, report.lines)


def _their_task(
    name: str, labels: Iterable[str], task: Task, reader: AnnotationReader, rules: LabelRules
) -> Task:
    """The file's labels for a task. If they are all the model's own, it knows which are clean."""
    counts = Counter(labels)
    is_own = set(map(label_key, counts)) <= set(map(label_key, task.labels))
    if is_own and rules.named_clean(name) is None:
        return replace(task, name=name)
    return reader.task(name, counts)


def _task_columns(table: CommentTable, tasks: Sequence[Task]) -> tuple[str, ...]:
    return tuple(task.name for task in tasks if table.table.has(task.name))


def _rows(table: CommentTable) -> Iterable[InputRow]:
    for row, identifier, text in zip(table.table.rows, table.ids(), table.texts(), strict=True):
        yield checked_row(table.source, row.line, identifier, text, {})


def _comments(rows: Iterable[InputRow]) -> list[Comment]:
    comments = []
    for row in rows:
        require(not row.error, str(row.error))
        comments.append(Comment(row.id, row.text))
    return comments
