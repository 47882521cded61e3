"""Turning word scores into spans, by rules that need no span labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from offspan.errors import require, require_number
from offspan.explain.protocols import Decoder, Floats, WordScores
from offspan.schema import Span
from offspan.text.words import Word, ends_a_clause, has_letters

# How much of a word's evidence reaches the next word, and the next across punctuation.
_CARRY, _CARRY_ACROSS_CLAUSES = 0.5, 0.2
_TEMPERATURE = 0.8
_WEIGHT_WITHOUT_LETTERS = 0.1
_WIDEST_GAP = 2
_HIGHEST_PROBABILITY = 1 - 1e-6


@dataclass(frozen=True)
class ThresholdDecoder:
    """The span paper's decoder. Neighbouring kept words form one span.

    Args:
        threshold: Words that score at least this are kept. The paper's value is negative, so it
            keeps most words.
        relative: Take the threshold as a share of the comment's highest score, which suits every
            explainer. Where no word scores above 0, none is kept.
    """

    threshold: float = -0.01
    relative: bool = False

    def __post_init__(self) -> None:
        require_number("The decoder's threshold", self.threshold)

    def decode(self, words: Sequence[Word], scores: WordScores) -> list[Span]:
        scale = max(scores.values, default=0) if self.relative else 1
        if scale <= 0:
            return []
        return _spans(words, (value >= self.threshold * scale for value in scores.values))


@dataclass(frozen=True)
class ExpectedF1Decoder:
    """Keeps the likeliest words, as many as give the highest expected character F1, or none.

    Args:
        recall_weight: The β of the F-score: how many times as much recall counts as precision.
            Below 1, spans get tighter.
    """

    recall_weight: float = 1.0

    def __post_init__(self) -> None:
        require_number(
            "recall_weight", self.recall_weight, 0.01, 100, hint="Try 0.5 for tighter spans."
        )

    def decode(self, words: Sequence[Word], scores: WordScores) -> list[Span]:
        return _spans(words, self.choose(words, scores)) if words else []

    def choose(self, words: Sequence[Word], scores: WordScores) -> NDArray[np.bool_]:
        """Whether to keep each word."""
        probabilities = self.probabilities(words, scores)
        order = np.argsort(-probabilities, kind="stable")
        sizes = np.array([word.end - word.start + 1 for word in words])[order]  # with a space
        hits, squared = np.cumsum(probabilities[order] * sizes), self.recall_weight**2
        expected = (1 + squared) * hits / (squared * hits[-1] + np.cumsum(sizes))
        # Marking nothing scores 1 if there is no gold span, and else 0.
        if self.probability_of_no_span(probabilities, scores) > expected.max():
            return np.zeros(len(words), dtype=np.bool_)
        # Words that tie stay together, or the earlier ones would be preferred.
        return probabilities >= float(probabilities[order[expected.argmax()]]) * (1 - 1e-9)

    def probabilities(self, words: Sequence[Word], scores: WordScores) -> Floats:
        """Each word's probability of lying in a span."""
        require(
            scores.kind == "probability",
            "The decoder expected_f1 needs word probabilities, as from a token head that learnt "
            "from spans. Use the decoder phrase, or fit one with `offspan calibrate`.",
        )
        return np.array(scores.values)

    def probability_of_no_span(self, probabilities: Floats, scores: WordScores) -> float:
        return float(np.prod(1 - probabilities))


@dataclass(frozen=True)
class PhraseDecoder(ExpectedF1Decoder):
    """Grows key words into phrases. It needs no span labels, and prefers no place in a comment.

    Scores are smoothed within clauses, the expected length of a span is divided among the words,
    and small gaps inside a clause are closed. Probabilities of lying in a span need none of this,
    and are used as they are.

    Args:
        span_words: About how many words of an abusive comment are to be marked.
    """

    span_words: float = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("span_words", self.span_words)
        require(self.span_words > 0, f"span_words is {self.span_words}. It must be above 0.")

    def choose(self, words: Sequence[Word], scores: WordScores) -> NDArray[np.bool_]:
        kept = super().choose(words, scores)
        widest = min(_WIDEST_GAP, self.span_words * min(self.recall_weight, 1) // 2)
        if always_marks(self, scores):
            for left, right in pairwise(np.flatnonzero(kept).tolist()):
                if right - left <= 1 + widest and not any(map(ends_a_clause, words[left:right])):
                    kept[left:right] = True
        return kept

    def probabilities(self, words: Sequence[Word], scores: WordScores) -> Floats:
        if scores.kind == "probability":
            return np.array(scores.values)
        carries = [_CARRY_ACROSS_CLAUSES if ends_a_clause(word) else _CARRY for word in words]
        places = np.cumsum(np.log([1, *carries[:-1]]))
        kernel = np.exp(-np.abs(places[:, None] - places))
        # A mean, since a sum would favour the middle of a comment.
        smooth = kernel @ log_odds(scores) / kernel.sum(axis=1)
        weights = np.exp((smooth - smooth.max()) / _TEMPERATURE)
        weights *= [1 if has_letters(word) else _WEIGHT_WITHOUT_LETTERS for word in words]
        probabilities: Floats = -np.expm1(-self.span_words * weights / weights.sum())
        return probabilities

    def probability_of_no_span(self, probabilities: Floats, scores: WordScores) -> float:
        return (
            0.0
            if always_marks(self, scores)
            else super().probability_of_no_span(probabilities, scores)
        )


def always_marks(decoder: Decoder, scores: WordScores) -> bool:
    """Whether the decoder always marks some word, so that only the label can prevent a span."""
    return isinstance(decoder, PhraseDecoder) and scores.kind != "probability"


def log_odds(scores: WordScores) -> Floats:
    """Any explainer's scores on one scale. Attributions have none, so they are standardised."""
    values = np.array(scores.values, dtype=np.float64)
    if scores.kind == "probability":
        probabilities = values.clip(1 - _HIGHEST_PROBABILITY, _HIGHEST_PROBABILITY)
        values = np.log(probabilities / (1 - probabilities))
    elif scores.kind == "attribution":
        values = (values - values.mean()) / max(values.std(), 1e-12)
    return values


def _spans(words: Sequence[Word], kept: Iterable[bool]) -> list[Span]:
    runs = groupby(zip(words, kept, strict=True), key=lambda pair: pair[1])
    phrases = ([word for word, _ in run] for keep, run in runs if keep)
    return [Span(phrase[0].start, phrase[-1].end) for phrase in phrases]
