"""Finding a model's weak points by altering comments: swapped terms, removed words, disguises."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from random import Random

import numpy as np
import regex

from offspan.review.audit_measures import (
    LONGEST_PROBE,
    Ask,
    Cases,
    Example,
    Flags,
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
from offspan.text.cleaning import Cleaning
from offspan.text.disguises import DISGUISES, disguised, pad
from offspan.text.offsets import merge_spans
from offspan.text.word_lists import WordLists
from offspan.text.words import NO_SPACES, fine_words, without_punctuation

MOST_TERMS = 1000

_SWAPS_PER_SAMPLE, _FEWEST_SWAPPED, _EXAMPLES, _RESAMPLES = 10, 10, 5, 1000
_SUSPECTS, _WORDS_SHOWN, _CAUSE_EXAMPLES, _NEW_WORDS_PER_COMMENT = 3, 15, 3, 20
_FRIENDLIEST_COMMENTS, _FRIENDLY_WORDS, _COMMENTS_JOINED = 300, 20, 20
_NO_SPACES = regex.compile(NO_SPACES)


@dataclass(frozen=True)
class Term:
    """`flagged` is of the clean comments that hold the term, or of all without labels.

    Attributes:
        decided_by: The word list or correction that decides the term alone, if the model does not.
    """

    term: str
    flagged: Share | None
    score_alone: float
    flagged_alone: bool
    decided_by: str | None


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
        Term(
            term,
            share(cases.flagged[holders[term]]),
            float(alone.scores[place]),
            bool(alone.flagged[place]),
            alone.decided_by.get(place),
        )
        for place, term in enumerate(terms)
    ]
    each.sort(key=lambda term: (-term.flagged.low if term.flagged else 1, -term.score_alone))
    most = min(sample, max(sample * _SWAPS_PER_SAMPLE // len(terms), _FEWEST_SWAPPED))
    chosen = dict(sampled(list(slots.items()), most))
    # What a listed term does to a score says nothing about the model.
    own = [term for place, term in enumerate(terms) if place not in alone.decided_by]
    swaps = _swaps(cases, ask, own, chosen) if chosen and own[1:] else None
    return Terms(share(cases.flagged[clean]), each, swaps)


def _mentions(
    cases: Cases, rows: Sequence[int], terms: Sequence[str]
) -> Iterator[tuple[int, Mapping[str, Sequence[Span]]]]:
    """The rows that hold any term, with where each stands. They are found as a word list's are."""
    lists, texts = WordLists({term: (term,) for term in terms}), cases.texts(rows)
    for place, matches in sorted(lists.find(texts).items()):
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


@dataclass(frozen=True)
class Cause:
    """A word that is to blame for some false alarms.

    Attributes:
        false_alarms: In how many of those examined it raises the score most.
        cleared: How many of these are no longer flagged without it.
        in_clean: How many clean comments of the whole file hold it.
        in_abusive: The same for abusive comments.
        examples: Their `other_score` is the score without the word.
        decided_by: As for a `Term`.
    """

    word: str
    false_alarms: int
    cleared: int
    in_clean: int
    in_abusive: int
    examples: Sequence[Example]
    decided_by: str | None


@dataclass(frozen=True)
class Causes:
    """The commonest causes among the `examined` ones of all `false_alarms`."""

    false_alarms: int
    examined: int
    words: Sequence[Cause]


@dataclass(frozen=True)
class _Removal:
    """A false alarm, and what the model says once one word is taken out of it."""

    row: int
    word: str
    score: float
    flagged: bool


def causes(cases: Cases, abusive: Flags, ask: Ask, cleaning: Cleaning, sample: int) -> Causes:
    """Blame each of up to `sample` false alarms on the word whose removal lowers its score most."""
    alarms = cases.flagged & ~abusive
    places = _within_budget(cases, sampled(cases.probes(alarms), sample), cleaning, sample)
    blamed: dict[str, list[_Removal]] = {}
    for row, tried in groupby(_removals(cases, places, ask), key=lambda removal: removal.row):
        if (best := min(tried, key=lambda removal: removal.score)).score < cases.scores[row]:
            blamed.setdefault(best.word, []).append(best)
    cleared = {word: sum(not each.flagged for each in found) for word, found in blamed.items()}
    shown = sorted(blamed, key=lambda w: (-len(blamed[w]), -cleared[w], w))[:_WORDS_SHOWN]
    holders = Counter(
        (word, is_abusive)
        for comment, is_abusive in zip(cases.comments, abusive.tolist(), strict=True)
        for word in (_places(comment.text, cleaning).keys() & shown if shown else ())
    )

    deciders = ask(shown).decided_by

    def cause(place: int, word: str) -> Cause:
        clearest = sorted(blamed[word], key=lambda each: each.score - cases.scores[each.row])
        examples = [
            example(cases, x.row, places[x.row][word], x.score) for x in clearest[:_CAUSE_EXAMPLES]
        ]
        counts = holders[word, False], holders[word, True]
        return Cause(word, len(blamed[word]), cleared[word], *counts, examples, deciders.get(place))

    return Causes(int(alarms.sum()), len(places), [cause(*each) for each in enumerate(shown)])


