"""95% bootstrap intervals over comments, and paired comparisons of systems.

Which comments a resample draws depends only on how many there are. So results repeat, and a
system's interval is the same whatever it is compared with.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from offspan.scoring.labels import Floats, LabelCounts, f1_scores, ratio

RESAMPLES = 2000
# Below these, a bootstrap interval is too narrow or too rough to trust.
ENOUGH_COMMENTS, ENOUGH_RESAMPLES = 30, 200
WORD_HEADLINES = ("top_word_hit", "word_ap")
SPAN_HEADLINES = ("char_f1", "char_macro_f1", "char_precision", "char_recall", *WORD_HEADLINES)
LABEL_HEADLINES = ("instance_f1", "micro_f1", "macro_f1")
_SEED = 0
_COUNTS_AT_ONCE = 2**16  # bounds the memory, and fits a processor's cache

_Integers = NDArray[np.intp]
_Labels = Sequence[Mapping[str, str]]
# From outcomes [kinds, columns] and their counts [resamples, kinds] to each score [resamples].
_Scorer = Callable[[Floats, Floats], dict[str, Floats]]


@dataclass(frozen=True)
class Interval:
    """The middle 95% of a score's values over the resamples."""

    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    """The interval of one system's score minus another's, and its two-sided p-value."""

    low: float
    high: float
    p_value: float


