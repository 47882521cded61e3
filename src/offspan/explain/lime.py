"""LIME (Ribeiro et al., 2016): the `lime` package's samples, or fewer that aim at the same fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from offspan.errors import naming_missing_libraries, require_number, require_one_of
from offspan.explain.occlusion import Masks, Occlusion, score_masked
from offspan.explain.protocols import MERGES, Backend, Floats, Merge, WordScores, merge_attributions
from offspan.schema import Task
from offspan.text.passages import Passage

# The `lime` package weighs a copy by its cosine distance, with a kernel of this width.
_KERNEL_WIDTH = 0.25
# The ridge penalty is as strong as the package's is with this many samples.
_PAPER_SAMPLES = 5000
_FIRST_SAMPLES, _FIRST_SAMPLES_FOR_A_WORD = 64, 4
_SHOWN, _HIDDEN = "w", "_"
_FAST_SAMPLES, _FAST_TOLERANCE = 500, 0.05


@dataclass(frozen=True)
class Lime:
    """Fits a linear model to the classifier's answers on copies with words masked.

    Args:
        samples: Masked copies of each comment. Equal copies are scored once.
        seed: Each comment starts from this seed, so its scores do not depend on the others.
        tolerance: Choose the copies that count most, and stop before `samples` once no weight moves
            by more than this share of the largest. Without it, the copies are the `lime` package's.
    """

    samples: int = 5000
    merge: Merge = "noisy_or"
    seed: int = 0
    tolerance: float | None = None

    def __post_init__(self) -> None:
        require_number("lime.samples", self.samples, least=2, whole=True)
        require_number("lime.seed", self.seed, 0, 2**32 - 1, whole=True)
        require_one_of("lime.merge", self.merge, MERGES)
        if self.tolerance is not None:
            require_number(
                "lime.tolerance", self.tolerance, 0, 1, hint="It is a share: 5% is 0.05."
            )

    def faster(self) -> "Lime":
        """The fast setting, unless this has a tolerance of its own."""
        if self.tolerance is not None:
            return self
        return replace(self, samples=min(self.samples, _FAST_SAMPLES), tolerance=_FAST_TOLERANCE)

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        # With one or two words nearly every sample is far from the comment, and weights mislead.
        short = [passage for passage in passages if len(passage) <= 2]
        rest = [passage for passage in passages if len(passage) > 2]
        occluded = Occlusion(self.merge).explain(classifier, short, task)
        found = dict(zip(short, occluded, strict=True))
        for passage, weights in zip(rest, self._weights(classifier, rest, task), strict=True):
            found[passage] = WordScores(merge_attributions(weights, self.merge))
        return [found[passage] for passage in passages]

    def _weights(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[Floats]:
        """Each passage's (targets, words) weights."""
        if self.tolerance is None:
            return [self._by_the_package(classifier, passage, task) for passage in passages]
        fits = [_AdaptiveFit(len(p), self.samples, self.tolerance, self.seed) for p in passages]
        unfinished = list(zip(passages, fits, strict=True))
        while unfinished:
            masks = [fit.next_masks() for _, fit in unfinished]
            scores = score_masked(classifier, [p for p, _ in unfinished], masks, task, self.merge)
            for (_, fit), answers in zip(unfinished, scores, strict=True):
                fit.add(answers)
            unfinished = [(passage, fit) for passage, fit in unfinished if not fit.converged]
        return [fit.weights for fit in fits]

    @naming_missing_libraries()
    def _by_the_package(self, classifier: Backend, passage: Passage, task: Task) -> Floats:
        from lime.lime_text import LimeTextExplainer

        def score(masks: Masks) -> Floats:
            return score_masked(classifier, [passage], [masks], task, self.merge)[0]

        words = len(passage)
        explainer = LimeTextExplainer(
            split_expression=str.split,
            bow=False,
            mask_string=_HIDDEN,
            feature_selection="none",
            random_state=self.seed,
        )
        targets = range(score([[False] * words]).shape[1])
        # lime only chooses which words to hide. Giving it placeholders keeps a user's literal
        # `<mask>` apart from a hidden word.
        explanation = explainer.explain_instance(
            " ".join([_SHOWN] * words),
            lambda texts: score([[word == _HIDDEN for word in t.split()] for t in texts]),
            labels=targets,
            num_samples=self.samples,
        )
        return np.array(
            [[weight for _, weight in sorted(explanation.local_exp[t])] for t in targets]
        )


class _AdaptiveFit:
    """LIME's regression, in rounds that each double the masked copies, until its weights converge.

    The `lime` package draws the number of hidden words uniformly, and then gives most copies almost
    no weight. Here each number is drawn in proportion to its weight, and no copy comes twice. A
    short comment so runs out of copies, and gets the weights that `lime` would reach in the limit.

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
