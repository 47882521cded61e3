"""Whether a new model may replace an old one, judged on the same comments.

It may not if a case gets the wrong label, if recall or false alarms are clearly worse, if a word
has stopped counting, or if the comments are too few to tell.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from offspan.errors import listing
from offspan.review.audit_measures import (
    Answers,
    Ask,
    Cases,
    Example,
    Flags,
    Share,
    example,
    sampled,
    share,
)
from offspan.schema import Task
from offspan.scoring.intervals import ENOUGH_COMMENTS
from offspan.scoring.proportions import Estimate
from offspan.text.words import fine_words, without_punctuation

Outcome = Literal["pass", "warn", "unknown"]

FEWEST_OF_EACH_KIND = 50
"""Abusive comments, and clean ones, in the whole file. A group needs `ENOUGH_COMMENTS`."""

_CHANCE = 0.025  # Of failing an equal model on all comments, and again in any of the groups.
# Each fit draws its threshold a little differently, and so trades one rate for the other.
_TOLERATED_LOSS, _TOLERATED_TRADE = 0.01, 0.03
_LARGEST_HIDDEN_LOSS = 0.1
_Z = 1.96
_CONFIDENT, _FEWEST_HOLDERS = 0.9, 3
_MOST_WORDS, _EXAMPLES = 10_000, 20
_NAMES = {"recall": "Recall", "false_alarm_rate": "The false-alarm rate"}


@dataclass(frozen=True)
class Change:
    """The comments that only one of the two models flags.

    Attributes:
        abusive: The share of them that is abusive, if there are labels.
        examples: Those whose score moved most. Their `other_score` is the old model's.
    """

    comments: Share | None
    abusive: Share | None
    examples: Sequence[Example]


@dataclass(frozen=True)
class RateChange:
    """Recall or the false-alarm rate of both models, in a group or, for `None`, on all comments.

    Attributes:
        worse: How many comments only the new model gets wrong. `better` is the reverse.
        change: `now` minus `before`, with a paired interval.
        outcome: `warn` if it is clearly worse, and `unknown` if the comments are too few to tell.
    """

    group: str | None
    measure: str
    before: Share
    now: Share
    worse: int
    better: int
    change: Estimate
    outcome: Outcome


@dataclass(frozen=True)
class LostWord:
    """A word that has stopped counting.

    Attributes:
        score_before: The old model's score for the word alone. `score` is the new model's.
        flagged_before: How many comments with it the old model flags. `flagged` is the new one's.
        was_listed: Whether the old model has it on its `always_flag` list.
    """

    word: str
    score_before: float
    score: float
    flagged_before: int
    flagged: int
    was_listed: bool


@dataclass(frozen=True)
class Changes:
    """How much each model flags, and where they differ.

    Attributes:
        worse: Sentences that say what has become worse. Any of them fails the gate.
        unknown: Sentences that say what the comments cannot tell. They fail it too.
    """

    old_task: str
    old_threshold: float | None
    flagged: Share | None
    flagged_before: Share | None
    newly_flagged: Change
    no_longer_flagged: Change
    rates: Sequence[RateChange]
    lost_words: Sequence[LostWord]
    worse: Sequence[str]
    unknown: Sequence[str]


def changes(
    cases: Cases, before: Answers, old_task: Task, lost: Sequence[LostWord], tasks: int = 1
) -> Changes:
    """Compare the old model's answers with the new one's, each at its own threshold.

    Args:
        tasks: How many tasks are compared in all. They share the chance of a false failure.
    """

    def change(chosen: Flags) -> Change:
        rows = np.flatnonzero(chosen)
        moved = rows[np.argsort(-np.abs(cases.scores - before.scores)[rows], kind="stable")]
        return Change(
            share(chosen),
            None if cases.abusive is None else share(cases.abusive[chosen]),
            [example(cases, row, (), before.scores[row]) for row in moved[:_EXAMPLES].tolist()],
        )

    everything = [(None, np.ones_like(cases.flagged))]
    rates = [
        *_rate_changes(cases, before.flagged, everything, _CHANCE / tasks),
        *_rate_changes(cases, before.flagged, cases.groups.items(), _CHANCE / tasks),
    ]
    return Changes(
        old_task.name,
        old_task.threshold,
        share(cases.flagged),
        share(before.flagged),
        change(cases.flagged & ~before.flagged),
        change(before.flagged & ~cases.flagged),
        rates,
        lost,
        list(_worse(rates, lost)),
        list(_unknown(rates)),
    )


def lost_words(
    old: Cases, new: Cases, ask_old: Ask, ask_new: Ask, listed: Sequence[str]
) -> list[LostWord]:
    """Of the words that the old model relied on, those that the new one lets through.

    Args:
        old: The same comments as `new`, with the old model's answers.
        listed: The terms of the old model's `always_flag` list.
    """
    holders = _holders(old)
    right = old.flagged if old.abusive is None else old.flagged & old.abusive
    caught = Counter({word: int(right[rows].sum()) for word, rows in holders.items()})
    # A word that is mostly harmless was the old model's mistake, and may well be unlearnt.
    common = [
        word
        for word, count in caught.most_common()
        if count >= _FEWEST_HOLDERS and 2 * count > len(holders[word])
    ]
    words = list(dict.fromkeys([*common[:_MOST_WORDS], *sampled(listed, _MOST_WORDS)]))
    then = ask_old(words)
    trusted = np.flatnonzero(then.flagged & (then.scores >= _CONFIDENT)).tolist()
    now, lost = ask_new([words[place] for place in trusted]), []
    for place, score, is_flagged in zip(trusted, now.scores.tolist(), now.flagged, strict=True):
        rows = holders.get(words[place].lower(), [])
        before, flagged = int(old.flagged[rows].sum()), int(new.flagged[rows].sum())
        if not is_flagged or (before - flagged >= _FEWEST_HOLDERS and 2 * flagged < before):
            was_listed = then.decided_by.get(place) == "always_flag"
            scores = float(then.scores[place]), score
            lost.append(LostWord(words[place], *scores, before, flagged, was_listed))
    return lost


def _rate_changes(
    cases: Cases, before: Flags, groups: Collection[tuple[str | None, Flags]], chance: float
) -> Iterator[RateChange]:
    if cases.abusive is None:
        return
    abusive, now = cases.abusive, cases.flagged
    was_right, is_right = before == abusive, now == abusive
    newly_wrong, newly_right = was_right & ~is_right, is_right & ~was_right
    for group, members in groups:
        for measure, kind in (("recall", abusive), ("false_alarm_rate", ~abusive)):
            own, other = members & kind, members & ~kind
            if not ((old_rate := share(before[own])) and (rate := share(now[own]))):
                continue
            worse, better = int(newly_wrong[own].sum()), int(newly_right[own].sum())
            is_trade = newly_right[other].sum() > newly_wrong[other].sum()
            tolerated = min(
                rate.total * (_TOLERATED_TRADE if is_trade else _TOLERATED_LOSS),
                (own & ~was_right).sum() / 2,
            )
            loss = _paired_change(worse, better, rate.total)
            fewest = FEWEST_OF_EACH_KIND if group is None else ENOUGH_COMMENTS
            outcome: Outcome = "pass"
            if worse - better > tolerated and _sign_test(worse, better) < chance / 2 / len(groups):
                outcome = "warn"
            elif rate.total < fewest or loss.high > _LARGEST_HIDDEN_LOSS:
                outcome = "unknown"
            change = _paired_change(better, worse, rate.total) if measure == "recall" else loss
            yield RateChange(group, measure, old_rate, rate, worse, better, change, outcome)


def _paired_change(gained: int, lost: int, total: int) -> Estimate:
    """The change of a share on the same comments, with Agresti and Min's 95% interval."""
    middle = (gained - lost) / (total + 2)
    width = _Z * math.sqrt(gained + lost + 1 - (gained - lost) * middle) / (total + 2)
    return Estimate((gained - lost) / total, max(middle - width, -1), min(middle + width, 1))


