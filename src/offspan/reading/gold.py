"""Reading the comments to audit or tune on, with their labels if they have any."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from offspan.errors import OffspanError, listing, require, warn
from offspan.reading.annotations import AnnotationReader
from offspan.reading.columns import (
    LABEL_NAMES,
    Column,
    CommentTable,
    Layout,
    task_name,
    usual_columns,
)
from offspan.reading.inputs import Comments, checked_texts, read_comment_table
from offspan.reading.label_studio import answer_rows
from offspan.reading.labels import LabelRules, is_usually_clean, label_key
from offspan.reading.options import check_type
from offspan.reading.scored_files import open_source
from offspan.schema import Comment, Task
from offspan.tables import fold_name
from offspan.tables.records import with_path


@dataclass(frozen=True)
class Gold:
    """The comments, and lines that say how they were read.

    Attributes:
        abusive: By the model's task, then by each comment's place. `None` if there are no labels.
        groups: The places of the comments under each value of the `by` column, if one was named.
    """

    source: str
    comments: Sequence[Comment]
    abusive: Mapping[str, Mapping[int, bool]] | None
    notes: Sequence[str]
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)

    def only(self, places: Iterable[int]) -> "Gold":
        """The comments at these places, with their labels and groups."""
        new = {old: place for place, old in enumerate(places)}
        abusive = self.abusive and {
            task: {new[old]: truth for old, truth in truths.items() if old in new}
            for task, truths in self.abusive.items()
        }
        groups = {
            name: kept
            for name, members in self.groups.items()
            if (kept := [new[old] for old in members if old in new])
        }
        return Gold(self.source, [self.comments[old] for old in new], abusive, self.notes, groups)


def read_groups(by: Column, rows: Sequence[int], *tables: CommentTable) -> dict[str, list[int]]:
    """The places in `rows` under each value of a column, whatever its case and spacing.

    Args:
        rows: Places among the file's rows.
        tables: The file, and then others with the same rows, in case it lacks the column.
    """
    check_type("by", by, str | int, "a column's name or number")
    # The choices of a Label Studio task become columns only once its annotations are unpacked.
    unpacked = answer_rows(tables[0])
    table, origins = unpacked.table, unpacked.origins
    if isinstance(by, str):
        sides = (replace(side, table=with_path(side.table, by)) for side in tables)
        if found := next((side for side in sides if side.table.has(by)), None):
            table, origins = found, range(len(found.table.rows))
    cells = dict(zip(origins, table.cells(table.index(by)), strict=True))
    groups: dict[str, list[int]] = {}
    for place, row in enumerate(rows):
        groups.setdefault(fold_name(cells[row]), []).append(place)
    return {cells[rows[own[0]]].strip() or "(empty)": own for _, own in sorted(groups.items())}


def read_gold(
    source: Comments,
    tasks: Sequence[Task],
    layout: Layout,
    rules: LabelRules,
    needs_labels: bool,
    by: Column | None = None,
) -> Gold:
    """The file's labels need not be the model's, since only clean or abusive counts.

    Args:
        by: The column that divides the comments into groups. It is not taken for labels.
    """
    require(layout.spans is None, "This measures labels, not spans. Leave out --span_column.")
    if isinstance(source, list | tuple) and all(isinstance(each, str) for each in source):
        source = [{"text": text} for text in source]
    whole = read_comment_table(open_source(source, "comments"), layout, may_be_plain=True)
    comments, table = checked_texts(whole), whole
    if by is not None and not whole.layout.labels:
        names = dict(enumerate(whole.header, 1))
        table = whole.without_names([fold_name(by) if isinstance(by, str) else names.get(by, "")])
    others = whole.other_columns().intersection(i for i, x in enumerate(table.header) if x)
    if others and layout.labels != () and (needs_labels or _has_labels(table, tasks, rules)):
        gold, rows = _labelled(table, tasks, rules)
    else:
        require(not needs_labels, f"{table.source} has no column of labels. Add one named label.")
        if (others and layout.labels is None) or layout.labels or rules != LabelRules():
            warn(f"{table.source} is read without labels. Check --label_columns if it has some.")
        gold, rows = Gold(table.source, comments, None, []), range(len(comments))
    return gold if by is None else replace(gold, groups=read_groups(by, rows, whole))


def _has_labels(table: CommentTable, tasks: Sequence[Task], rules: LabelRules) -> bool:
    """A column such as `author` is not taken for labels, though it may be the only other one."""
    if table.layout.labels or rules != LabelRules() or _task_columns(table, tasks):
        return True
    if usual_columns(table.header, LABEL_NAMES):
        return True
    try:
        columns = table.label_columns().values()
    except OffspanError:
        return False
    return all(
        any(map(is_usually_clean, set(table.cells(column)))) and not table.holds_answers(column)
        for column in columns
    )


def _labelled(
    table: CommentTable, tasks: Sequence[Task], rules: LabelRules
) -> tuple[Gold, Sequence[int]]:
    """The comments, and the place of each among the file's rows."""
    reader = AnnotationReader(rules)
    if not table.layout.labels and (columns := _task_columns(table, tasks)):
        table = table.with_layout(labels=columns)
    only = None if tasks[1:] else tasks[0].name
    (file,) = reader.labels([table], model_tasks=[task.name for task in tasks], task=only)
    report, names = reader.report, reader.task_names
    comments = report.usable(file, "labels")
    row_of = dict(zip(map(id, file.comments), file.rows, strict=True))
    rows = [row_of[id(comment)] for comment in comments]
    abusive, their_tasks = {}, []
    for task in tasks:
        name = task_name(task.name)
        if labels := {row: c.labels[name] for row, c in enumerate(comments) if name in c.labels}:
            their_tasks.append(theirs := _their_task(name, labels.values(), task, reader))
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
    if lacking := [task.name for task in tasks if task.name not in abusive]:
        warn(f"{table.source} has no labels for {listing(lacking)}, so that is left out.")
    return Gold(table.source, comments, abusive, report.lines), rows


def _their_task(name: str, labels: Iterable[str], task: Task, reader: AnnotationReader) -> Task:
    """The file's labels for a task. If they are all the model's own, it knows which are clean."""
    counts = Counter(labels)
    is_own = set(map(label_key, counts)) <= set(map(label_key, task.labels))
    if is_own and reader.rules.named_clean(name) is None:
        return replace(task, name=name)
    return reader.task(name, counts)


def _task_columns(table: CommentTable, tasks: Sequence[Task]) -> tuple[str, ...]:
    return tuple(task.name for task in tasks if table.table.has(task.name))
