"""A run's report as one self-contained HTML page: its scores, and its spans against the gold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from offspan.output.highlights import split_at_spans
from offspan.output.html import template
from offspan.output.tables import score_rows
from offspan.schema import Comment, Result, Task
from offspan.scoring.spans import char_f1


@dataclass(frozen=True)
class _Answer:
    """A task's predicted label, beside the gold one if that is known."""

    task: str
    label: str
    probability: float | None
    flagged: bool
    gold: str | None


@dataclass(frozen=True)
class _Reading:
    """A comment as one method marked it for one task.

    Attributes:
        pieces: The text in order, each piece with whether it is predicted and whether it is gold.
        char_f1: `None` where the comment has no gold spans for the task.
    """

    method: str
    task: str
    pieces: Sequence[tuple[str, tuple[bool, ...]]]
    char_f1: float | None


@dataclass(frozen=True)
class _Card:
    """All that the page shows of one comment."""

    comment: Comment
    answers: Sequence[_Answer]
    readings: Sequence[_Reading]


def render_page(
    title: str,
    notes: Sequence[str],
    tasks: Sequence[Task],
    comments: Sequence[Comment],
    results: Mapping[str, Sequence[Result]],
    scores: Mapping[str, Mapping[str, Mapping[str, float]]],
) -> str:
    """The page's HTML. Every string is shown as text, never read as markup.

    Args:
        title: The page's heading.
        notes: Paragraphs to show under it.
        tasks: The model's tasks.
        comments: The comments to show, with their gold labels and spans if they have any.
        results: Each method's results, in the order of `comments`. A slow method may stop early.
        scores: For each table's title, the measures of each system.
    """
    cards = [
        _card(
            tasks, comment, {method: rows[i] for method, rows in results.items() if i < len(rows)}
        )
        for i, comment in enumerate(comments)
    ]
    readings = [reading for card in cards for reading in card.readings]
    return template("run.html.jinja").render(
        title=title,
        notes=notes,
        tables=[(name, list(columns), score_rows(columns)) for name, columns in scores.items()],
        cards=cards,
        name_tasks=len(tasks) > 1,
        any_with_gold=any(reading.char_f1 is not None for reading in readings),
        any_without_gold=any(reading.char_f1 is None for reading in readings),
    )


def _card(tasks: Sequence[Task], comment: Comment, results: Mapping[str, Result]) -> _Card:
    # Methods differ only in their spans, so any result gives the labels.
    labelled = next(iter(results.values()), None)
    answers = [_answer(task, comment, labelled) for task in tasks] if labelled else []
    readings = [
        _reading(method, task, comment, result)
        for task in tasks
        if task.name in comment.spans or any(each.spans_of(task.name) for each in results.values())
        for method, result in results.items()
    ]
    return _Card(comment, answers, readings)


def _answer(task: Task, comment: Comment, result: Result) -> _Answer:
    label = result.labels[task.name]
    probability = result.scores.get(task.name, {}).get(label)
    return _Answer(task.name, label, probability, task.flags(label), comment.labels.get(task.name))


def _reading(method: str, task: Task, comment: Comment, result: Result) -> _Reading:
    predicted, gold = result.spans_of(task.name), comment.spans.get(task.name)
    pieces = split_at_spans(comment.text, predicted, gold or ())
    return _Reading(method, task.name, pieces, None if gold is None else char_f1(predicted, gold))
