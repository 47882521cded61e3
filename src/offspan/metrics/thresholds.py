"""Fitting a task's threshold to the comments of every process."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from offspan.models.batches import MISSING
from offspan.schema import Task
from offspan.scoring.thresholds import fit_threshold


class ThresholdFit(Metric):
    """`fit_threshold` over all that was added."""

    full_state_update = False
    probabilities: list[Tensor]
    gold: list[Tensor]

    def __init__(
        self, task: Task, false_alarm_rate: float | None = None, macro: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.task = task
        self.false_alarm_rate = false_alarm_rate
        self.macro = macro
        for state in ("probabilities", "gold"):
            self.add_state(state, [], dist_reduce_fx="cat")

    def update(self, probabilities: Tensor, gold: Tensor) -> None:
        """Add (rows, labels) probabilities, and (rows,) label indices or `MISSING`."""
        self.probabilities.append(probabilities)
        self.gold.append(gold)

    def compute(self) -> float | None:
        gold, probabilities = dim_zero_cat(self.gold).cpu(), dim_zero_cat(self.probabilities).cpu()
        flagged = torch.tensor([self.task.flags(label) for label in self.task.labels])
        known = gold != MISSING
        abuse = probabilities[known][:, flagged].double().sum(dim=1)
        abusive = flagged[gold[known]]
        return fit_threshold(abuse.numpy(), abusive.numpy(), self.false_alarm_rate, self.macro)
