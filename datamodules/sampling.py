"""Which rows make up each batch. It depends on the seed and the epoch, never on the devices."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offspan.schema import Comment, Task

Rows = NDArray[np.int64]

_BATCHES_SORTED_TOGETHER = 50
_MOST_REPEATS = 10
_SPAN_ROW_REPEATS = 3


@dataclass(frozen=True)
class TrainingOrder:
    """Shuffled batches, each of rows of about the same length.

    Attributes:
        lengths: Each row's number of tokens.
        epoch_rows: How many rows an epoch draws.
        shares: Each row's share of the draws. Without them no row comes twice before every
            row has come once, even where that takes several epochs.
        always: How many of the last rows are in every epoch, on top of those that are drawn.
    """

    lengths: Rows
    batch_size: int
    epoch_rows: int
    seed: int
    shares: NDArray[np.float64] | None = None
    always: int = 0

    def __len__(self) -> int:
        return -(-(self.epoch_rows + self.always) // self.batch_size)

    def batches(self, epoch: int) -> list[Rows]:
        rng = np.random.default_rng([self.seed, epoch, 0])
        rows = self._next_rows(epoch) if self.shares is None else self._draw(self.shares, rng)
        if self.always:
            rows = rng.permutation(np.append(rows, np.arange(len(self.lengths))[-self.always :]))
        batches = [
            group[batch]
            for group in _cut(rows, self.batch_size * _BATCHES_SORTED_TOGETHER)
            for batch in batches_by_length(self.lengths[group], self.batch_size)
        ]
        return [batches[index] for index in rng.permutation(len(batches))]

    def _next_rows(self, epoch: int) -> Rows:
        total = len(self.lengths) - self.always
        first_pass, start = divmod(epoch * self.epoch_rows, total)
        numbers = range(first_pass, first_pass + 1 + (start + self.epoch_rows) // total)
        passes = [np.random.default_rng([self.seed, n, 1]).permutation(total) for n in numbers]
        return np.concatenate(passes)[start : start + self.epoch_rows]

    def _draw(self, shares: NDArray[np.float64], rng: np.random.Generator) -> Rows:
        # Evenly spaced draws give each row its expected count to within one, so fewer rows go
        # unseen than with independent draws.
        order = rng.permutation(len(shares))
        points = (np.arange(self.epoch_rows) + rng.random()) / self.epoch_rows
        edges = np.cumsum(shares[order])
        return rng.permutation(order[np.searchsorted(edges[:-1], points * edges[-1], "right")])


def batches_by_length(lengths: Rows, batch_size: int) -> list[Rows]:
    """Every row once, from the longest to the shortest."""
    return _cut(np.argsort(-lengths, kind="stable"), batch_size)


def training_shares(
    comments: Sequence[Comment], tasks: Sequence[Task], balance: bool
) -> NDArray[np.float64] | None:
    """Each comment's probability in a draw, or `None` if all are equal.

    Rows that have spans but no labels are few, so they are drawn more often, up to half the time.
    """
    for_spans = np.array([bool(comment.spans) and not comment.labels for comment in comments])
    if not for_spans.any():
        return class_uniform_shares(comments, tasks) if balance else None
    others = class_uniform_shares(comments, tasks) if balance else ~for_spans / (~for_spans).sum()
    part = min(0.5, _SPAN_ROW_REPEATS * for_spans.mean())
    shares: NDArray[np.float64] = (1 - part) * others + part * for_spans / for_spans.sum()
    return shares


def class_uniform_shares(comments: Sequence[Comment], tasks: Sequence[Task]) -> NDArray[np.float64]:
    """Each comment's probability if a draw picks a task, one of its labels, then a comment.

    A very rare label is drawn less often than that, or the model would memorise its few comments.
    """
    shares = np.zeros(len(comments))
    for task in tasks:
        labels = [comment.labels.get(task.name) for comment in comments]
        counts = Counter(label for label in labels if label is not None)
        most = _MOST_REPEATS / max(counts.total(), 1)
        each = {label: min(1 / (len(counts) * count), most) for label, count in counts.items()}
        shares += [0 if label is None else each[label] for label in labels]
    normalised: NDArray[np.float64] = shares / shares.sum()
    return normalised


def _cut(rows: Rows, size: int) -> list[Rows]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
