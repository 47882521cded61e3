"""How well predicted labels match gold labels, as the ComMA shared task scores them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from statistics import fmean
from typing import Any

from offspan.schema import Task

LABEL_MEASURES = (
    *("instance_f1", "micro_f1", "macro_f1", "precision", "recall", "false_alarm_rate"),
    *("detection_rate", "threshold", "count", "confusion"),
)


def label_scores(
    tasks: Sequence[Task],
    gold: Sequence[Mapping[str, str]],
    predicted: Sequence[Mapping[str, str]],
) -> dict[str, float]:
    """Score comments, paired by position, whose labels are given by task name.

    A comment counts only for the tasks that it has a gold label for. A task with no gold label
    at all is left out.

    Returns:
        `instance_f1`, the share of comments with every label right; `micro_f1/<task>`, which is
        accuracy; `macro_f1/<task>`, over the labels that occur on either side; `micro_f1` and
        `macro_f1`, the means over tasks; and each task's `label_details`. Nothing, if there is
        no gold label.
    """
    matrices = {task.name: confusion(task, gold, predicted) for task in tasks}
    matrices = {name: matrix for name, matrix in matrices.items() if any(map(any, matrix))}
    if not matrices:
        return {}
    verdicts = [
        [truth[name] == answer[name] for name in matrices if name in truth]
        for truth, answer in zip(gold, predicted, strict=True)
    ]
    micro = {f"micro_f1/{name}": _accuracy(matrix) for name, matrix in matrices.items()}
    macro = {f"macro_f1/{name}": _macro_f1(matrix) for name, matrix in matrices.items()}
    details = [label_details(task, matrices[task.name]) for task in tasks if task.name in matrices]
    return {
        "instance_f1": fmean(all(verdict) for verdict in verdicts if verdict),
        "micro_f1": fmean(micro.values()),
        "macro_f1": fmean(macro.values()),
        **micro,
        **macro,
        **{name: score for each in details for name, score in each.items()},
    }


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


def _accuracy(matrix: Sequence[Sequence[int]]) -> float:
    return sum(row[label] for label, row in enumerate(matrix)) / sum(map(sum, matrix))


def _macro_f1(matrix: Sequence[Sequence[int]]) -> float:
    uses = [sum(row) + sum(other[label] for other in matrix) for label, row in enumerate(matrix)]
    return fmean(2 * matrix[label][label] / count for label, count in enumerate(uses) if count)
