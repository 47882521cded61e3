"""Pairing gold and predicted labels, ComMA's or any others."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from offspan.corpora import comma
from offspan.corpora.columns import (
    CommentTable,
)
from offspan.corpora.labels import LabelRules, is_usually_clean
from offspan.corpora.scored.files import (
    check_rows,
    check_same,
    check_same_words,
    has_text,
    refuse_errors,
)
from offspan.errors import listing, require
from offspan.schema import Comment, Task
from offspan.tables import RowError, fold_name
from offspan.tables.table import PREDICTED_PREFIX

Labels = Mapping[str, str]

_TRIPLE = re.compile(r"\s*\(|[^,\[]*,[^,]*,[^,]*$")


@dataclass(frozen=True)
class LabelPairs:
    """Gold and predicted labels, under the place of each row that is scored."""

    tasks: Sequence[Task]
    rows: Mapping[int, tuple[Labels, Labels]]
    warning: str | None = None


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


def pair_labels(gold: CommentTable, predictions: CommentTable, rules: LabelRules) -> LabelPairs:
    """Labels of any kind. A row counts for the tasks that it has a gold label for."""
    check_rows(gold, predictions)
    if has_text(gold) and has_text(predictions):
        check_same_words(gold, predictions)
    elif gold.id_column() is not None and predictions.id_column() is not None:
        check_same(gold, predictions, "id", gold.ids(), predictions.ids())
    wanted = gold.label_columns()
    given = predictions.columns_of(wanted, predicted=True)
    require(
        given.keys() == wanted.keys(),
        f"{predictions.source} has no labels for {listing(sorted(wanted.keys() - given.keys()))}. "
        "Choose the columns to score with --label_columns.",
    )
    tasks, rows = [], dict[int, tuple[dict[str, str], dict[str, str]]]()
    for name in wanted:
        sides = (gold.cells(wanted[name]), predictions.cells(given[name]))
        readings = (
            rules.read(name, sides[0], gold.has_training_labels(wanted[name])),
            rules.read(name, sides[1], predictions.has_training_labels(given[name])),
        )
        task, truths, answers = _aligned(name, sides, readings, rules, gold.source)
        tasks.append(task)
        for row, (truth, answer) in enumerate(zip(truths, answers, strict=True)):
            if truth and not answer:
                problem = f"there is no {name} label. Give one for every row that has a gold label."
                raise RowError(predictions.source, predictions.table.rows[row].line, problem)
            if truth and answer:
                pair = rows.setdefault(row, ({}, {}))
                pair[0][name], pair[1][name] = truth, answer
    cells = [*map(gold.cells, wanted.values()), *map(predictions.cells, given.values())]
    rules.check_names(tasks)
    # Training's map may name a rare label that these rows lack.
    unused = rules.unused_renames(tasks, (cell for column in cells for cell in set(column)))
    return LabelPairs(tasks, rows, unused)


def _aligned(
    name: str,
    sides: Sequence[Sequence[str]],
    readings: Sequence[Mapping[str, str | None]],
    rules: LabelRules,
    source: str,
) -> tuple[Task, list[str | None], list[str | None]]:
    """A task, and each row's gold and predicted label in its spelling."""
    gold, predicted = readings
    truths, answers = ({fold_name(x): x for x in side.values() if x} for side in (gold, predicted))
    require(bool(truths), f"{source} has no {name} label to score against. Check the columns.")
    if answers and truths.keys().isdisjoint(answers):
        renames = _by_cleanness(answers, truths)
        require(
            bool(renames) or len(truths) == len(answers) == 1,
            f"{source} has the {name} labels {listing(truths.values())}, but the predictions have "
            f"{listing(answers.values())}. Match them with --label_map '{{OLD: NEW}}'.",
        )
        predicted = {cell: x and renames.get(fold_name(x), x) for cell, x in predicted.items()}
    spellings = Counter(filter(None, [*gold.values(), *predicted.values()]))
    task = rules.task(name, spellings, must_know_clean=False)
    spelt = {fold_name(label): label for label in task.labels}
    labels = [
        [spelt.get(fold_name(read[cell] or "")) for cell in cells]
        for read, cells in zip((gold, predicted), sides, strict=True)
    ]
    return task, labels[0], labels[1]


def _by_cleanness(answers: Labels, truths: Labels) -> dict[str, str]:
    """How to rename `NOT` and `OFF` for gold labels such as `0` and `1`; empty if unclear."""
    ours, theirs = ({is_usually_clean(key): key for key in side} for side in (answers, truths))
    if len(ours) < len(answers) or len(theirs) < len(truths) or True not in ours.keys() & theirs:
        return {}
    return {key: truths[theirs[clean]] for clean, key in ours.items() if clean in theirs}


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