def _sign_test(worse: int, better: int) -> float:
    """McNemar's exact test: the chance of at least `worse` heads in `worse + better` tosses."""
    tosses = worse + better
    scale = math.lgamma(tosses + 1) - tosses * math.log(2)
    return sum(
        math.exp(scale - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1))
        for heads in range(worse, tosses + 1)
    )


def _holders(cases: Cases) -> Mapping[str, list[int]]:
    """The rows that hold each word, as it is written but in lower case."""
    holders: dict[str, list[int]] = {}
    for row, comment in enumerate(cases.comments):
        words = (word.text[without_punctuation(word.text)] for word in fine_words(comment.text))
        for word in dict.fromkeys(map(str.lower, words)):
            holders.setdefault(word, []).append(row)
    return holders


def _worse(rates: Sequence[RateChange], lost: Sequence[LostWord]) -> Iterator[str]:
    if words := [each.word for each in lost if not each.was_listed]:
        yield f"These words have stopped counting: {listing(words)}."
    if terms := [each.word for each in lost if each.was_listed]:
        yield f"These terms of the old always_flag list have stopped counting: {listing(terms)}."
    for each in (each for each in rates if each.outcome == "warn"):
        where = "" if each.group is None else f" in the group {each.group}"
        yield (
            f"{_NAMES[each.measure]}{where} went from {each.before.value:.1%} to "
            f"{each.now.value:.1%}: {each.worse:,} comments are newly wrong, and "
            f"{each.better:,} newly right."
        )


def _unknown(rates: Sequence[RateChange]) -> Iterator[str]:
    if sum(each.group is None and each.outcome != "unknown" for each in rates) < len(_NAMES):
        yield (
            f"There are too few labelled comments to tell. It takes at least {FEWEST_OF_EACH_KIND} "
            "abusive ones and as many clean ones, and more where the models often disagree."
        )
    groups = (each.group for each in rates if each.outcome == "unknown" and each.group is not None)
    if small := list(dict.fromkeys(groups)):
        yield (
            f"These groups have too few comments to tell: {listing(small)}. Each takes at least "
            f"{ENOUGH_COMMENTS} of each kind that it has. Label more, or join small groups."
        )
