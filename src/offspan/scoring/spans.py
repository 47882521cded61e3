"""How well predicted spans match gold spans. Every measure lies in [0, 1]."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter, itemgetter
from statistics import fmean
from typing import Any, NamedTuple

from offspan.schema import Comment, Result, Span, Task
from offspan.text.offsets import clip_spans, words_inside
from offspan.text.words import Word, fine_words, split_words

SPAN_MEASURES: tuple[str, ...] = (
    "char_f1",
    "char_f1_under_30",
    "char_f1_30_to_50",
    "char_f1_over_50",
    "char_macro_f1",
    "char_precision",
    "char_recall",
    "marked_share",
    "top_word_hit",
    "word_ap",
    "word_auc",
)

Measures = dict[str, float]

_START = attrgetter("start")


class CharacterCounts(NamedTuple):
    """How many of a comment's characters are predicted, gold, and both."""

    predicted: int
    gold: int
    both: int

    @classmethod
    def of(
        cls, gold: Sequence[Span], predicted: Sequence[Span], limit: float = math.inf
    ) -> "CharacterCounts":
        """Count the offsets below the limit."""
        marked, wanted = covered_length(predicted, limit), covered_length(gold, limit)
        either = (
            covered_length((*predicted, *gold), limit) if marked and wanted else marked + wanted
        )
        return cls(marked, wanted, marked + wanted - either)

    @property
    def f1(self) -> float:
        """F1 of the marked characters, and 1 where neither side has any."""
        total = self.predicted + self.gold
        return 2 * self.both / total if total else 1.0

    def macro_f1(self, length: int) -> float:
        """ViHateT5's measure: the mean F1 of the marked and of the unmarked characters.

        A class that neither side has is left out.
        """
        neither = length - self.predicted - self.gold + self.both
        unmarked = CharacterCounts(length - self.predicted, length - self.gold, neither)
        scores = [each.f1 for each in (self, unmarked) if each.predicted or each.gold]
        return sum(scores) / len(scores) if scores else 1.0

    def measures(self, text: str, in_text: "CharacterCounts") -> Measures:
        """The character measures that are defined for this comment.

        Args:
            in_text: The counts without offsets past the end of the text. Published character F1
                keeps those.
        """
        measures = dict.fromkeys(("char_f1", _length_bucket(text)), self.f1)
        measures["char_macro_f1"] = in_text.macro_f1(len(text))
        if self.predicted or self.gold:
            measures["char_precision"] = self.both / self.predicted if self.predicted else 0.0
        if self.gold:
            measures["char_recall"] = self.both / self.gold
        if text:
            measures["marked_share"] = in_text.predicted / len(text)
        return measures


@dataclass(frozen=True, slots=True)
class SpanPair:
    """A comment's gold spans, and what one system said about the comment.

    Attributes:
        flagged: Whether the system labelled the comment abusive.
        words: The system's score for each word, if it gave any.
    """

    text: str
    gold: Sequence[Span]
    predicted: Sequence[Span]
    flagged: bool
    words: Mapping[Word, float] | None = None

    @classmethod
    def of(cls, comment: Comment, result: Result, task: Task) -> "SpanPair":
        """The pair of a comment that has been annotated for the task, and its result."""
        text, name = comment.text, task.name
        words = {
            Word(word.start, word.end, text[word.start : word.end]): word.scores[name]
            for word in result.words or ()
        }
        flagged = task.flags(result.labels[name])
        return cls(text, comment.spans[name], result.spans_of(name), flagged, words or None)

    def measures(self) -> Measures:
        """Those of `SPAN_MEASURES` that are defined for this comment."""
        measures = self.character_measures(self.predicted)
        if self.words and self.gold:
            measures |= _ranking_measures(self.gold_words(), list(self.words.values()))
        return measures

    def character_measures(self, marked: Sequence[Span]) -> Measures:
        """The measures of any spans against the gold ones, without those of the word scores."""
        in_text = CharacterCounts.of(self.gold, marked, len(self.text))
        return CharacterCounts.of(self.gold, marked).measures(self.text, in_text)

    def gold_words(self) -> list[bool]:
        """For each scored word, whether the gold spans cover at least half of it."""
        return words_inside(list(self.words or ()), clip_spans(self.gold, self.text))


