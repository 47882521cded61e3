"""Calibrating a probability of abuse by beta calibration (Kull et al., 2017).

It has one weight more than Platt's method. A model that judges a comment by its worst part needs
that, since its low scores are too high while its high scores are about right.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from offspan.errors import require_number
from offspan.scoring.labels import Floats
from offspan.scoring.proportions import Estimate, proportion

BINS = 10

_TINY = 1e-12
_LEAST_WEIGHT = 0.05  # Above 0, so that no two comments change places or come to tie.
_UNCHANGED = np.array([1.0, 1.0, 0.0])
_PULL = 0.1  # towards `_UNCHANGED`; it matters only where the comments leave a weight open
_MOST_STEPS, _HALVINGS = 100, 60


@dataclass(frozen=True)
class Scaling:
    """The calibrated log-odds of a score `p` are `low * log(p) - high * log(1 - p) + shift`."""

    low: float
    high: float
    shift: float

    def __post_init__(self) -> None:
        require_number("A scaling's shift", self.shift)
        for weight in (self.low, self.high):
            require_number("A scaling's weight", weight, least=_LEAST_WEIGHT)

    def __call__(self, scores: ArrayLike) -> Floats:
        low, high, _ = _features(scores)
        return _logistic(self.low * low + self.high * high + self.shift)

    def undone(self, calibrated: float) -> float:
        """The score that has this calibrated probability."""
        below, above = 0.0, 1.0
        for _ in range(_HALVINGS):
            middle = (below + above) / 2
            below, above = (middle, above) if self(middle) < calibrated else (below, middle)
        return above


def fit_scaling(scores: ArrayLike, abusive: ArrayLike) -> Scaling:
    """The rising scaling under which these truths are likeliest."""
    features, truth = np.column_stack(_features(scores)), np.asarray(abusive, dtype=bool)
    # Platt's targets, which keep a few comments that the model sorts perfectly from proving 0 or 1.
    targets = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / ((~truth).sum() + 2))
    fits = (_fit(features, targets, free) for free in ([0, 1, 2], [0, 2], [1, 2], [2]))
    rising = (weights for weights in fits if weights[:2].min() >= _LEAST_WEIGHT)
    return Scaling(*min(rising, key=lambda weights: _loss(features, targets, weights)).tolist())


def _fit(features: Floats, targets: Floats, free: list[int]) -> Floats:
    """Newton's method on the `free` weights. The others stay at their least."""
    weights, own = np.array([_LEAST_WEIGHT, _LEAST_WEIGHT, 0.0]), features[:, free]
    for _ in range(_MOST_STEPS):
        fitted, loss = _logistic(features @ weights), _loss(features, targets, weights)
        gradient = (fitted - targets) @ own + _PULL * (weights - _UNCHANGED)[free]
        curvature = own.T * fitted * (1 - fitted) @ own + _PULL * np.eye(len(free))
        step = np.zeros(len(weights))
        step[free] = np.linalg.solve(curvature, gradient)
        if gradient @ step[free] < 1e-10 * loss:
            break
        while _loss(features, targets, weights - step) > loss:
            step /= 2
        weights = weights - step
    return weights


def _loss(features: Floats, targets: Floats, weights: Floats) -> float:
    logits, pull = features @ weights, _PULL / 2 * ((weights - _UNCHANGED) ** 2).sum()
    return float((np.logaddexp(0, logits) - targets * logits).sum() + pull)


def _features(scores: ArrayLike) -> tuple[Floats, Floats, Floats]:
    values = np.asarray(scores, dtype=np.float64).clip(_TINY, 1 - _TINY)
    return np.log(values), -np.log1p(-values), np.ones_like(values)


def _logistic(logits: Floats) -> Floats:
    probabilities: Floats = np.exp(-np.logaddexp(0, -logits))
    return probabilities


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


def reliability_bins(scores: ArrayLike, abusive: ArrayLike) -> list[ReliabilityBin]:
    """Bins of equal width for the probabilities of abuse, without those that are empty."""
    values, truth = np.asarray(scores, dtype=np.float64), np.asarray(abusive, dtype=bool)
    places = (values * BINS).astype(np.intp).clip(0, BINS - 1)
    counts, sums, hits = (np.bincount(places, each).tolist() for each in (None, values, truth))
    return [
        ReliabilityBin(i / BINS, (i + 1) / BINS, count, sums[i] / count, proportion(hits[i], count))
        for i, count in enumerate(counts)
        if count
    ]


def calibration_error(scores: ArrayLike, abusive: ArrayLike) -> float:
    """Expected calibration error: how far the mean comment's bin is from what its scores say."""
    found = reliability_bins(scores, abusive)
    gaps = [abs(each.mean_score - each.abusive.value) for each in found]
    return float(np.average(gaps, weights=[each.comments for each in found]))
