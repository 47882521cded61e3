"""How well predicted labels match gold labels, as the ComMA shared task scores them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offspan.schema import Task

LABEL_MEASURES = (
    *("instance_f1", "micro_f1", "macro_f1", "precision", "recall", "false_alarm_rate"),
    *("detection_rate", "threshold", "count", "confusion"),
)
LABEL_BASELINES = ("always_clean", "majority")

Floats = NDArray[np.float64]


class LabelCounts(NamedTuple):
    """How often each label of a task is gold, predicted, and both, as [samples, labels].

    A sample is a set of comments: the whole test set, or one bootstrap resample of it.
    """

    gold: Floats
    predicted: Floats
    both: Floats


def f1_scores(
    by_task: Mapping[str, LabelCounts], all_right: Floats, labelled: Floats
) -> dict[str, Floats]:
    """Instance, micro and macro F1 for each sample, or NaN where it has no gold label.

    Args:
        all_right: How many comments of each sample have every label right.
        labelled: How many have a gold label for any task.

    Returns:
        `instance_f1`, the share of comments with every label right; `micro_f1/<task>`, which is
        accuracy; `macro_f1/<task>`, over the labels that occur on either side; and `micro_f1`
        and `macro_f1`, the means over tasks.
    """
    micro, macro = {}, {}
    for task, (gold, predicted, both) in by_task.items():
        micro[f"micro_f1/{task}"] = ratio(both.sum(axis=1), gold.sum(axis=1))
        macro[f"macro_f1/{task}"] = _row_means(ratio(2 * both, gold + predicted))
    return {
        "instance_f1": ratio(all_right, labelled),
        "micro_f1": _row_means(np.column_stack(list(micro.values()))),
        "macro_f1": _row_means(np.column_stack(list(macro.values()))),
        **micro,
        **macro,
    }


def label_scores(
    tasks: Sequence[Task],
    gold: Sequence[Mapping[str, str]],
    predicted: Sequence[Mapping[str, str]],
) -> dict[str, float]:
    """`confusion_scores` for comments, paired by position, whose labels are given by task name.

    A comment counts only for the tasks that it has a gold label for.
    """
    verdicts = [
        [truth[task.name] == answer[task.name] for task in tasks if task.name in truth]
        for truth, answer in zip(gold, predicted, strict=True)
    ]
    all_right = [all(verdict) for verdict in verdicts if verdict]
    matrices = {task: confusion(task, gold, predicted) for task in tasks}
    return confusion_scores(matrices, sum(all_right), len(all_right))


def confusion_scores(
    matrices: Mapping[Task, Sequence[Sequence[int]]], all_right: int, labelled: int
) -> dict[str, float]:
    """`f1_scores` and `label_details`, from each task's `confusion` matrix.

    A task with no gold label is left out. If no task has one, there are no scores.
    """
    matrices = {task: matrix for task, matrix in matrices.items() if any(map(any, matrix))}
    if not matrices:
        return {}
    by_task = {}
    details: dict[str, float] = {}
    for task, matrix in matrices.items():
        cells = np.array([matrix], dtype=np.float64)
        by_task[task.name] = LabelCounts(cells.sum(2), cells.sum(1), cells.diagonal(0, 1, 2))
        details |= label_details(task, matrix)
    totals = np.array([[all_right], [labelled]], dtype=np.float64)
    return {name: score.item() for name, score in f1_scores(by_task, *totals).items()} | details


def label_details(task: Task, matrix: Sequence[Sequence[int]]) -> dict[str, float]:
    """What a task's `confusion` says about each label, and about flagging.

    Returns:
        `count/<task>/<label>`, with `precision/…`, which is 0 if it was never predicted, and
        `recall/…` if it is in the gold; `false_alarm_rate/<task>`, the share of the clean
        comments that are flagged; and `detection_rate/<task>`, that of the others.
    """
    shares: dict[str, tuple[int, int]] = {}
    counts: dict[str, float] = {}
    for index, (label, row) in enumerate(zip(task.labels, matrix, strict=True)):
        counts[f"count/{task.name}/{label}"] = sum(row)
        predicted = sum(each[index] for each in matrix)
        shares[f"precision/{task.name}/{label}"] = row[index], max(predicted, 1)
        shares[f"recall/{task.name}/{label}"] = row[index], sum(row)
    flagged = [task.flags(label) for label in task.labels]
    for name, abusive in (("false_alarm_rate", False), ("detection_rate", True)):
        rows = [row for row, flags in zip(matrix, flagged, strict=True) if flags == abusive]
        if task.clean:
            part = sum(sum(compress(row, flagged)) for row in rows)
            shares[f"{name}/{task.name}"] = part, sum(map(sum, rows))
    return counts | {name: part / whole for name, (part, whole) in shares.items() if whole}


def confusion(
    task: Task, gold: Sequence[Mapping[str, str]], predicted: Sequence[Mapping[str, str]]
) -> list[list[int]]:
    """Counts of comments: a row for each gold label, a column for each predicted one.

    Both follow the order of `task.labels`. Comments with no gold label are left out.
    """
    counts = Counter(
        (truth[task.name], answer[task.name])
        for truth, answer in zip(gold, predicted, strict=True)
        if task.name in truth
    )
    if unknown := {label for pair in counts for label in pair}.difference(task.labels):
        raise ValueError(f"{sorted(unknown)} are not labels of the task {task.name!r}.")
    return [[counts[truth, answer] for answer in task.labels] for truth in task.labels]


def trivial_answers(
    tasks: Sequence[Task], counts: Mapping[str, Mapping[Any, int]]
) -> dict[str, dict[str, str]]:
    """The one answer that each baseline gives to every comment, from each task's gold counts.

    `majority` is each task's commonest gold label. `always_clean` is its commonest clean one,
    and is left out unless every task has such a label.
    """
    choices = {"majority": {task.name: task.labels for task in tasks}}
    if all(task.clean for task in tasks):
        choices = {"always_clean": {task.name: task.clean for task in tasks}, **choices}
    return {
        baseline: {name: max(labels, key=counts[name].__getitem__) for name, labels in each.items()}
        for baseline, each in choices.items()
    }


def ratio(part: Floats, whole: Floats) -> Floats:
    """`part / whole`, and NaN where the whole is 0."""
    quotient = np.full(part.shape, np.nan)
    np.divide(part, whole, out=quotient, where=whole > 0)
    return quotient


def _row_means(table: Floats) -> Floats:
    # np.nanmean would warn of a row that holds only NaN.
    return ratio(np.nansum(table, axis=1), np.isfinite(table).sum(axis=1, dtype=np.float64))
