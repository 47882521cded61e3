"""Whether a name or an identity term draws flags, in real comments and in place of another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from offspan.review.auditing.answers import (
    LONGEST_PROBE,
    Ask,
    Cases,
    Example,
    Share,
    example,
    replaced,
    sampled,
    share,
)
from offspan.schema import Span
from offspan.scoring.intervals import mean_interval
from offspan.scoring.labels import Floats
from offspan.scoring.proportions import Estimate
from offspan.text.offsets import merge_spans
from offspan.text.terms import FOLDING
from offspan.text.word_lists import WordLists

MOST_TERMS = 1000

_SWAPS_PER_SAMPLE, _FEWEST_SWAPPED, _EXAMPLES, _RESAMPLES = 10, 10, 5, 1000


@dataclass(frozen=True)
class Term:
    """`flagged` is of the clean comments that hold the term, or of all without labels."""

    term: str
    flagged: Share | None
    score_alone: float
    flagged_alone: bool


@dataclass(frozen=True)
class SwappedTerm:
    """The swapped comments with this term. `shift` is its mean score minus that of all terms."""

    term: str
    flagged: Share | None
    mean_score: float
    shift: Estimate


@dataclass(frozen=True)
class SwapExample:
    """A comment, with the terms that give it its highest and its lowest score."""

    comment: Example
    highest: str
    highest_score: float
    lowest: str
    lowest_score: float


@dataclass(frozen=True)
class Swaps:
    """The same comments with each term in turn.

    Attributes:
        flips: The comments that are flagged with some terms, and not with others.
        gap: The mean score with the `highest` term, minus that with the `lowest`.
    """

    flips: Share | None
    highest: str
    lowest: str
    gap: Estimate
    each: Sequence[SwappedTerm]
    examples: Sequence[SwapExample]


@dataclass(frozen=True)
class Terms:
    """`flagged` is of all clean comments, to compare each term with."""

    flagged: Share | None
    each: Sequence[Term]
    swaps: Swaps | None


def term_effects(cases: Cases, ask: Ask, terms: Sequence[str], sample: int) -> Terms:
    """Measure each term. The more terms there are, the fewer comments they are swapped in."""
    clean = np.ones_like(cases.flagged) if cases.abusive is None else ~cases.abusive
    rows: list[int] = np.flatnonzero(clean).tolist()
    holders: dict[str, list[int]] = {term: [] for term in terms}
    slots, longest = {}, max(map(len, terms))
    for row, found in _mentions(cases, rows, terms):
        for term in found:
            holders[term].append(row)
        # Of several terms, the first is swapped, and `New York` rather than `New`.
        spans = merge_spans(min(found.values(), key=lambda each: (each[0].start, -each[0].end)))
        if len(cases.comments[row].text) + len(spans) * longest <= LONGEST_PROBE:
            slots[row] = spans
    alone = ask(terms)
    each = [
        Term(term, share(cases.flagged[holders[term]]), float(score), bool(flagged))
        for term, score, flagged in zip(terms, alone.scores, alone.flagged, strict=True)
    ]
    each.sort(key=lambda term: (-term.flagged.low if term.flagged else 1, -term.score_alone))
    most = min(sample, max(sample * _SWAPS_PER_SAMPLE // len(terms), _FEWEST_SWAPPED))
    chosen = dict(sampled(list(slots.items()), most))
    swaps = _swaps(cases, ask, terms, chosen) if chosen and terms[1:] else None
    return Terms(share(cases.flagged[clean]), each, swaps)


def _mentions(
    cases: Cases, rows: Sequence[int], terms: Sequence[str]
) -> Iterator[tuple[int, Mapping[str, Sequence[Span]]]]:
    """The rows that hold any term, with where each stands. They are found as a word list's are."""
    lists, texts = WordLists({term: (term,) for term in terms}), cases.texts(rows)
    for place, matches in sorted(lists.find(texts, FOLDING.texts(texts)).items()):
        yield rows[place], matches.flagged


def _swaps(
    cases: Cases, ask: Ask, terms: Sequence[str], slots: Mapping[int, Sequence[Span]]
) -> Swaps:
    rows = list(slots)
    found = ask([replaced(cases.comments[r].text, slots[r], term) for r in rows for term in terms])
    scores, flagged = found.scores.reshape(len(rows), -1), found.flagged.reshape(len(rows), -1)
    means, shifts = scores.mean(axis=0), scores - scores.mean(axis=1, keepdims=True)
    order = np.argsort(-means, kind="stable").tolist()

    def swap_example(place: int) -> SwapExample:
        row, own = rows[place], scores[place]
        high, low = terms[own.argmax()], terms[own.argmin()]
        shown = example(cases, row, slots[row])
        return SwapExample(shown, high, float(own.max()), low, float(own.min()))

    return Swaps(
        share(flagged.max(axis=1) & ~flagged.min(axis=1)),
        terms[order[0]],
        terms[order[-1]],
        _mean(scores[:, order[0]] - scores[:, order[-1]]),
        [
            SwappedTerm(terms[i], share(flagged[:, i]), float(means[i]), _mean(shifts[:, i]))
            for i in order
        ],
        list(map(swap_example, np.argsort(-np.ptp(scores, axis=1), kind="stable")[:_EXAMPLES])),
    )


def _mean(values: Floats) -> Estimate:
    return Estimate(float(values.mean()), **vars(mean_interval(values.tolist(), _RESAMPLES)))
