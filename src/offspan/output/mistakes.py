"""A model's most confident mistakes, as a file that can be corrected and trained on."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import Path

from offspan.output.files import replacing_text
from offspan.output.spreadsheet import write_csv
from offspan.schema import Comment, Result, Task

MAX_MISTAKES = 200


def write_mistakes(
    path: Path, tasks: Sequence[Task], pairs: Iterable[tuple[Comment, Result]]
) -> None:
    """Write the wrongly labelled comments whose given label the model finds least likely."""
    names = [task.name for task in tasks]
    wrong = [(doubt, *pair) for pair in pairs if (doubt := _confidence(*pair)) is not None]
    header = ["id", "text", *(each for name in names for each in (name, f"predicted_{name}"))]
    rows = [
        [
            comment.id,
            comment.text,
            *(each for n in names for each in (comment.labels.get(n, ""), result.labels[n])),
            f"{confidence:.4f}",
        ]
        for confidence, comment, result in heapq.nlargest(MAX_MISTAKES, wrong, lambda w: w[0])
    ]
    with replacing_text(path) as stream:
        write_csv([[*header, "confidence"], *rows], stream)


def _confidence(comment: Comment, result: Result) -> float | None:
    """The probability that a given label is wrong; `None` if the model agrees with them all."""
    differing = (
        1 - result.scores[task][comment.labels[task]]
        for task, label in result.labels.items()
        if comment.labels.get(task, label) != label
    )
    return max(differing, default=None)