def mistake_cost(marked_words: Any) -> Any:
    """About how much F1 one wrong word costs, from an array or tensor of gold word counts.

    It is far more where one word is marked than where twenty are. A tagger that ignores this
    learns from the few long spans to mark too much everywhere.
    """
    return 1 / (marked_words + 2)


def char_f1(predicted: Iterable[Span], gold: Iterable[Span]) -> float:
    """F1 over one comment's character offsets, and 1 where neither side marks any.

    Example:
        >>> char_f1([Span(0, 4)], [Span(2, 6)])
        0.5
    """
    return CharacterCounts.of(tuple(gold), tuple(predicted)).f1


def span_measures(
    text: str,
    gold: Iterable[Span],
    predicted: Iterable[Span],
    word_scores: Sequence[float] | None = None,
) -> Measures:
    """Those of `SPAN_MEASURES` that are defined for one comment.

    Args:
        word_scores: One score for each of a result's `words`.

    Example:
        >>> span_measures("you moron", [Span(4, 9)], [Span(0, 9)], [0.1, 0.9])["top_word_hit"]
        1.0
    """
    words = None
    if word_scores is not None:
        found = split_words(text)
        if len(word_scores) != len(found):
            found = fine_words(text)  # as a model that folds its text has them
        if len(word_scores) != len(found):
            raise ValueError(f"Got {len(word_scores)} scores for {len(found)} words.")
        words = dict(zip(found, word_scores, strict=True))
    return SpanPair(text, tuple(gold), tuple(predicted), False, words).measures()


def mean_measures(rows: Iterable[Mapping[str, float]]) -> Measures:
    """The mean of each measure over the rows that have it."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    for row in rows:
        for measure, value in row.items():
            values[measure].append(value)
    return {measure: fmean(column) for measure, column in values.items()}


def clean_marked_share(marked: Collection[bool]) -> Measures:
    """The share of clean comments that get a span, given whether each does. None gives nothing."""
    return {"clean_marked_share": fmean(marked)} if marked else {}


def covered_length(spans: Sequence[Span], limit: float = math.inf) -> int:
    """How many offsets from 0 up to the limit lie in some span."""
    # This adds up ranges, not sets of offsets, so a stray offset in the billions costs nothing.
    length = reached = 0
    for span in sorted(spans, key=_START) if len(spans) > 1 else spans:
        start, end = max(span.start, reached), span.end if span.end <= limit else int(limit)
        if start < end:
            length, reached = length + end - start, end
    return length


def _length_bucket(text: str) -> str:
    if len(text) < 30:
        return "char_f1_under_30"
    return "char_f1_30_to_50" if len(text) <= 50 else "char_f1_over_50"


def _ranking_measures(is_gold: Sequence[bool], scores: Sequence[float]) -> Measures:
    """How well the scores rank the gold words first. Words with equal scores share their rank."""
    gold_count = sum(is_gold)
    other_count = len(is_gold) - gold_count
    if not gold_count:
        return {}
    ranked = sorted(zip(scores, is_gold, strict=True), reverse=True)
    ties = [[gold for _, gold in tie] for _, tie in groupby(ranked, key=itemgetter(0))]
    golds_seen = others_seen = 0
    precisions = wins = 0.0
    for tie in ties:
        golds, others = sum(tie), len(tie) - sum(tie)
        golds_seen, others_seen = golds_seen + golds, others_seen + others
        precisions += golds * golds_seen / (golds_seen + others_seen)
        wins += golds * (other_count - others_seen + others / 2)
    measures = {"top_word_hit": fmean(ties[0]), "word_ap": precisions / gold_count}
    if other_count:
        measures["word_auc"] = wins / (gold_count * other_count)
    return measures
