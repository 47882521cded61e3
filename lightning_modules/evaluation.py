"""Scoring a validation or a test, which waits for its end because thresholds may be fitted then."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torchmetrics import MeanMetric

from offspan.metrics.labels import LabelScores
from offspan.metrics.thresholds import ThresholdFit
from offspan.models.batches import MISSING, Batch
from offspan.schema import Task
from offspan.scoring.labels import trivial_answers

ByTask = Mapping[str, Tensor]


class Evaluation:
    """One process's batches of a validation or a test. Every process must call each method."""

    def __init__(self) -> None:
        self._losses: list[tuple[Tensor, Tensor]] = []
        self._batches: list[tuple[ByTask, ByTask]] = []

    def add(self, batch: Batch, loss: Tensor, probabilities: ByTask) -> None:
        self._losses.append((loss, (batch.rows != MISSING).sum()))
        self._batches.append((probabilities, batch.labels))

    def fit_thresholds(
        self, tasks: Sequence[Task], false_alarm_rate: float | None, macro: bool = False
    ) -> dict[str, float | None]:
        """The threshold of each task that has a clean label."""
        thresholds = {}
        for task in (task for task in tasks if task.clean):
            fit = ThresholdFit(task, false_alarm_rate, macro).to(self._device)
            for probabilities, gold in self._batches:
                fit.update(probabilities[task.name], gold[task.name])
            thresholds[task.name] = fit.compute()
        return thresholds

    def scores(self, tasks: Sequence[Task]) -> dict[str, Tensor | float]:
        """The loss, the label scores at the tasks' thresholds, and those of the baselines."""
        # A NaN must show. The "disable" strategy would keep it too, but it ignores the weights.
        mean_loss = MeanMetric(nan_strategy=math.nan).to(self._device)
        for loss, rows in self._losses:
            mean_loss.update(loss, weight=rows)
        own = self._score(tasks)
        scores: dict[str, Tensor | float] = {"loss": mean_loss.compute(), **own}
        scores |= {f"threshold/{t.name}": t.threshold for t in tasks if t.threshold is not None}
        counts = {
            task.name: {x: int(own.get(f"count/{task.name}/{x}", 0)) for x in task.labels}
            for task in tasks
        }
        for baseline, answer in trivial_answers(tasks, counts).items():
            for name, score in self._score(tasks, answer).items():
                if not name.startswith(("confusion/", "count/")):
                    scores[f"{name}/{baseline}"] = score
        return scores

    @property
    def _device(self) -> torch.device:
        return self._losses[0][0].device

    def _score(
        self, tasks: Sequence[Task], answer: Mapping[str, str] | None = None
    ) -> dict[str, Tensor]:
        """The scores of the model, or of giving one answer to every comment."""
        scores = LabelScores(tasks).to(self._device)
        for probabilities, gold in self._batches:
            predicted = {}
            for task in tasks:
                rows = probabilities[task.name].tolist()
                labels = (answer[task.name] if answer else task.decide(row) for row in rows)
                predicted[task.name] = gold[task.name].new_tensor(
                    list(map(task.labels.index, labels))
                )
            scores.update(predicted, gold)
        return scores.compute()
