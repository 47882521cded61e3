"""Results as one self-contained page for a moderator: worst first, with filters."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TextIO

from offspan.output.highlights import split_scored
from offspan.output.html import script_hash, template
from offspan.schema import Outcome, Result, Task

MAX_COMMENTS = 20_000
_MAX_ERRORS = 100
_SHADES = 3


@dataclass(frozen=True)
class _Answer:
    """A task's label, and the comment in pieces, each with its span's score and shade."""

    number: int
    task: str
    label: str
    abuse: float
    flagged: bool
    pieces: Sequence[tuple[str, float | None, int]]


def write_review_page(
    outcomes: Iterable[Outcome],
    stream: TextIO,
    tasks: Sequence[Task],
    title: str,
    method: str | None = None,
) -> None:
    """Write the page. Of more than `MAX_COMMENTS` it shows the worst, and says so.

    Args:
        method: The name of the method that gave the spans, if there are any.
    """
    errors: list[str] = []
    counts: Counter[str] = Counter()

    def results() -> Iterator[Result]:
        for row, result in outcomes:
            counts["failed" if result is None else "read"] += 1
            if result is not None:
                counts["flagged"] += _severity(result, tasks)[0]
                yield result
            elif len(errors) < _MAX_ERRORS:
                errors.append(str(row.error))

    worst = heapq.nlargest(MAX_COMMENTS, results(), key=lambda result: _severity(result, tasks))
    highest: dict[str, float] = {}
    for span in (span for result in worst for span in result.spans or ()):
        highest[span.task] = max(span.score, highest.get(span.task, 0))
    notes = [
        f"{counts['read']:,} comments, of which the model flags {counts['flagged']:,}. "
        "It makes mistakes, so read each comment whole."
    ]
    if method:
        notes.append(_meaning_of_marks(method))
    if len(worst) < counts["read"]:
        notes.append(f"This page holds the worst {len(worst):,}. CSV output has every row.")
    page = template("review.html.jinja").generate(
        title=title,
        notes=notes,
        tasks=tasks,
        cards=((result, _answers(result, tasks, highest)) for result in worst),
        any_spans=bool(highest),
        errors=errors,
        failed=counts["failed"],
        script_hash=script_hash("review.js"),
    )
    stream.writelines(page)


def _meaning_of_marks(method: str) -> str:
    if method == "token":
        return (
            "Marks show the words that a separate word scorer takes for abusive. "
            "The label may rest on other words."
        )
    if method == "alone":
        return "Marks show the words that look abusive on their own, whatever their context."
    if method in ("ig", "lime", "occlusion"):
        return f"Marks show the words that the label relied on, as estimated by {method}."
    return f"Marks come from the explainer {method}."


def _severity(result: Result, tasks: Sequence[Task]) -> tuple[bool, float]:
    scored = ((t.flags(result.labels[t.name]), result.abuse(t)) for t in tasks if t.clean)
    return max(scored, default=(False, 0.0))


def _answers(result: Result, tasks: Sequence[Task], highest: Mapping[str, float]) -> list[_Answer]:
    answers = []
    for number, task in enumerate(tasks):
        spans = [span for span in result.spans or () if span.task == task.name]
        pieces = [
            (piece, score, _shade(score or 0, highest[task.name]))
            for piece, score in (split_scored(result.text, spans) if spans else ())
        ]
        label = result.labels[task.name]
        answers.append(
            _Answer(number, task.name, label, result.abuse(task), task.flags(label), pieces)
        )
    return answers


def _shade(score: float, highest: float) -> int:
    """From 1 to `_SHADES`. Explainers differ in scale, so the page's highest score sets it."""
    return max(1, math.ceil(_SHADES * (score / highest))) if highest > 0 else 1
