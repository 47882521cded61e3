"""The module of the span paper's baseline and augmented experiments."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from offspan.errors import require
from offspan.models.batches import Batch

from .base import CommentModule


class SingleLabelModule(CommentModule):
    """One label for each comment, learnt by cross-entropy."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(len(self.tasks) == 1, "The data has several tasks. Use MultiTaskModule.")

    def losses(self, logits: Mapping[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        (task,) = self.tasks
        return {task.name: self.cross_entropy(logits, batch, task)}
