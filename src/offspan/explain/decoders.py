"""Turning word scores into spans, by rules that need no span labels."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress, count, filterfalse, pairwise
from operator import mul

import numpy as np

from offspan.errors import require, require_number
from offspan.explain.protocols import Decoder, Floats, WordScores
from offspan.schema import Span
from offspan.text.words import Word, ends_a_clause, has_letters, is_punctuation, without_punctuation

# How much of a word's evidence reaches the next word, and the next across punctuation.
_CARRY, _CARRY_ACROSS_CLAUSES = 0.5, 0.2
_TEMPERATURE = 0.8
_WEIGHT_WITHOUT_LETTERS = 0.1
_WIDEST_GAP = 2
_USUAL_WORDS = 30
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
        trim: Leave the punctuation at both ends out of a span.
    """

    recall_weight: float = 1.0
    trim: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        require_number(
            "recall_weight", self.recall_weight, 0.01, 100, hint="Try 0.5 for tighter spans."
        )

    def decode(self, words: Sequence[Word], scores: WordScores) -> list[Span]:
        return _spans(words, self.choose(words, scores), self.trim) if words else []

    def choose(self, words: Sequence[Word], scores: WordScores) -> list[bool]:
        """Whether to keep each word."""
        # On the few words of a comment, plain Python is several times faster than NumPy.
        array = self.probabilities(words, scores)
        probabilities: list[float] = array.tolist()
        sizes = [word.end - word.start + 1 for word in words]  # with a space
        squared = self.recall_weight**2
        gold = squared * sum(map(mul, probabilities, sizes))
        best, lowest, hits, marked = -1.0, 0.0, 0.0, 0
        for probability, size in sorted(zip(probabilities, sizes, strict=True), reverse=True):
            hits += probability * size
            marked += size
            if (expected := (1 + squared) * hits / (gold + marked)) > best:
                best, lowest = expected, probability
        # Marking nothing scores 1 if there is no gold span, and else 0.
        if self.probability_of_no_span(array, scores) > best:
            return [False] * len(words)
        # Words that tie stay together, or the earlier ones would be preferred.
        lowest *= 1 - 1e-9
        return [probability >= lowest for probability in probabilities]

    def probabilities(self, words: Sequence[Word], scores: WordScores) -> Floats:
        """Each word's probability of lying in a span."""
        require(
            scores.kind == "probability",
            "The decoder expected_f1 needs word probabilities, as from a token head that learnt "
            "from spans. Use the decoder phrase, or fit one with `offspan calibrate`.",
        )
        return np.array(scores.values)

    def probability_of_no_span(self, probabilities: Floats, scores: WordScores) -> float:
        return float((1 - probabilities).prod())


@dataclass(frozen=True)
class PhraseDecoder(ExpectedF1Decoder):
    """Grows key words into phrases. It needs no span labels, and prefers no place in a comment.

    Scores are smoothed within clauses, and become probabilities of lying in a span. Scores that
    already are such probabilities are used as they are.

    Args:
        span_words: About how many words of an abusive comment are to be marked. With null, the
            width follows the evidence: one word if it stands out, and a phrase if none does.
        margin: Where the width follows the evidence, how far a word's log-odds must exceed half
            of the comment's highest. A lower margin gives wider spans.
    """

    span_words: float | None = 5.0
    margin: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("margin", self.margin, -100, 100)
        if self.span_words is not None:
            require_number("span_words", self.span_words)
            require(self.span_words > 0, f"span_words is {self.span_words}. It must be above 0.")

    def choose(self, words: Sequence[Word], scores: WordScores) -> list[bool]:
        kept = super().choose(words, scores)
        if self.span_words and always_marks(self, scores):
            _close_gaps(words, kept, self.span_words * min(self.recall_weight, 1) // 2)
        return kept

    def probabilities(self, words: Sequence[Word], scores: WordScores) -> Floats:
        if scores.kind == "probability":
            return np.array(scores.values)
        odds = log_odds(scores).tolist()
        carries = [_CARRY_ACROSS_CLAUSES if ends_a_clause(word) else _CARRY for word in words]
        smooth = _smoothed(odds, carries)
        if self.span_words is None:
            # Each word of a long comment is less likely to be marked, or they would swamp the peak.
            bar = max(odds) / 2 + self.margin + max(0, math.log(len(words) / _USUAL_WORDS))
            # This is the logistic function, in a form that never overflows.
            return np.array([(1 + math.tanh((x - bar) / 2)) / 2 for x in map(max, odds, smooth)])
        highest = max(smooth)
        weights = [
            math.exp((value - highest) / _TEMPERATURE)
            * (1 if has_letters(word) else _WEIGHT_WITHOUT_LETTERS)
            for value, word in zip(smooth, words, strict=True)
        ]
        rate = self.span_words / sum(weights)
        return np.array([-math.expm1(-rate * weight) for weight in weights])

    def probability_of_no_span(self, probabilities: Floats, scores: WordScores) -> float:
        if always_marks(self, scores):
            return 0.0
        return super().probability_of_no_span(probabilities, scores)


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


def _smoothed(values: list[float], carries: list[float]) -> list[float]:
    """Each word's weighted mean of all values. A weight is the product of the carries between."""
    # A mean, since a sum would favour the middle of a comment.
    from_before, total, weight = [], 0.0, 0.0
    for value, carry in zip(values, carries, strict=True):
        from_before.append((total := total + value, weight := weight + 1))
        total, weight = total * carry, weight * carry
    means, total, weight = [], 0.0, 0.0
    for value, carry in zip(reversed(values), reversed(carries), strict=True):
        total, weight = total * carry, weight * carry
        earlier_total, earlier_weight = from_before.pop()
        means.append((earlier_total + total) / (earlier_weight + weight))
        total, weight = total + value, weight + 1
    return means[::-1]


def _close_gaps(words: Sequence[Word], kept: list[bool], widest: float) -> None:
    """Also keep the few words that lie between two kept ones in the same clause."""
    for left, right in pairwise(list(compress(count(), kept))):
        is_short = 1 < right - left <= 1 + min(widest, _WIDEST_GAP)
        if is_short and not any(map(ends_a_clause, words[left:right])):
            kept[left:right] = [True] * (right - left)


def _spans(words: Sequence[Word], kept: Iterable[bool], trim: bool = False) -> list[Span]:
    runs: list[list[Word]] = [[]]
    for word, keep in zip(words, kept, strict=True):
        if keep:
            runs[-1].append(word)
        elif runs[-1]:
            runs.append([])
    return [_trimmed(run) if trim else Span(run[0].start, run[-1].end) for run in runs if run]


def _trimmed(run: Sequence[Word]) -> Span:
    """From the first to the last character that is not punctuation, if there is any."""
    first = next(filterfalse(is_punctuation, run), run[0])
    last = next(filterfalse(is_punctuation, reversed(run)), run[-1])
    start, end = without_punctuation(first.text).start, without_punctuation(last.text).stop
    return Span(first.start + start, last.start + end)
