"""How well predicted labels match gold labels, as the ComMA shared task scores them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from offspan.schema import Task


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
        accuracy; `macro_f1/<task>`, over the labels that occur on either side; and `micro_f1` and
        `macro_f1`, the means over tasks. Nothing, if there is no gold label.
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
    return {
        "instance_f1": fmean(all(verdict) for verdict in verdicts if verdict),
        "micro_f1": fmean(micro.values()),
        "macro_f1": fmean(macro.values()),
        **micro,
        **macro,
    }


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


def always_clean(tasks: Sequence[Task]) -> dict[str, str]:
    """The baseline's answer: each task's first clean label, or first label if none is clean."""
    return {task.name: (task.clean or task.labels)[0] for task in tasks}


def _accuracy(matrix: Sequence[Sequence[int]]) -> float:
    return sum(row[label] for label, row in enumerate(matrix)) / sum(map(sum, matrix))


def _macro_f1(matrix: Sequence[Sequence[int]]) -> float:
    uses = [sum(row) + sum(other[label] for other in matrix) for label, row in enumerate(matrix)]
    return fmean(2 * matrix[label][label] / count for label, count in enumerate(uses) if count)
