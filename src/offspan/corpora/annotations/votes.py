"""Deciding between several annotators."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

from offspan.errors import listing
from offspan.schema import Span
from offspan.text.offsets import merge_spans

Answer = TypeVar("Answer")

_BY_GROUND_TRUTH = "decided by the ground truth"
_BY_MAJORITY = "decided by the majority"
_TIED = "left out for a tie"


class Tally:
    """Takes the votes on each comment, and counts how they went."""

    def __init__(self) -> None:
        self._votes = 0
        self._disputes: Counter[str] = Counter()

    @property
    def has_voted(self) -> bool:
        """Whether any comment had several annotators."""
        return bool(self._votes)

    def decide(
        self,
        answers: Sequence[Mapping[str, Answer]],
        majority: Callable[[Sequence[Answer]], Answer | None],
        ground_truths: Sequence[Mapping[str, Answer]] = (),
    ) -> dict[str, Answer]:
        """One comment's answer for each task. A task whose vote is tied gets none.

        Args:
            answers: What each annotator says for each task. One who says nothing has no vote.
            ground_truths: Those of the answers that overrule the others.
        """
        decided, outcomes = {}, set()
        for task in dict.fromkeys(task for answer in answers for task in answer):
            votes = [answer[task] for answer in answers if task in answer]
            truths = [answer[task] for answer in ground_truths if task in answer]
            if (winner := majority(truths or votes)) is not None:
                decided[task] = winner
            if len(set(votes)) > 1:
                outcomes.add(
                    _TIED if winner is None else _BY_GROUND_TRUTH if truths else _BY_MAJORITY
                )
        self._votes += len(answers) > 1
        if outcomes:
            self._disputes[
                next(o for o in (_TIED, _BY_GROUND_TRUTH, _BY_MAJORITY) if o in outcomes)
            ] += 1
        return decided

    def summary(self) -> str | None:
        """A sentence about the disagreements so far, if there were any."""
        if not (disputes := self._disputes).total():
            return None
        outcomes = listing(f"{count:,} {outcome}" for outcome, count in disputes.most_common())
        return (
            f"annotators disagree on {disputes.total():,} of {self._votes:,} comments: {outcomes}."
        )


def majority_label(votes: Sequence[str]) -> str | None:
    """The commonest label, or `None` for a tie."""
    (winner, count), *others = Counter(votes).most_common(2)
    return None if others and others[0][1] == count else winner


def majority_spans(votes: Sequence[tuple[Span, ...]]) -> tuple[Span, ...] | None:
    """The characters that more than half of the annotators mark.

    A comment is clean only if more than half mark nothing. Between those cases, it is a tie.
    """
    changes: Counter[int] = Counter()
    for spans in votes:
        changes.update(span.start for span in spans)
        changes.subtract(span.end for span in spans)
    agreed, marking = [], 0
    for start, end in pairwise(sorted(changes)):
        marking += changes[start]
        if 2 * marking > len(votes):
            agreed.append(Span(start, end))
    return merge_spans(agreed) if agreed or 2 * votes.count(()) > len(votes) else None
