"""The module of the span paper's baseline and augmented experiments."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from offspan.encoder.tensors import MISSING, Batch
from offspan.errors import OffspanError, require

from .base import CommentModule


class SingleLabelModule(CommentModule):
    """One label for each comment, learnt by cross-entropy."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(len(self.tasks) == 1, "The data has several tasks. Use MultiTaskModule.")

    def losses(self, logits: Mapping[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        (task,) = self.tasks
        return {task.name: self.cross_entropy(logits, batch, task)}


class MultiLabelModule(CommentModule):
    """Three sigmoids, for an offence at the start, middle and end of a comment.

    A row's loss is the negative log-probability of what is known about it: its three position
    labels, or else only its label, through the noisy-or of the three outputs.
    """

    head = "thirds"

    def losses(self, logits: Mapping[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        if batch.positions is None:
            raise OffspanError("MultiLabelModule needs position labels. Use MultiLabelDataModule.")
        (task,) = self.tasks
        thirds, labels = logits[task.name], batch.labels[task.name]
        by_position = functional.binary_cross_entropy_with_logits(
            thirds, batch.positions.clamp(min=0).float(), reduction="none"
        ).sum(dim=1)
        by_label = functional.nll_loss(
            self.classifier.head(task).log_probabilities(thirds),
            labels,
            ignore_index=MISSING,
            reduction="none",
        )
        by_row = torch.where(batch.positions[:, 0] == MISSING, by_label, by_position)
        return {task.name: by_row.sum() / (labels != MISSING).sum().clamp(min=1)}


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
