"""How much recall survives disguises and padding, and whether length alone draws a flag."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import regex

from offspan.review.auditing.answers import Ask, Cases, Flags, Share, sampled, share
from offspan.text.disguises import DISGUISES, disguised
from offspan.text.fine_words import NO_SPACES, fine_words
from offspan.text.padding import pad

_FRIENDLIEST_COMMENTS, _FRIENDLY_WORDS, _COMMENTS_JOINED = 300, 20, 20
_NO_SPACES = regex.compile(NO_SPACES)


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
