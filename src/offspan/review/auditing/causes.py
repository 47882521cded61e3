"""The words that most often make a model flag a clean comment."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from offspan.review.auditing.answers import Ask, Cases, Example, Flags, example, replaced, sampled
from offspan.schema import Span
from offspan.text.cleaning import Cleaning
from offspan.text.words import without_punctuation

_SUSPECTS, _WORDS_SHOWN, _EXAMPLES = 3, 15, 3
_NEW_WORDS_PER_COMMENT = 20


@dataclass(frozen=True)
class Cause:
    """A word that is to blame for some false alarms.

    Attributes:
        false_alarms: In how many of those examined it raises the score most.
        cleared: How many of these are no longer flagged without it.
        in_clean: How many clean comments of the whole file hold it.
        in_abusive: The same for abusive comments.
        examples: Their `other_score` is the score without the word.
    """

    word: str
    false_alarms: int
    cleared: int
    in_clean: int
    in_abusive: int
    examples: Sequence[Example]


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

    def cause(word: str) -> Cause:
        clearest = sorted(blamed[word], key=lambda each: each.score - cases.scores[each.row])
        examples = [
            example(cases, x.row, places[x.row][word], x.score) for x in clearest[:_EXAMPLES]
        ]
        counts = holders[word, False], holders[word, True]
        return Cause(word, len(blamed[word]), cleared[word], *counts, examples)

    return Causes(int(alarms.sum()), len(places), list(map(cause, shown)))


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
