"""A task's pooler and output layer, and what its outputs mean."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from offspan.errors import require
from offspan.models.poolers import Pooler, glorot_linear
from offspan.schema import Task


class Head(nn.Module, ABC):
    """Pools the token states and gives float32 logits, whatever the training precision."""

    def __init__(self, task: Task, pooler: Pooler, width: int, dropout: float) -> None:
        super().__init__()
        self.task = task
        self.pooler = pooler
        self.dropout = nn.Dropout(dropout)
        self.output = glorot_linear(width, self.count_outputs())

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.output(self.dropout(self.pooler(states, mask)))
        return logits.float()

    @abstractmethod
    def count_outputs(self) -> int:
        """How many logits each row has."""

    @abstractmethod
    def log_probabilities(self, logits: Tensor) -> Tensor:
        """(rows, labels), in the order of the task's labels."""

    @abstractmethod
    def targets(self, logits: Tensor) -> Tensor:
        """(rows, targets) probabilities to explain."""


class SoftmaxHead(Head):
    """One label for each comment. Its one target is the probability of not being clean."""

    def count_outputs(self) -> int:
        return len(self.task.labels)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(dim=1)

    def targets(self, logits: Tensor) -> Tensor:
        flagged = [self.task.flags(label) for label in self.task.labels]
        return logits.softmax(dim=1)[:, flagged].sum(dim=1, keepdim=True)


class ThirdsHead(Head):
    """Three sigmoids, for an offence at the start, middle and end. Each is a target.

    The comment's probability is their noisy-or, `1 - Π(1 - p)`.
    """

    def count_outputs(self) -> int:
        require(
            len(self.task.labels) == 2 and len(self.task.clean) == 1,
            f"A multilabel model needs one clean label and one other, but {self.task.name} has "
            f"{', '.join(self.task.labels)}. Use SingleLabelModule.",
        )
        return 3

    def log_probabilities(self, logits: Tensor) -> Tensor:
        # Summing over "the first offence is in this third" avoids log(1 - x), which
        # underflows just where the model is most wrong.
        clean_so_far = functional.logsigmoid(-logits).cumsum(dim=1)
        clean_before = functional.pad(clean_so_far[:, :-1], (1, 0))
        offensive = (clean_before + functional.logsigmoid(logits)).logsumexp(dim=1)
        clean = clean_so_far[:, -1]
        columns = [offensive if self.task.flags(label) else clean for label in self.task.labels]
        return torch.stack(columns, dim=1)

    def targets(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()


HEADS: dict[str, type[Head]] = {"softmax": SoftmaxHead, "thirds": ThirdsHead}
