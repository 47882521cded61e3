"""Turning word scores into spans."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from offspan.explain.protocols import WordScores
from offspan.schema import Span
from offspan.text.words import Word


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

    def decode(self, words: Sequence[Word], scores: WordScores) -> list[Span]:
        scale = max(scores.values, default=0) if self.relative else 1
        if scale <= 0:
            return []
        scored = zip(words, scores.values, strict=True)
        runs = groupby(scored, key=lambda pair: pair[1] >= self.threshold * scale)
        kept = ([word for word, _ in run] for keep, run in runs if keep)
        return [Span(run[0].start, run[-1].end) for run in kept]
