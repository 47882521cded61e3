"""What offspan's results hold beside their spans: the model's labels and its word scores."""

import json
import math
from collections import Counter
from collections.abc import Mapping

from offspan.corpora.columns import CommentTable
from offspan.corpora.labels import LabelRules
from offspan.corpora.scored.spans import wants_spans
from offspan.errors import listing, require
from offspan.tables import RowError, fold_name
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX
from offspan.text.offsets import from_utf16
from offspan.text.words import Word


def check_task(gold: CommentTable, results: CommentTable, task: str | None) -> None:
    """Refuse a task that the model does not have, and ask for one where the gold names none."""
    tasks = _label_columns(results)
    if task:
        require(
            not tasks or fold_name(task) in tasks,
            f"{results.source} has no task {task}. Its tasks are: {listing(tasks)}.",
        )
    elif len(tasks) > 1 and not gold.table.has_header and not wants_spans(gold, results):
        require(
            not tasks.keys().isdisjoint(gold.label_columns()),
            f"{gold.source} has no header, so it is not clear which task its labels belong to. "
            f"Pass --task with one of: {listing(tasks)}.",
        )


def flagged_rows(results: CommentTable, rules: LabelRules, task: str | None) -> set[int] | None:
    """The rows with a label that is not clean, or `None` if no label is known to be clean.

    Args:
        task: The task whose labels count. By default, all do.
    """
    flagged = []
    for name, column in _label_columns(results).items():
        if task and name != fold_name(task):
            continue
        cells = results.cells(column)
        if clean := rules.task(name, Counter(filter(None, cells)), must_know_clean=False).clean:
            flagged.append({row for row, cell in enumerate(cells) if cell and cell not in clean})
    return set[int]().union(*flagged) if flagged else None


def word_scores(
    results: CommentTable, texts: Mapping[int, str], task: str | None
) -> dict[int, dict[Word, float]]:
    """The scores that `explain --words` wrote, for these rows with these texts.

    Args:
        task: The task whose scores count. By default, a word has its highest score for any task.
    """
    table = results.table
    cells = results.cells(results.index("words")) if table.has("words") else []
    if not any('"scores"' in cell for cell in cells):
        return {}
    units = results.cells(results.index("offsets")) if table.has("offsets") else None
    scores = {}
    for row, text in texts.items():
        try:
            is_utf16 = units is not None and units[row] == "utf-16"
            scores[row] = _parse_words(cells[row] or "[]", text, task, is_utf16)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            problem = "the word scores are damaged. Run `offspan explain --words` again."
            raise RowError(results.source, table.rows[row].line, problem) from error
    return scores


def _label_columns(results: CommentTable) -> dict[str, int]:
    """The column of the model's labels for each task. There are none unless offspan wrote them."""
    # CSV output keeps the input's columns, so a `labels.` column there may hold gold labels.
    header = results.table.header
    prefix = (
        PREDICTED_PREFIX if any(x.startswith(PREDICTED_PREFIX) for x in header) else LABEL_PREFIX
    )
    return {x.removeprefix(prefix): i for i, x in enumerate(header) if x.startswith(prefix)}


def _parse_words(cell: str, text: str, task: str | None, is_utf16: bool) -> dict[Word, float]:
    needs_converting = is_utf16 and max(text, default="") > "\uffff"
    words = {}
    for item in json.loads(cell):
        start, end = item["start"], item["end"]
        if needs_converting:
            start, end = from_utf16(text, start), from_utf16(text, end)
        scores = [
            float(score)
            for name, score in item["scores"].items()
            if task is None or fold_name(name) == fold_name(task)
        ]
        if not (0 <= start < end <= len(text) and all(map(math.isfinite, scores))):
            raise ValueError(item)
        if scores:
            words[Word(start, end, text[start:end])] = max(scores)
    return words
