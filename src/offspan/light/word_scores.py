"""The n-grams' word scores, which they learn from comment labels and from gold spans."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from offspan.explain.protocols import Floats
from offspan.light.weights import Arrays, NgramWeights
from offspan.schema import Task
from offspan.text.cleaning import Cleaning
from offspan.text.ngrams import Integers
from offspan.text.passages import Passage
from offspan.text.words import Word, ends_a_clause, has_letters

NEIGHBOURS = (-1, 0, 1)
"""Whose spelling a tagger reads: the word before, the word itself, and the word after."""

CASES = 4
"""A tagger's logits for a word: if the word before is outside a span, if that word is inside one,
and the same two for the word after."""

_TINY = 1e-12
_NEAR = range(-3, 4)
_FADE = 0.6


@dataclass(frozen=True, eq=False)
class WordRows:
    """The words of several passages, one after another.

    Attributes:
        texts: Each word after cleaning.
        counts: The number of words of each passage that has any.
        slices: Where the words of each passage lie.
    """

    words: Sequence[Word]
    texts: Sequence[str]
    counts: Integers
    slices: Sequence[slice]

    @classmethod
    def of(
        cls, passages: Sequence[Passage], cleaning: Cleaning, unchanged: Collection[int] = ()
    ) -> Self:
        """The words of these passages.

        Args:
            unchanged: The places of the passages that cleaning is known to leave as they are.
        """
        words = [word for passage in passages for word in passage.words]
        counts = [len(passage.words) for passage in passages]
        others = (each for place, each in enumerate(passages) if place not in unchanged)
        cleaned = iter(cleaning.words(word for passage in others for word in passage.words))
        texts = [
            word.text if place in unchanged else next(cleaned)
            for place, passage in enumerate(passages)
            for word in passage.words
        ]
        return cls(
            words,
            texts,
            np.array([count for count in counts if count], np.int64),
            list(starmap(slice, pairwise([0, *accumulate(counts)]))),
        )

    @cached_property
    def starts(self) -> Integers:
        """Where each passage begins."""
        starts: Integers = self.counts.cumsum() - self.counts
        return starts

    @cached_property
    def before(self) -> Integers:
        """For each word, the number of words before it in its passage."""
        before: Integers = np.arange(len(self.words)) - self.spread(self.starts)
        return before

    @cached_property
    def after(self) -> Integers:
        """For each word, the number of words after it in its passage."""
        after: Integers = self.spread(self.counts) - 1 - self.before
        return after

    def spread(self, by_passage: NDArray[Any]) -> NDArray[Any]:
        """Give each word its passage's value."""
        return by_passage.repeat(self.counts)

    def has_neighbour(self, step: int) -> NDArray[np.bool_]:
        """Whether the passage has a word this many places after each word."""
        return self.after >= step if step > 0 else self.before >= -step

    def neighbour(self, values: NDArray[Any], step: int) -> NDArray[Any]:
        """The value of the word this many places after each word, or 0 if there is none."""
        places = np.arange(step, step + len(values))
        found: NDArray[Any] = values.take(places, mode="clip") * self.has_neighbour(step)
        return found

    def from_neighbours(self, shares: Floats) -> Floats:
        """What each word receives, from the (words, `NEIGHBOURS`) shares that each word gives."""
        received: Floats = np.sum(list(map(self.neighbour, shares.T, NEIGHBOURS)), axis=0)
        return received

    def total(self, values: Floats) -> Floats:
        """Give each word the sum of the values in its passage."""
        return self.spread(np.add.reduceat(values, self.starts))


@dataclass(frozen=True, eq=False)
class SpanTagger:
    """Logistic regressions that tell at each word whether a span begins, goes on or ends.

    They form a Markov chain from the left and one from the right, which are averaged.

    Attributes:
        spelling: One output for each of `NEIGHBOURS`. All `CASES` share it.
        features: (features, cases) The weights of each of `word_features`, and last the biases.
    """

    spelling: NgramWeights
    features: Floats

    def __post_init__(self) -> None:
        one_word = WordRows.of([Passage((Word(0, 1, "a"),), ())], Cleaning())
        if not np.isfinite(self.logits(one_word, np.zeros(1))).all():
            raise ValueError("a weight of its span tagger is not a number")

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        """The tagger that `arrays` saved."""
        return cls(NgramWeights.from_arrays(arrays, prefix), arrays[f"{prefix}features"])

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        """All that is saved."""
        return self.spelling.arrays(prefix) | {f"{prefix}features": self.features}

    def logits(self, rows: WordRows, log_odds: Floats) -> Floats:
        """Each word's log-odds of lying in a span, given those that comment labels gave it."""
        begins, goes_on, ends, goes_back = (1 + np.tanh(self.case_logits(rows, log_odds) / 2)) / 2
        from_left = _chain(begins, goes_on, rows.before == 0)
        from_right = _chain(ends[::-1], goes_back[::-1], rows.after[::-1] == 0)[::-1]
        inside = ((from_left + from_right) / 2).clip(_TINY, 1 - _TINY)
        tagged: Floats = np.log(inside / (1 - inside))
        return tagged

    def case_logits(self, rows: WordRows, log_odds: Floats) -> Floats:
        """The (`CASES`, words) logits of the regressions."""
        spelling = rows.from_neighbours(self.spelling.logits(rows.texts))
        logits: Floats = self.features[-1, :, None] + spelling
        # A matrix product would round differently in batches of different sizes.
        for weights, column in zip(self.features[:-1], word_features(rows, log_odds), strict=True):
            logits += weights[:, None] * column
        return logits


