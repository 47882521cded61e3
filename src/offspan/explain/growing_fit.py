"""LIME's regression, from as few masked copies as its weights need to converge.

The `lime` package draws the number of hidden words uniformly, and then gives most copies almost no
weight. Here each number is drawn in proportion to its weight, and no copy comes twice. A short
comment therefore runs out of copies, and gets the weights that `lime` would reach in the limit.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from offspan.explain.protocols import Floats

# The `lime` package weighs a copy by its cosine distance, with a kernel of this width.
_KERNEL_WIDTH = 0.25
# The ridge penalty is as strong as the package's is with this many samples.
_PAPER_SAMPLES = 5000
_FIRST_SAMPLES, _FIRST_SAMPLES_FOR_A_WORD = 64, 4


class GrowingFit:
    """Asks for masks in rounds, each of which doubles the copies that the weights rest on.

    Attributes:
        weights: (targets, words), from the copies so far.
    """

    def __init__(self, words: int, most: int, tolerance: float, seed: int) -> None:
        self.masks = _masks_in_order(words, most, seed)
        self.tolerance = tolerance
        self.weights: Floats = np.empty((0, words))
        self.converged = False
        self._answers: list[Floats] = []

    def next_masks(self) -> list[list[bool]]:
        done = sum(map(len, self._answers))
        first = max(_FIRST_SAMPLES, _FIRST_SAMPLES_FOR_A_WORD * self.masks.shape[1])
        masks: list[list[bool]] = self.masks[done : max(first, 2 * done)].tolist()
        return masks

    def add(self, answers: Floats) -> None:
        """Take the (samples, targets) probabilities of `next_masks`."""
        self._answers.append(answers)
        known = np.concatenate(self._answers, dtype=np.float64)
        masks = self.masks[: len(known)]
        hidden = masks.sum(axis=1)
        shares = _total_weights(masks.shape[1])[hidden] / np.bincount(hidden)[hidden]
        before, self.weights = self.weights, _ridge(~masks, known, shares)
        moved = np.abs(self.weights - before).max() if len(before) else math.inf
        largest = np.abs(self.weights).max()
        self.converged = len(known) == len(self.masks) or bool(moved <= self.tolerance * largest)


def _ridge(shown: NDArray[np.bool_], answers: Floats, weights: Floats) -> Floats:
    """The (targets, words) coefficients of a weighted ridge regression with an intercept."""
    centred = shown - np.average(shown, axis=0, weights=weights)
    weighted = centred.T * weights
    penalised = weighted @ centred + np.eye(shown.shape[1])
    return np.linalg.solve(penalised, weighted @ answers).astype(np.float64).T


def _total_weights(words: int) -> Floats:
    """The summed weight of the paper's samples, for each number of hidden words."""
    distance = 1 - np.sqrt(1 - np.arange(words + 1) / words)
    draws = np.array([1, *[(_PAPER_SAMPLES - 1) / words] * words])
    mass: Floats = draws * np.exp(-((distance / _KERNEL_WIDTH) ** 2) / 2)
    return mass


@lru_cache(maxsize=64)
def _masks_in_order(words: int, most: int, seed: int) -> NDArray[np.bool_]:
    """Distinct (samples, words) masks, of which any prefix follows `_total_weights`."""
    turns = [
        (np.arange(min(most, math.comb(words, size))) + 0.5) / mass
        for size, mass in enumerate(_total_weights(words))
    ]
    sizes = np.repeat(np.arange(words + 1), list(map(len, turns)))
    sizes = sizes[np.argsort(np.concatenate(turns), kind="stable")[:most]]
    masks, rng = np.zeros((len(sizes), words), dtype=np.bool_), np.random.default_rng(seed)
    for size in np.unique(sizes).tolist():
        rows = np.flatnonzero(sizes == size)
        masks[rows[:, None], _subsets(words, size, len(rows), rng)] = True
    return masks


def _subsets(words: int, size: int, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """(count, size) places of words, with no two rows alike."""
    if math.comb(words, size) <= 2 * count:
        every = np.array(list(combinations(range(words), size)), dtype=np.intp)
        return rng.permutation(every)[:count]
    drawn: dict[tuple[int, ...], None] = {}
    while len(drawn) < count:
        drawn[tuple(sorted(rng.choice(words, size, replace=False).tolist()))] = None
    return np.array(list(drawn), dtype=np.intp)
