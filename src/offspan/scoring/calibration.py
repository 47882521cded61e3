"""Whether a probability of abuse means what it says."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from offspan.scoring.proportions import Estimate, proportion

BINS = 10


@dataclass(frozen=True)
class ReliabilityBin:
    """The comments whose scores lie from `start` up to `end`.

    Attributes:
        abusive: The share of them that is abusive. In a calibrated model it equals `mean_score`.
    """

    start: float
    end: float
    comments: int
    mean_score: float
    abusive: Estimate


def reliability_bins(
    scores: ArrayLike, abusive: ArrayLike, bins: int = BINS
) -> list[ReliabilityBin]:
    """Bins of equal width, without those that are empty.

    Args:
        scores: Each comment's probability of not being clean.
        abusive: Whether each comment truly is not.
    """
    values, truth = np.asarray(scores, dtype=np.float64), np.asarray(abusive, dtype=bool)
    places = (values * bins).astype(np.intp).clip(0, bins - 1)
    counts, sums, hits = (np.bincount(places, each).tolist() for each in (None, values, truth))
    return [
        ReliabilityBin(i / bins, (i + 1) / bins, count, sums[i] / count, proportion(hits[i], count))
        for i, count in enumerate(counts)
        if count
    ]


def calibration_error(scores: ArrayLike, abusive: ArrayLike, bins: int = BINS) -> float:
    """Expected calibration error: how far the mean comment's bin is from what its scores say."""
    found = reliability_bins(scores, abusive, bins)
    gaps = [abs(each.mean_score - each.abusive.value) for each in found]
    return float(np.average(gaps, weights=[each.comments for each in found]))
