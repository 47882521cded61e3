"""Counting gold and predicted labels, for the scores that `offspan.scoring.labels` defines."""

from collections.abc import Mapping, Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torchmetrics import SumMetric
from torchmetrics.classification import MulticlassConfusionMatrix

from offspan.models.batches import MISSING
from offspan.schema import Task
from offspan.scoring.labels import confusion_scores


class LabelScores(nn.Module):
    """Adds up each task's confusion matrix, and the comments that have every label right."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        super().__init__()
        self.tasks = tasks
        self.all_right, self.labelled = SumMetric(), SumMetric()
        self._matrices = [
            MulticlassConfusionMatrix(len(task.labels), ignore_index=MISSING) for task in tasks
        ]
        self.matrices = nn.ModuleList(self._matrices)  # so that they move to the module's device

    def update(self, predicted: Mapping[str, Tensor], gold: Mapping[str, Tensor]) -> None:
        """Add (rows,) label indices for each task. A row with no gold label is not counted."""
        for task, matrix in zip(self.tasks, self._matrices, strict=True):
            matrix.update(predicted[task.name], gold[task.name])
        answers, truths = self._stack(predicted), self._stack(gold)
        missing = truths == MISSING
        labelled = ~missing.all(dim=1)
        self.labelled.update(labelled.sum())
        self.all_right.update((labelled & ((answers == truths) | missing).all(dim=1)).sum())

    def compute(self) -> dict[str, Tensor]:
        """`confusion_scores`, and under `confusion/TASK/GOLD/PREDICTED` a share of the comments."""
        all_right, labelled = self.all_right.compute(), self.labelled.compute()
        matrices = {
            task: matrix.compute().tolist()
            for task, matrix in zip(self.tasks, self._matrices, strict=True)
        }
        scores = confusion_scores(matrices, int(all_right), int(labelled))
        for task, matrix in matrices.items():
            if total := sum(map(sum, matrix)):
                for (row, gold), (column, predicted) in product(enumerate(task.labels), repeat=2):
                    key = f"confusion/{task.name}/{gold}/{predicted}"
                    scores[key] = matrix[row][column] / total
        return {name: labelled.new_tensor(score) for name, score in scores.items()}

    def _stack(self, labels: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([labels[task.name] for task in self.tasks], dim=1)
