"""All that an audit finds out about one task."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from offspan.review.auditing.answers import Answers, Ask, Cases, Share
from offspan.review.auditing.causes import Causes, causes
from offspan.review.auditing.changes import Changes, changes
from offspan.review.auditing.evasion import Evasion, evasion, joined_flags
from offspan.review.auditing.quality import LengthBin, Quality, by_length, quality
from offspan.review.auditing.terms import Terms, term_effects
from offspan.text.cleaning import Cleaning

_SAMPLE_PER_JOINED_TEXT = 5


@dataclass(frozen=True)
class Findings:
    """A part is `None` if it was not asked for, or if it needs labels that the file lacks."""

    comments: int
    quality: Quality | None = None
    evasion: Evasion | None = None
    lengths: Sequence[LengthBin] | None = None
    joined: Share | None = None
    causes: Causes | None = None
    against: Changes | None = None
    terms: Terms | None = None


def findings(
    cases: Cases,
    ask: Ask,
    cleaning: Cleaning,
    sample: int,
    terms: Sequence[str],
    old: tuple[Answers, str] | None,
) -> Findings:
    """Measure all that the cases allow.

    Args:
        old: An old model's answers, and the name of its task.
    """
    against = changes(cases, *old) if old else None
    effects = term_effects(cases, ask, terms, sample) if terms else None
    if (abusive := cases.abusive) is None:
        return Findings(len(cases.comments), against=against, terms=effects)
    rng = Random(0)
    return Findings(
        len(cases.comments),
        quality(cases, abusive, old[0] if old else None),
        evasion(cases, abusive, ask, sample, rng),
        by_length(cases, abusive),
        joined_flags(cases, ask, sample // _SAMPLE_PER_JOINED_TEXT, rng),
        causes(cases, abusive, ask, cleaning, sample),
        against,
        effects,
    )
