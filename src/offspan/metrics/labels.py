"""Scores of comment labels, as the ComMA organisers define them."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import Metric, MetricCollection
from torchmetrics.classification import MulticlassConfusionMatrix, MulticlassF1Score

from offspan.models.batches import MISSING
from offspan.schema import Task
from offspan.scoring.labels import label_details


class InstanceF1(Metric):
    """The share of comments that have every label right."""

    higher_is_better = True
    full_state_update = False
    right: Tensor
    total: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("right", torch.tensor(0), dist_reduce_fx="sum")
        self.add_state("total", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, predicted: Tensor, gold: Tensor) -> None:
        """Add (rows, tasks) label indices. A row with no gold label is not counted."""
        known = gold != MISSING
        counted = known.any(dim=1)
        self.right += (counted & ((predicted == gold) | ~known).all(dim=1)).sum()
        self.total += counted.sum()

    def compute(self) -> Tensor:
        return self.right / self.total.clamp(min=1)


class LabelScores(nn.Module):
    """Instance F1, and for each task micro F1, macro F1, a confusion matrix and its details.

    The overall micro and macro F1 are means over the tasks.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        super().__init__()
        self.tasks = tasks
        self.instance_f1 = InstanceF1()
        self._by_task = [_task_metrics(len(task.labels)) for task in tasks]
        self.by_task = nn.ModuleList(self._by_task)

    def update(self, predicted: Mapping[str, Tensor], gold: Mapping[str, Tensor]) -> None:
        """Add (rows,) label indices for each task."""
        for task, metrics in zip(self.tasks, self._by_task, strict=True):
            metrics.update(predicted[task.name], gold[task.name])
        self.instance_f1.update(self._stack(predicted), self._stack(gold))

    def compute(self) -> dict[str, Tensor]:
        """Flat scores. `confusion/TASK/GOLD/PREDICTED` is a share of the comments.

        A task that had no gold label is left out.
        """
        scores = {"instance_f1": self.instance_f1.compute()}
        computed = zip(self.tasks, (metrics.compute() for metrics in self._by_task), strict=True)
        scored = [(task, values) for task, values in computed if values["confusion"].any()]
        for task, values in scored:
            for average in ("micro_f1", "macro_f1"):
                scores[f"{average}/{task.name}"] = values[average]
                scores[average] = scores.get(average, 0) + values[average] / len(scored)
            counts = values["confusion"]
            shares = (counts / counts.sum()).flatten()
            for (gold, predicted), share in zip(
                product(task.labels, repeat=2), shares, strict=True
            ):
                scores[f"confusion/{task.name}/{gold}/{predicted}"] = share
            for name, detail in label_details(task, counts.tolist()).items():
                scores[name] = shares.new_tensor(detail)
        return scores

    def _stack(self, labels: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([labels[task.name] for task in self.tasks], dim=1)


def _task_metrics(labels: int) -> MetricCollection:
    return MetricCollection(
        {
            "micro_f1": MulticlassF1Score(labels, average="micro", ignore_index=MISSING),
            "macro_f1": MulticlassF1Score(labels, average="macro", ignore_index=MISSING),
            "confusion": MulticlassConfusionMatrix(labels, ignore_index=MISSING),
        },
        compute_groups=False,
    )