class Bootstrap:
    """The scores of several systems on the same resamples.

    Args:
        outcomes: For each system, a row for each comment with all that `score` needs of it.
        columns: For each score, the columns that tell whether two systems differ on a comment.
            By default, all of them.
    """

    def __init__(
        self,
        outcomes: Mapping[str, Floats],
        score: _Scorer,
        resamples: int,
        columns: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        table = np.hstack(list(outcomes.values()))
        if not len(table) or resamples < 1:
            raise ValueError("An interval needs at least one comment and one resample.")
        # Comments with the same outcome are scored once, with a weight. Labels have few outcomes.
        # Rows are compared as bytes, which is many times faster than with `axis=0`.
        rows = np.ascontiguousarray(table).view(f"V{table[0].nbytes}").ravel()
        _, firsts, kind_of = np.unique(rows, return_index=True, return_inverse=True)
        parts = {system: each[firsts] for system, each in outcomes.items()}
        self._outcomes, self._columns = outcomes, columns
        self._scores: dict[str, dict[str, Floats]] = {system: {} for system in outcomes}
        for place, counts in _resampled_counts(kind_of, len(firsts), resamples):
            for system, scores in self._scores.items():
                for measure, values in score(parts[system], counts).items():
                    if measure not in scores:
                        scores[measure] = np.empty(resamples)
                    scores[measure][place] = values

    def intervals(self, system: str) -> dict[str, Interval]:
        """The interval of each score that is defined."""
        return {name: _middle(each) for name, each in _defined(self._scores[system]).items()}

    def compare(self, system: str, other: str) -> dict[str, Comparison]:
        """For each score that both have, `system` minus `other`.

        The p-value is twice the share of the resamples on the rarer side of zero. The bootstrap
        is overconfident when systems differ on only k comments, so the p-value is at least that
        of a sign test in which one system wins all k.
        """
        ours, theirs = self._scores[system], self._scores[other]
        unequal = self._outcomes[system] != self._outcomes[other]
        # Rounded, so that a tie stays a tie whatever the order of a sum.
        gaps = {name: (ours[name] - theirs[name]).round(12) + 0.0 for name in ours}
        comparisons = {}
        for name, gap in _defined(gaps).items():
            relevant = unequal[:, self._columns[name]] if self._columns else unequal
            differing = int(relevant.any(axis=1).sum())
            rarer = int(min((gap <= 0).sum(), (gap >= 0).sum()))
            p_value = 2 * max((rarer + 1) / (len(gap) + 1), 0.5**differing)
            interval = _middle(gap)
            comparisons[name] = Comparison(interval.low, interval.high, min(p_value, 1.0))
        return comparisons


def mean_interval(values: Sequence[float], resamples: int = RESAMPLES) -> Interval:
    """The interval of a mean over comments. For a paired difference, pass each comment's.

    One value, or equal ones, give an interval of no width. No value is a `ValueError`.
    """
    column = np.asarray(values, dtype=np.float64)
    if not np.isfinite(column).all():
        raise ValueError("An interval needs finite values.")
    outcomes = {"": np.column_stack([column, np.ones_like(column)])}
    return Bootstrap(outcomes, partial(_means, ["mean"]), resamples).intervals("")["mean"]


def bootstrap_spans(
    systems: Mapping[str, Sequence[Mapping[str, float]]], resamples: int = RESAMPLES
) -> Bootstrap:
    """Resample the `SPAN_HEADLINES`, from each system's measures for each comment."""
    every_row = [row for rows in systems.values() for row in rows]
    measures = [name for name in SPAN_HEADLINES if any(name in row for row in every_row)]
    outcomes = {}
    for system, rows in systems.items():
        values = np.array([[row.get(name, np.nan) for row in rows] for name in measures]).T
        outcomes[system] = np.hstack([np.nan_to_num(values), ~np.isnan(values)])
    # Two systems may mark the same characters, yet rank the words differently.
    of_words = np.tile([name in WORD_HEADLINES for name in measures], 2)
    columns = {
        name: np.flatnonzero(of_words == (name in WORD_HEADLINES)).tolist() for name in measures
    }
    return Bootstrap(outcomes, partial(_means, measures), resamples, columns)


def bootstrap_labels(
    tasks: Sequence[str], systems: Mapping[str, tuple[_Labels, _Labels]], resamples: int = RESAMPLES
) -> Bootstrap:
    """Resample the F1 scores of `label_scores`, from each system's gold and predicted labels."""
    numbers: dict[str, dict[str, int]] = {task: {} for task in tasks}
    outcomes = {}
    for system, (gold, predicted) in systems.items():
        columns = [
            [
                known.setdefault(labels[task], len(known)) if task in truth else -1
                for truth, labels in zip(gold, side, strict=True)
            ]
            for task, known in numbers.items()
            for side in (gold, predicted)
        ]
        outcomes[system] = np.array(columns, dtype=np.float64).T
    return Bootstrap(outcomes, partial(_label_f1, tasks), resamples)


def _resampled_counts(
    kind_of: _Integers, kinds: int, resamples: int
) -> Iterator[tuple[slice, Floats]]:
    """A few resamples at a time: their places, and how often each drew each kind of outcome."""
    rng, rows = np.random.default_rng(_SEED), len(kind_of)
    # Several at once even with many kinds, since reading the outcomes is then the main cost.
    step = max(32, _COUNTS_AT_ONCE // kinds)
    for start in range(0, resamples, step):
        counts = np.empty((min(step, resamples - start), kinds))
        for each in counts:
            each[:] = np.bincount(kind_of[rng.integers(rows, size=rows)], minlength=kinds)
        yield slice(start, start + len(counts)), counts


def _tally(bins: _Integers, width: int, counts: Floats) -> Floats:
    """For each resample, the sum of the counts in each of `width` bins."""
    places = (bins + width * np.arange(len(counts))[:, None]).ravel()
    totals = np.bincount(places, counts.ravel(), len(counts) * width)
    return np.asarray(totals, dtype=np.float64).reshape(-1, width)


def _means(names: Sequence[str], outcomes: Floats, counts: Floats) -> dict[str, Floats]:
    """The columns are each measure's value, then whether the comment has each."""
    totals, comments = np.hsplit(counts @ outcomes, 2)
    return dict(zip(names, ratio(totals, comments).T, strict=True))


def _label_f1(tasks: Sequence[str], outcomes: Floats, counts: Floats) -> dict[str, Floats]:
    """The columns are each task's gold and predicted label numbers, both -1 without a gold one."""
    gold, predicted = outcomes[:, ::2].astype(np.intp), outcomes[:, 1::2].astype(np.intp)
    by_task = {}
    for task, truths, answers in zip(tasks, gold.T + 1, predicted.T + 1, strict=True):
        labels = int(max(truths.max(), answers.max())) + 1
        hits = np.where(truths == answers, truths, 0)
        # Bin 0 takes the comments that do not count.
        tallies = (_tally(bins, labels, counts)[:, 1:] for bins in (truths, answers, hits))
        by_task[task] = LabelCounts(*tallies)
    labelled, right = (gold >= 0).any(axis=1), (gold == predicted).all(axis=1)
    return f1_scores(by_task, counts @ (labelled & right), counts @ labelled)


def _defined(scores: Mapping[str, Floats]) -> dict[str, Floats]:
    kept = {name: values[~np.isnan(values)] for name, values in scores.items()}
    return {name: values for name, values in kept.items() if len(values)}


def _middle(values: Floats) -> Interval:
    return Interval(*np.quantile(values, [0.025, 0.975]).tolist())
