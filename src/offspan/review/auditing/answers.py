"""What a model says about some texts, in the form that each part of an audit starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from offspan.predictor import Predictor
from offspan.schema import Comment, Span, Task
from offspan.scoring.labels import Floats
from offspan.scoring.proportions import Estimate, proportion

Flags = NDArray[np.bool_]
Item = TypeVar("Item")

LONGEST_PROBE = 4000
"""Only a comment of at most this many characters is altered and read again. That bounds the time,
and keeps a disguised or joined text below the length that a model refuses."""

_EXAMPLE_CHARACTERS, _CHARACTERS_BEFORE_A_MARK = 400, 150


@dataclass(frozen=True, eq=False)
class Answers:
    """Each text's probability of abuse for one task, and whether the model flags it."""

    scores: Floats
    flagged: Flags


Ask = Callable[[Sequence[str]], Answers]
"""Has the model read some more texts."""


@dataclass(frozen=True, eq=False)
class Cases:
    """The comments that count for one task, with the model's answers.

    Attributes:
        abusive: What the gold labels say, or `None` if the file has none.
    """

    comments: Sequence[Comment]
    scores: Floats
    flagged: Flags
    abusive: Flags | None

    def texts(self, rows: Sequence[int]) -> list[str]:
        return [self.comments[row].text for row in rows]

    def probes(self, chosen: Flags) -> list[int]:
        """The chosen rows that are short enough to be altered and read again."""
        rows: list[int] = np.flatnonzero(chosen).tolist()
        return [row for row in rows if len(self.comments[row].text) <= LONGEST_PROBE]


@dataclass(frozen=True)
class Share(Estimate):
    """`count` comments out of `total`, as a share with Wilson's interval."""

    count: int
    total: int


@dataclass(frozen=True)
class Example:
    """A comment to show. Of a long one, `text` is the part around the first mark, with `…`.

    Attributes:
        other_score: The score after a change, or that of another model.
    """

    id: str
    text: str
    marks: Sequence[Span]
    score: float
    other_score: float | None = None
    abusive: bool | None = None


def share(flags: Flags) -> Share | None:
    """The share of the flags that are set, or `None` if there are no flags."""
    count, total = int(flags.sum()), len(flags)
    return Share(**vars(proportion(count, total)), count=count, total=total) if total else None


def example(
    cases: Cases, row: int, marks: Sequence[Span] = (), other_score: float | None = None
) -> Example:
    """One of the cases as an example."""
    comment, start = cases.comments[row], 0
    if marks and marks[0].end > _EXAMPLE_CHARACTERS:
        start = max(marks[0].start - _CHARACTERS_BEFORE_A_MARK, 0)
    end, shift = start + _EXAMPLE_CHARACTERS, bool(start) - start
    return Example(
        comment.id,
        "…" * bool(start) + comment.text[start:end] + "…" * (end < len(comment.text)),
        [Span(x.start + shift, min(x.end, end) + shift) for x in marks if x.start < end],
        float(cases.scores[row]),
        None if other_score is None else float(other_score),
        None if cases.abusive is None else bool(cases.abusive[row]),
    )


def sampled(items: Sequence[Item], most: int) -> list[Item]:
    """All of the items, or a random choice of them that is the same each time."""
    return list(items) if len(items) <= most else Random(0).sample(items, most)


def replaced(text: str, spans: Sequence[Span], new: str) -> str:
    """The text with `new` in place of each span. The spans are in order, and do not overlap."""
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    return new.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def answers_of(
    model: Predictor,
    texts: Sequence[str],
    tasks: Sequence[Task],
    on_text: Callable[[], object] = lambda: None,
) -> dict[str, Answers]:
    """Each task's answers, just as `label` gives them."""
    scores = np.empty((len(tasks), len(texts)))
    flagged = np.empty(scores.shape, dtype=bool)
    for row, result in enumerate(model.iter_label(texts)):
        for place, task in enumerate(tasks):
            scores[place, row] = result.abuse(task)
            flagged[place, row] = task.flags(result.labels[task.name])
        on_text()
    return {task.name: Answers(scores[i], flagged[i]) for i, task in enumerate(tasks)}
