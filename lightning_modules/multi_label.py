"""The module of the span paper's multilabel experiment."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from offspan.errors import OffspanError
from offspan.models.batches import MISSING, Batch

from .base import CommentModule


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