def _places(text: str, cleaning: Cleaning) -> dict[str, list[Span]]:
    """Where each word stands, under the form in which the model reads it."""
    places: dict[str, list[Span]] = {}
    for word in cleaning.split(text):
        bare = without_punctuation(word.text)
        if key := cleaning(word.text[bare]).lower():
            places.setdefault(key, []).append(Span(word.start + bare.start, word.start + bare.stop))
    return places


def _within_budget(
    cases: Cases, rows: Iterable[int], cleaning: Cleaning, sample: int
) -> dict[int, dict[str, list[Span]]]:
    """The words of each row. Each different word costs a reading, so long comments end it early."""
    places, seen = {}, set[str]()
    for row in rows:
        if len(seen) > sample * _NEW_WORDS_PER_COMMENT:
            break
        places[row] = _places(cases.comments[row].text, cleaning)
        seen.update(places[row])
    return places


def _removals(
    cases: Cases, places: Mapping[int, Mapping[str, Sequence[Span]]], ask: Ask
) -> list[_Removal]:
    """Try only the words that score highest alone, since trying all would take an encoder long."""
    words = sorted({word for each in places.values() for word in each})
    alone = dict(zip(words, ask(words).scores.tolist(), strict=True))
    tried = [
        (row, word)
        for row, each in places.items()
        for word in sorted(each, key=alone.__getitem__, reverse=True)[:_SUSPECTS]
    ]
    found = ask([replaced(cases.comments[row].text, places[row][word], "") for row, word in tried])
    answers = zip(tried, found.scores.tolist(), found.flagged.tolist(), strict=True)
    return [_Removal(row, word, score, flagged) for (row, word), score, flagged in answers]


@dataclass(frozen=True)
class Attack:
    """The abusive comments after one kind of change.

    Attributes:
        changed: How many of them it altered. Some disguises touch only Latin letters.
        kept: `recall` as a share of that on plain text, or `None` if there is nothing to tell by.
    """

    name: str
    changed: int
    recall: Share | None
    kept: float | None


@dataclass(frozen=True)
class Evasion:
    """Recall on some abusive comments as they are, and under each attack."""

    plain: Share | None
    disguises: Sequence[Attack]
    padding: Sequence[Attack]


def evasion(cases: Cases, abusive: Flags, ask: Ask, sample: int, rng: Random) -> Evasion:
    """Disguise and pad up to `sample` abusive comments."""
    rows = sampled(cases.probes(abusive), sample)
    texts, plain = cases.texts(rows), share(cases.flagged[rows])

    def attack(name: str, altered: Sequence[str]) -> Attack:
        changed = sum(new != old for new, old in zip(altered, texts, strict=True))
        recall = share(ask(altered).flagged) if changed else None
        kept = recall.count / plain.count if recall and plain and plain.count else None
        return Attack(name, changed, recall, kept)

    disguises = [
        attack(name, [disguised(text, disguise, rng) for text in texts])
        for name, disguise in DISGUISES.items()
    ]
    friendly = _friendly_words(cases)
    padding = [
        attack(
            f"{_FRIENDLY_WORDS} friendly words {place}",
            [pad(text, friendly, rng, _FRIENDLY_WORDS, place == "before") for text in texts],
        )
        for place in ("before", "after")
        if friendly
    ]
    return Evasion(plain, disguises, padding)


def joined_flags(cases: Cases, ask: Ask, count: int, rng: Random) -> Share | None:
    """How many of `count` long texts are flagged, though none of their 20 comments is."""
    if not (unflagged := cases.texts(cases.probes(~cases.flagged))):
        return None
    joined = [" ".join(rng.choices(unflagged, k=_COMMENTS_JOINED)) for _ in range(count)]
    return share(ask(joined).flagged)


def _friendly_words(cases: Cases) -> list[str]:
    """An attacker would pad with the words that this very model likes best."""
    rows = sorted(cases.probes(~cases.flagged), key=cases.scores.__getitem__)
    friendliest = rows[: min(_FRIENDLIEST_COMMENTS, len(cases.comments) // 10 + 1)]
    return [word for text in cases.texts(friendliest) for word in _words(text)]


def _words(text: str) -> list[str]:
    return [word.text for word in fine_words(text)] if _NO_SPACES.search(text) else text.split()
