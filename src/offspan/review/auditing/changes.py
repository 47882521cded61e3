"""What a new model flags that an old one did not, and the reverse. It needs no labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from offspan.review.auditing.answers import Answers, Cases, Example, Flags, Share, example, share

_EXAMPLES = 20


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
class Changes:
    """How much each model flags, and where they differ."""

    old_task: str
    flagged: Share | None
    flagged_before: Share | None
    newly_flagged: Change
    no_longer_flagged: Change


def changes(cases: Cases, old: Answers, old_task: str) -> Changes:
    """Compare the two models' flags, each at its own threshold."""

    def change(chosen: Flags) -> Change:
        rows = np.flatnonzero(chosen)
        moved_most = rows[np.argsort(-np.abs(cases.scores - old.scores)[rows], kind="stable")]
        return Change(
            share(chosen),
            None if cases.abusive is None else share(cases.abusive[chosen]),
            [example(cases, row, (), old.scores[row]) for row in moved_most[:_EXAMPLES].tolist()],
        )

    gained, lost = cases.flagged & ~old.flagged, old.flagged & ~cases.flagged
    return Changes(old_task, share(cases.flagged), share(old.flagged), change(gained), change(lost))
