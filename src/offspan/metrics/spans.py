"""Character F1 as a metric."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from offspan.schema import Span
from offspan.scoring.spans import SPAN_MEASURES, span_measures


class CharF1(Metric):
    """Character F1, its length buckets and the measures beside it, each a mean over comments.

    `compute` leaves out a measure that no comment had, such as an empty bucket.
    """

    full_state_update = False
    totals: Tensor
    counts: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for state in ("totals", "counts"):
            self.add_state(state, torch.zeros(len(SPAN_MEASURES)), dist_reduce_fx="sum")

    def update(
        self,
        text: str,
        gold: Sequence[Span],
        predicted: Sequence[Span],
        word_scores: Sequence[float] | None = None,
    ) -> None:
        """Add one comment."""
        measures = span_measures(text, gold, predicted, word_scores)
        self.totals += self.totals.new_tensor([measures.get(name, 0) for name in SPAN_MEASURES])
        self.counts += self.counts.new_tensor([name in measures for name in SPAN_MEASURES])

    def compute(self) -> dict[str, Tensor]:
        states = zip(SPAN_MEASURES, self.totals, self.counts, strict=True)
        return {name: total / count for name, total, count in states if count}
