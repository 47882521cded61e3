"""A model's own word scores, as an explainer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from offspan.explain.protocols import Backend, Floats, WordScores
from offspan.schema import Task
from offspan.text.passages import Passage

NO_TOKEN_HEAD = (
    "This model has no token head. Use the method occlusion, or train with --model.token_head true."
)
SPAN_CERTAINTY = 0.9
"""The highest probability of having a span that a label can give. Some abuse has no span."""
_TINY = 1e-9
_HIGHEST_POWER = 10  # so that a head which is sure that there is no span can still say so


@dataclass(frozen=True)
class TokenScores:
    """Probabilities of being in a span, from a head that learnt from spans; else log-odds."""

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        if not passages:
            return []
        return list(classifier.predict(passages, word_scores=True).word_scores[task.name])


def span_probabilities(
    logits: Floats, abuse: float, certainty: float = SPAN_CERTAINTY
) -> WordScores:
    """Each word's probability of lying in a span, from one or more (words, scorers) logits.

    The probabilities are raised until some span is as likely as the comment is abusive, up to
    `certainty`. A head that has seen few spans gives low ones, and would leave flagged comments
    without a span.
    """
    log_outside = np.log(np.exp(-np.logaddexp(0, logits)).mean(axis=1).clip(min=_TINY))
    needed = math.log(max(1 - min(abuse, certainty), _TINY)) / min(log_outside.sum(), -_TINY)
    power = min(max(needed, 1), _HIGHEST_POWER)
    return WordScores(tuple((-np.expm1(power * log_outside)).tolist()), "probability")
