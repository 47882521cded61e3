"""How closely two forms of one model agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from offspan.explain.methods import TOKEN
from offspan.predictor import Predictor
from offspan.schema import Result, Span
from offspan.scoring.spans import char_f1

Pairs = Sequence[tuple[Result, Result]]


@dataclass(frozen=True)
class Agreement:
    """An exported model's answers, against those of its original.

    Attributes:
        comments: How many comments both models read.
        same_labels: The share of comments that get the same label in every task.
        mean_difference: Between the two models' probabilities.
        largest_difference: Likewise.
        word_difference: The largest difference in a word's score. `None` without a token head.
        span_f1: The mean character F1 between the two models' spans, on the comments where either
            finds one. `None` without a token head, or if neither finds any.
    """

    comments: int
    same_labels: float
    mean_difference: float
    largest_difference: float
    word_difference: float | None = None
    span_f1: float | None = None


def agreement(original: Predictor, exported: Predictor, texts: Sequence[str]) -> Agreement:
    """Compare their labels, and their spans if a token head gives those in the same pass."""
    has_head = TOKEN in original.methods.by_name
    ours, theirs = (
        model.explain(texts, TOKEN, words=True) if has_head else model.label(texts)
        for model in (original, exported)
    )
    pairs = list(zip(ours, theirs, strict=True))
    differences = [
        abs(probability - other.scores[task][label])
        for result, other in pairs
        for task, scores in result.scores.items()
        for label, probability in scores.items()
    ]
    return Agreement(
        comments=len(pairs),
        same_labels=fmean(result.labels == other.labels for result, other in pairs),
        mean_difference=fmean(differences),
        largest_difference=float(np.max(differences)),  # unlike `max`, it never passes over a NaN
        word_difference=_word_difference(pairs) if has_head else None,
        span_f1=_span_f1(pairs),
    )


def _word_difference(pairs: Pairs) -> float:
    differences = (
        abs(score - other_word.scores[task])
        for result, other in pairs
        for word, other_word in zip(result.words or (), other.words or (), strict=True)
        for task, score in word.scores.items()
    )
    return float(np.max([0.0, *differences]))


def _span_f1(pairs: Pairs) -> float | None:
    def spans(result: Result, task: str) -> list[Span]:
        return [Span(each.start, each.end) for each in result.spans or () if each.task == task]

    both = [(spans(a, task), spans(b, task)) for a, b in pairs for task in a.labels]
    scores = [char_f1(*each) for each in both if any(each)]
    return fmean(scores) if scores else None
