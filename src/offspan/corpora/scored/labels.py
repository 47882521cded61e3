"""Pairing gold and predicted labels, ComMA's or any others."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from offspan.corpora import comma
from offspan.corpora.annotations import AnnotationReader
from offspan.corpora.column_names import task_name
from offspan.corpora.columns import CommentTable
from offspan.corpora.labels import LabelRules, is_usually_clean
from offspan.corpora.scored.files import (
    check_rows,
    check_same,
    check_same_words,
    refuse_errors,
    warn_of_unanswered,
)
from offspan.errors import listing, require, warn
from offspan.schema import Comment, Task
from offspan.tables import RowError
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX

Labels = Mapping[str, str]

_TRIPLE = re.compile(r"\s*\(|[^,\[]*,[^,]*,[^,]*$")


@dataclass(frozen=True)
class LabelPairs:
    """Gold and predicted labels, under the place of each row that is scored."""

    tasks: Sequence[Task]
    rows: Mapping[int, tuple[Labels, Labels]]


def is_comma(table: CommentTable) -> bool:
    """Whether a file holds ComMA's triples, or a ComMA model's results."""
    return _has_triples(table) or all(table.table.has(f"labels.{t.name}") for t in comma.TASKS)


def pair_comma(gold: CommentTable, predictions: CommentTable) -> LabelPairs:
    """The rows that the organisers score: the first of each ID."""
    truths, answers = _comma_comments(gold), _comma_comments(predictions)
    check_rows(gold, predictions)
    check_same(gold, predictions, "id", gold.ids(), predictions.ids())
    check_same_words(gold, predictions)
    first = {comment.id: row for row, comment in reversed(list(enumerate(truths)))}
    rows = {row: (truths[row].labels, answers[row].labels) for row in sorted(first.values())}
    return LabelPairs(comma.TASKS, rows)


def pair_labels(
    gold: CommentTable, predictions: CommentTable, rules: LabelRules, task: str | None = None
) -> LabelPairs:
    """Labels of any kind. A row counts for the tasks that it has a gold label for.

    Args:
        task: Pair only this task. If the gold has one column of labels, this names it.
    """
    check_rows(gold, predictions)
    if gold.has_text() and predictions.has_text():
        check_same_words(gold, predictions)
    elif gold.id_column() is not None and predictions.id_column() is not None:
        check_same(gold, predictions, "id", gold.ids(), predictions.ids())
    reader = AnnotationReader(rules)
    (truths,) = reader.labels([gold], model_tasks=_model_tasks(predictions), task=task)
    (answers,) = reader.labels([predictions], predicted=True)
    sides = {
        row: (truth.labels, answers.comments[row].labels)
        for row, truth in zip(truths.rows, truths.comments, strict=True)
    }
    tasks, rows = [], dict[int, tuple[dict[str, str], dict[str, str]]]()
    chosen = [name for name in reader.task_names if task and name == task_name(task)]
    for name in chosen or reader.task_names:
        given = Counter(c.labels[name] for c in truths.comments if name in c.labels)
        found = Counter(c.labels[name] for c in answers.comments if name in c.labels)
        require(
            bool(given), f"{gold.source} has no {name} label to score against. Check the columns."
        )
        require(
            bool(found),
            f"{predictions.source} has no labels for {name}. "
            "Choose the columns to score with --label_columns.",
        )
        renames = _renames(name, found, given, gold.source)
        given.update(renames.get(label, label) for label in found)
        tasks.append(reader.task(name, given, must_know_clean=False))
        for row, (truth, answer) in sides.items():
            if name in truth and name not in answer:
                problem = f"there is no {name} label. Give one for every row that has a gold label."
                raise RowError(predictions.source, answers.lines[row], problem)
            if name in truth:
                pair = rows.setdefault(row, ({}, {}))
                pair[0][name], pair[1][name] = truth[name], renames.get(answer[name], answer[name])
    reader.finish(tasks)
    warn_of_unanswered(truths)
    # Training's map may name a rare label that these rows lack.
    if problem := reader.unused_rename(tasks) or "":
        warn(problem)
    return LabelPairs(tasks, rows)


def _model_tasks(predictions: CommentTable) -> list[str]:
    """The tasks of the model that wrote a file, if offspan wrote it."""
    prefixes, header = (LABEL_PREFIX, PREDICTED_PREFIX), predictions.table.header
    return [name.removeprefix(p) for p in prefixes for name in header if name.startswith(p)]


def _renames(
    name: str, answers: Collection[str], truths: Collection[str], source: str
) -> dict[str, str]:
    """How to rename predicted labels such as `NOT` and `OFF` for gold ones such as `0` and `1`."""
    if not set(truths).isdisjoint(answers):
        return {}
    ours, theirs = (
        {is_usually_clean(label): label for label in side} for side in (answers, truths)
    )
    is_clear = (len(ours), len(theirs)) == (
        len(answers),
        len(truths),
    ) and True in ours.keys() & theirs
    require(
        is_clear or len(truths) == len(answers) == 1,
        f"{source} has the {name} labels {listing(truths)}, but the predictions have "
        f"{listing(answers)}. Match them with --label_map '{{OLD: NEW}}'.",
    )
    return {label: theirs[clean] for clean, label in ours.items() if is_clear and clean in theirs}


def _has_triples(table: CommentTable) -> bool:
    if not all(map(table.table.has, comma.LABEL_HEADER)):
        return False
    return bool(_TRIPLE.match(table.table.rows[0].cells[table.index("labels")]))


def _comma_comments(table: CommentTable) -> list[Comment]:
    header = table.table.header
    prefixes = ("labels.", PREDICTED_PREFIX, "")
    prefix = next((p for p in prefixes if all(p + t.name in header for t in comma.TASKS)), None)
    if prefix is None:
        require(
            all(map(table.table.has, comma.LABEL_HEADER)),
            f"{table.source} lacks ComMA's labels. Give a file with the columns ID and Labels, "
            "or the results of a model with all three tasks.",
        )
        return comma.comma_comments(table.table)
    refuse_errors(table)
    columns = {task: header.index(prefix + task.name) for task in comma.TASKS}
    return [
        Comment(
            identifier,
            "",
            {
                task.name: comma.parse_label(row.cells[column], task, table.source, row.line)
                for task, column in columns.items()
            },
        )
        for identifier, row in zip(table.ids(), table.table.rows, strict=True)
    ]
