"""Results, and a run's mistakes, as CSV that a spreadsheet opens as it is."""

import csv
import heapq
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from offspan.output.files import replacing_text
from offspan.output.highlights import split_at_spans
from offspan.schema import FOUND_SPANS, Comment, Offsets, Outcome, Result, Span, Task
from offspan.tables.cells import guard
from offspan.tables.table import name_beside

MASK = "***"
MAX_MISTAKES = 200


def write_csv(rows: Iterable[Iterable[str]], stream: TextIO, separator: str = ",") -> None:
    """Write rows in which no cell can be a formula."""
    stream.write("\ufeff")  # without it Excel reads UTF-8 as the local code page
    # Where the list separator is `;`, a spreadsheet would cut an unquoted cell there.
    writer = csv.writer(stream, delimiter=separator, quoting=csv.QUOTE_ALL)
    writer.writerows(map(guard, row) for row in rows)


def write_spreadsheet(
    outcomes: Iterable[Outcome],
    stream: TextIO,
    tasks: Sequence[Task],
    *,
    with_spans: bool,
    offsets: Offsets = "code-points",
    separator: str = ",",
) -> None:
    """Write the input's own columns, and after them the model's."""
    ours = [f"{kind}_{task.name}" for task in tasks for kind in ("predicted", "score")]
    ours += ["found_words", FOUND_SPANS[offsets], "masked_text"] if with_spans else []
    theirs: dict[str, None] = {}
    used: set[str] = set()
    # Any line of JSON Lines may bring a new column, so the header is known only at the end.
    with TemporaryFile("w+", encoding="utf-8") as waiting:
        for row, result in outcomes:
            theirs |= dict.fromkeys(row.cells)
            found = _cells(result, tasks, offsets) if result else {"error": str(row.error)}
            used.update(found)
            waiting.write(json.dumps([dict(row.cells), found]) + "\n")
        waiting.seek(0)
        ours += [*(name for name in ("decided_by", "unknown_script") if name in used), "error"]
        taken = {name.casefold() for name in ours}
        header = [*(name_beside(name, taken, theirs) for name in theirs), *ours]
        body = (
            [*(given.get(name, "") for name in theirs), *(found.get(name, "") for name in ours)]
            for given, found in map(json.loads, waiting)
        )
        write_csv(chain([header], body), stream, separator)


def _cells(result: Result, tasks: Sequence[Task], offsets: Offsets) -> dict[str, str]:
    cells = {f"predicted_{task}": label for task, label in result.labels.items()}
    cells |= {f"score_{task.name}": f"{result.abuse(task):.4f}" for task in tasks}
    if result.decided_by:
        cells["decided_by"] = " | ".join(
            f"{task}: {name}" if len(tasks) > 1 else name
            for task, name in result.decided_by.items()
        )
    if result.unknown_script:
        cells["unknown_script"] = "true"
    if result.spans is not None:
        triples = [[s["start"], s["end"], s["task"]] for s in result.to_dict(offsets)["spans"]]
        pieces = split_at_spans(result.text, (Span(span.start, span.end) for span in result.spans))
        cells["found_words"] = " | ".join(
            f"{span.task}: {span.text}" if len(tasks) > 1 else span.text for span in result.spans
        )
        cells[FOUND_SPANS[offsets]] = json.dumps(triples, ensure_ascii=False)
        cells["masked_text"] = "".join(MASK if inside else piece for piece, (inside,) in pieces)
    return cells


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
