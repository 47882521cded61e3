"""Turning a comment's token states into one vector."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn

from offspan import plugins
from offspan.errors import require


class Pooler(Protocol):
    """An `nn.Module`, built from the encoder's width, that ignores padding."""

    def __call__(self, states: Tensor, mask: Tensor) -> Tensor:
        """(rows, tokens, width) states and their (rows, tokens) mask to (rows, width)."""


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
        self.query = glorot_linear(width, 1, bias=False)
        self.projection = glorot_linear(width, width, bias=False)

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
    """One of ours by its name, or a researcher's by its class path."""
    if name in POOLERS:
        return POOLERS[name](width)
    require(
        plugins.is_class_path(name),
        f"There is no pooler {name!r}. Choose from {', '.join(POOLERS)}, or give a class path.",
    )
    pooler: nn.Module = plugins.build(name, "forward", width)
    return pooler


def glorot_linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """A new layer, initialised as the span paper says."""
    layer = nn.Linear(inputs, outputs, bias=bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _weighted_sum(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights[..., None].to(states.dtype)).sum(dim=1)
