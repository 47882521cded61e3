"""Integrated Gradients (Sundararajan et al., 2017), for a backend that offers gradients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from offspan.errors import OffspanError, require_number, require_one_of
from offspan.explain.protocols import MERGES, Backend, Floats, Merge, WordScores, merge_attributions
from offspan.schema import Task
from offspan.text.passages import Passage

_FAST_TOLERANCE = 0.1


class Attributions(NamedTuple):
    """Unscaled (targets, tokens) attributions, and the (targets,) change that they explain."""

    by_token: Floats
    change: Floats


@runtime_checkable
class Differentiable(Protocol):
    """A backend that can integrate its gradients."""

    def integrate_gradients(
        self, passages: Sequence[Passage], task: Task, settings: "IntegratedGradients"
    ) -> list[Attributions]:
        """The whole model's attributions for each passage."""


@dataclass(frozen=True)
class IntegratedGradients:
    """Integrates gradients from a baseline of start, padding and end tokens to the comment.

    Args:
        steps: Points on the path from the baseline.
        tolerance: Add points where the probability changes most, and stop before `steps` once the
            completeness error is at most this share of all its rises and falls on the path.
            Without it, captum takes all the steps.
    """

    steps: int = 50
    merge: Merge = "noisy_or"
    tolerance: float | None = None

    def __post_init__(self) -> None:
        require_number("ig.steps", self.steps, least=2, whole=True)
        require_one_of("ig.merge", self.merge, MERGES)
        if self.tolerance is not None:
            require_number("ig.tolerance", self.tolerance, 0, 1, hint="It is a share: 10% is 0.1.")

    def faster(self) -> "IntegratedGradients":
        """The fast setting, unless this has a tolerance of its own."""
        return replace(self, tolerance=_FAST_TOLERANCE) if self.tolerance is None else self

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        attributed = differentiable(classifier).integrate_gradients(passages, task, self)
        return [self._word_scores(p, *each) for p, each in zip(passages, attributed, strict=True)]

    def _word_scores(self, passage: Passage, by_token: Floats, change: Floats) -> WordScores:
        unit_length = by_token / np.linalg.norm(by_token, axis=1, keepdims=True).clip(min=1e-12)
        starts = np.cumsum([0, *map(len, passage.tokens[:-1])])
        by_word = np.add.reduceat(unit_length, starts, axis=1)
        error = float(np.abs(by_token.sum(axis=1) - change).max())
        return WordScores(merge_attributions(by_word, self.merge), completeness_error=error)


def differentiable(classifier: Backend) -> Differentiable:
    """The same backend, or an error if it has no gradients."""
    if not isinstance(classifier, Differentiable):
        raise OffspanError(
            "The method ig needs gradients, which an exported model does not have. "
            "Choose another method, or use the model that it was exported from."
        )
    return classifier
