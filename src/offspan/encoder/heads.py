"""A task's pooler and output layer, and what its outputs mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from offspan import plugins
from offspan.errors import require
from offspan.schema import Task


class FirstTokenPooler(nn.Module):
    """The state of the start token."""

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return states[:, 0]


class MeanPooler(nn.Module):
    """The mean of the real tokens' states."""

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return _weighted_sum(states, mask / mask.sum(dim=1, keepdim=True))


class AttentionPooler(nn.Module):
    """`Wᵀ Σ softmax(q·h) h` over the real tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = _glorot_linear(width, 1, bias=False)
        self.projection = _glorot_linear(width, width, bias=False)

    def weights(self, states: Tensor, mask: Tensor) -> Tensor:
        """(rows, tokens) attention, which is 0 on padding."""
        scores: Tensor = self.query(states).squeeze(-1).float()
        return scores.masked_fill(mask == 0, -torch.inf).softmax(dim=1)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        pooled: Tensor = self.projection(_weighted_sum(states, self.weights(states, mask)))
        return pooled


POOLERS: dict[str, Callable[[int], nn.Module]] = {
    "first": lambda width: FirstTokenPooler(),
    "mean": lambda width: MeanPooler(),
    "attention": AttentionPooler,
}


def new_pooler(name: str, width: int) -> nn.Module:
    """One of ours by its name, or a researcher's by its class path.

    A pooler turns (rows, tokens, width) states and their (rows, tokens) mask into (rows, width).
    """
    name = name.replace("offspan.models.poolers.", f"{__name__}.")  # as format 3 may name it
    if name in POOLERS:
        return POOLERS[name](width)
    require(
        plugins.is_class_path(name),
        f"There is no pooler {name!r}. Choose from {', '.join(POOLERS)}, or give a class path.",
    )
    pooler: nn.Module = plugins.build(name, "forward", width)
    return pooler


def _glorot_linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """A new layer, initialised as the span paper says."""
    layer = nn.Linear(inputs, outputs, bias=bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _weighted_sum(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights[..., None].to(states.dtype)).sum(dim=1)


class Head(nn.Module, ABC):
    """Pools the token states and gives float32 logits, whatever the training precision."""

    def __init__(self, task: Task, pooler: nn.Module, width: int, dropout: float) -> None:
        super().__init__()
        self.task = task
        self.pooler = pooler
        self.dropout = nn.Dropout(dropout)
        self.output = _glorot_linear(width, self.count_outputs())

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
        return logits.softmax(dim=1)[:, self.task.flagging].sum(dim=1, keepdim=True)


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
        columns = [offensive if flags else clean for flags in self.task.flagging]
        return torch.stack(columns, dim=1)

    def targets(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()


HEADS: dict[str, type[Head]] = {"softmax": SoftmaxHead, "thirds": ThirdsHead}
