"""The module of the ComMA paper."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from offspan.errors import require
from offspan.models.batches import Batch

from .base import CommentModule


class MultiTaskModule(CommentModule):
    """One encoder with a pooler and a head for each task, learnt by weighted cross-entropy.

    Args:
        loss_weights: Each task's weight in the loss. A task that is not named has 1.
        pooler: How token states become one vector: `first`, `mean`, `attention` or a class path.
        dropout: Dropout between the pooler and the output layer.
        learning_rate: AdamW's peak learning rate.
        weight_decay: AdamW's weight decay, which spares biases and norms.
    """

    def __init__(
        self,
        loss_weights: dict[str, float] | None = None,
        pooler: str = "attention",
        dropout: float = 0.3,
        learning_rate: float = 2e-5,
        weight_decay: float = 0.01,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            pooler=pooler,
            dropout=dropout,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            **kwargs,
        )
        self.loss_weights = {task.name: 1.0 for task in self.tasks}
        for name, weight in (loss_weights or {}).items():
            require(
                name in self.loss_weights and weight >= 0,
                f"model.loss_weights has {name}: {weight}. "
                f"Give weights of 0 or more to {', '.join(self.loss_weights)}.",
            )
            self.loss_weights[name] = weight

    def losses(self, logits: Mapping[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        return {
            task.name: self.loss_weights[task.name] * self.cross_entropy(logits, batch, task)
            for task in self.tasks
        }