class WordModels:
    """For each task that has them, its word log-odds, and the tagger that gold spans taught."""

    def __init__(self, tasks: Sequence[Task], arrays: Arrays) -> None:
        self._names = [task.name for task in tasks if task.clean]
        self.odds: dict[str, NgramWeights] = {}
        self.taggers: dict[str, SpanTagger] = {}
        for index, task in enumerate(self._names):
            if any(name.startswith(f"words.{index}.") for name in arrays):
                self.odds[task] = NgramWeights.from_arrays(arrays, f"words.{index}.")
            if any(name.startswith(f"spans.{index}.") for name in arrays):
                self.taggers[task] = SpanTagger.from_arrays(arrays, f"spans.{index}.")

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that is saved."""
        arrays: dict[str, NDArray[Any]] = {}
        for index, task in enumerate(self._names):
            if task in self.odds:
                arrays |= self.odds[task].arrays(f"words.{index}.")
            if task in self.taggers:
                arrays |= self.taggers[task].arrays(f"spans.{index}.")
        return arrays

    def logits(self, rows: WordRows, task: str) -> Floats:
        """Each word's log-odds of lying in a span if there is a tagger, and else of abuse."""
        log_odds = self.odds[task].logits(rows.texts)[:, 0]
        return self.taggers[task].logits(rows, log_odds) if task in self.taggers else log_odds


def word_features(rows: WordRows, log_odds: Floats) -> list[NDArray[Any]]:
    """What a tagger knows of each word beside its spelling. Saved models depend on the order."""
    count = rows.spread(rows.counts)
    along = (rows.before + 0.5) / count
    stop = np.array([ends_a_clause(word) for word in rows.words], np.bool_)
    clause = ((rows.before == 0) | rows.neighbour(stop, -1)).cumsum() - 1
    clause_words = np.bincount(clause)[clause]
    clauses_before = clause - rows.spread(clause[rows.starts])
    clauses_after = rows.spread(clause[rows.starts + rows.counts - 1]) - clause
    above_mean = log_odds - rows.total(log_odds) / count
    blame = np.exp(log_odds - rows.spread(np.maximum.reduceat(log_odds, rows.starts)))
    blame /= rows.total(blame)
    blame_so_far = _running_sum(rows, blame) - blame / 2
    return [
        along,
        along**2,
        along * np.log(count),
        rows.before == 0,
        rows.after == 0,
        np.log1p(rows.before),
        np.log1p(rows.after),
        np.log(count),
        np.log([len(word.text) for word in rows.words]),
        np.array([has_letters(word) for word in rows.words]),
        np.array([word.text[0].isupper() for word in rows.words]),
        *(rows.neighbour(stop, step) for step in NEIGHBOURS),
        np.log(clause_words),
        clauses_before == 0,
        clauses_after == 0,
        np.log1p(clauses_before),
        np.log1p(clauses_after),
        log_odds,
        *(rows.neighbour(above_mean, step) for step in _NEAR),
        blame,
        blame_so_far,
        blame_so_far * (1 - blame_so_far),
        np.bincount(clause, above_mean)[clause] / clause_words,
        np.bincount(clause, blame)[clause],
        np.log(0.01 + sum(_FADE ** abs(step) * rows.neighbour(blame, step) for step in _NEAR)),
    ]


def _chain(enters: Floats, stays: Floats, is_first: NDArray[np.bool_]) -> Floats:
    """Each word's probability of being inside, from those after a word outside and one inside."""
    inside = 0.0
    steps = zip(enters.tolist(), np.where(is_first, 0, stays - enters).tolist(), strict=True)
    return np.array([inside := base + inside * gain for base, gain in steps])


def _running_sum(rows: WordRows, shares: Floats) -> Floats:
    """The cumulative sum within each passage."""
    # In whole numbers, so that earlier passages leave no rounding error behind.
    unit = 2.0**-32
    whole = (shares / unit).astype(np.int64)
    sums = whole.cumsum()
    running: Floats = (sums - rows.spread((sums - whole)[rows.starts])) * unit
    return running
