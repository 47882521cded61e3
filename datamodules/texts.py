"""Batches for a model that reads text and not tokens."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from offspan.models.batches import Batch, TokenBatch
from offspan.schema import Comment, Task

from .loading import label_indices
from .sampling import Rows


class TextBatches(Dataset[Batch]):
    """Indexed by the rows of a batch, it gives their texts and labels, and no tokens."""

    def __init__(self, comments: Sequence[Comment], tasks: Sequence[Task]) -> None:
        self.comments = comments
        self.tasks = tasks
        self.lengths = np.array([len(comment.text) for comment in comments], dtype=np.int64)

    def __getitem__(self, rows: Rows) -> Batch:
        comments = [self.comments[row] for row in rows.tolist()]
        no_tokens = torch.empty(len(rows), 0, dtype=torch.long)
        return Batch(
            tokens=TokenBatch(no_tokens, no_tokens),
            rows=torch.tensor(rows),
            labels=label_indices(comments, self.tasks),
            positions=None,
            weight=1.0,
            texts=tuple(comment.text for comment in comments),
        )
