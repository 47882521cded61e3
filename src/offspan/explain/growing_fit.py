"""LIME's regression, from as few masked copies as it takes for the weights to settle.

The `lime` package draws how many words to hide evenly, and then weighs most copies nearly to
nothing. Here each number is drawn as often as it weighs, and no copy comes twice. So a short
comment runs out of copies, and gets the weights that `lime` tends to.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from offspan.explain.decoders import Floats

_KERNEL_WIDTH = 0.25  # of the cosine distance, as in `lime`
_PAPER_SAMPLES = 5000  # the ridge penalty of 1 is set against this many
_FIRST_SAMPLES, _FIRST_SAMPLES_FOR_A_WORD = 64, 4


class GrowingFit:
    """Asks for masks in rounds, each of which doubles the copies that the weights rest on.

    Attributes:
        weights: (targets, words), from the copies so far.
    """

    def __init__(self, words: int, most: int, tolerance: float, seed: int) -> None:
        self.masks = _masks_by_need(words, most, seed)
        self.tolerance = tolerance
        self.weights: Floats = np.empty((0, words))
        self.settled = False
        self._answers: list[NDArray[np.floating]] = []

    def next_masks(self) -> list[list[bool]]:
        done = sum(map(len, self._answers))
        first = max(_FIRST_SAMPLES, _FIRST_SAMPLES_FOR_A_WORD * self.masks.shape[1])
        masks: list[list[bool]] = self.masks[done : max(first, 2 * done)].tolist()
        return masks

    def add(self, answers: NDArray[np.floating]) -> None:
        """Take the (samples, targets) probabilities of `next_masks`."""
        from sklearn.linear_model import Ridge  # slow to import

        self._answers.append(answers)
        known = np.concatenate(self._answers, dtype=np.float64)
        masks = self.masks[: len(known)]
        hidden = masks.sum(axis=1)
        shares = _mass(masks.shape[1])[hidden] / np.bincount(hidden)[hidden]
        fit = Ridge(alpha=1).fit(~masks, known, sample_weight=shares)
        before, self.weights = self.weights, fit.coef_.reshape(known.shape[1], -1)
        moved = np.abs(self.weights - before).max() if len(before) else math.inf
        largest = np.abs(self.weights).max()
        self.settled = len(known) == len(self.masks) or bool(moved <= self.tolerance * largest)


def _mass(words: int) -> Floats:
    """What the paper's samples weigh together, by how many words they hide."""
    distance = 1 - np.sqrt(1 - np.arange(words + 1) / words)
    draws = np.array([1, *[(_PAPER_SAMPLES - 1) / words] * words])
    mass: Floats = draws * np.exp(-((distance / _KERNEL_WIDTH) ** 2) / 2)
    return mass


@lru_cache(maxsize=64)
def _masks_by_need(words: int, most: int, seed: int) -> NDArray[np.bool_]:
    """Distinct (samples, words) masks, of which any first part is spread as the mass is."""
    turns = [
        (np.arange(min(most, math.comb(words, size))) + 0.5) / mass
        for size, mass in enumerate(_mass(words))
    ]
    sizes = np.repeat(np.arange(words + 1), list(map(len, turns)))
    sizes = sizes[np.argsort(np.concatenate(turns), kind="stable")[:most]]
    masks, chance = np.zeros((len(sizes), words), dtype=np.bool_), np.random.default_rng(seed)
    for size in np.unique(sizes).tolist():
        rows = np.flatnonzero(sizes == size)
        masks[rows[:, None], _subsets(words, size, len(rows), chance)] = True
    return masks


def _subsets(words: int, size: int, count: int, chance: np.random.Generator) -> NDArray[np.intp]:
    """(count, size) places of words, with no two rows alike."""
    if math.comb(words, size) <= 2 * count:
        every = np.array(list(combinations(range(words), size)), dtype=np.intp)
        return chance.permutation(every)[:count]
    drawn: dict[tuple[int, ...], None] = {}
    while len(drawn) < count:
        drawn[tuple(sorted(chance.choice(words, size, replace=False).tolist()))] = None
    return np.array(list(drawn), dtype=np.intp)
