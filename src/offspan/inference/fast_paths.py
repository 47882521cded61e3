"""Fast paths for many texts. They give the answers of the texts' readings, at less cost."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import cast

import numpy as np
from numpy.typing import NDArray

from offspan.explain.extraction import found_spans
from offspan.explain.methods import Method
from offspan.explain.protocols import Backend, Floats, abuse_of
from offspan.explain.readings import Scalings, read, scaled
from offspan.light.model import NgramBackend
from offspan.schema import Comment, FoundSpan, Result, Task


def comment_probabilities(
    classifier: Backend,
    texts: Sequence[str],
    tasks: tuple[Task, ...],
    scalings: Scalings | None = None,
) -> dict[str, Floats]:
    """Each task's (texts, labels) probabilities."""
    rows: Sequence[int]
    if isinstance(classifier, NgramBackend):
        first = classifier.read_texts(texts)
        found, rows = scaled(first.probabilities, tasks, scalings), first.rows_to_read()
    else:
        found = {task.name: np.empty((len(texts), len(task.labels))) for task in tasks}
        rows = range(len(texts))
    readings = read(classifier, [Comment("", texts[row]) for row in rows], tasks, False, scalings)
    for row, reading in zip(rows, readings, strict=True):
        for task in tasks:
            found[task.name][row] = reading.probabilities(task)
    return found


def short_results(
    classifier: Backend,
    method: Method,
    ids: Sequence[str],
    texts: Sequence[str],
    tasks: Sequence[Task],
    explained: Sequence[Task],
    all_spans: bool,
    scalings: Scalings,
) -> Sequence[Result | None]:
    """Each text's result with spans for the `explained` tasks, or `None` if it needs a reading.

    A text that is not long has one window. It has no spans unless it is flagged, and the model's
    own word scores are all that its decoder needs.
    """
    if not isinstance(classifier, NgramBackend):
        return [None] * len(texts)
    first = classifier.read_texts(texts)
    found = scaled(first.probabilities, tasks, scalings)
    results = results_of(ids, texts, tasks, found, spans=True)
    flagged = [np.take(task.flagging, _decide(task, found[task.name])) for task in explained]
    wanted = np.array(flagged) | all_spans
    to_read = set(first.rows_to_read())
    rows = [row for row in np.flatnonzero(wanted.any(axis=0)).tolist() if row not in to_read]
    if not method.uses_token_head:
        to_read.update(rows)
    elif rows:
        passages, by_task = first.word_scores(rows, explained)
        for task, is_wanted, word_scores in zip(explained, wanted.tolist(), by_task, strict=True):
            decode = method.decoder_for(task).decode
            for row, passage, scores in zip(rows, passages, word_scores, strict=True):
                if is_wanted[row] and (words := passage.words):
                    spans = found_spans(
                        texts[row], task, decode(words, scores), words, scores.values
                    )
                    cast("list[FoundSpan]", results[row].spans).extend(spans)
    return [None if row in to_read else result for row, result in enumerate(results)]


def results_of(
    ids: Sequence[str],
    texts: Sequence[str],
    tasks: Sequence[Task],
    probabilities: Mapping[str, Floats],
    spans: bool = False,
) -> list[Result]:
    """One result for each row of the probabilities. With `spans`, each has an empty list."""
    labels: list[dict[str, str]] = [{} for _ in texts]
    scores: list[dict[str, dict[str, float]]] = [{} for _ in texts]
    for task in tasks:
        name, names, rows = task.name, task.labels, probabilities[task.name]
        for own, index in zip(labels, _decide(task, rows).tolist(), strict=True):
            own[name] = names[index]
        by_label = map(dict, map(zip, repeat(names), rows.tolist()))
        for by_task, row in zip(scores, by_label, strict=True):
            by_task[name] = row
    no_spans: list[list[FoundSpan] | None] = [[] if spans else None for _ in texts]
    return list(map(Result, ids, texts, labels, scores, no_spans))


def _decide(task: Task, probabilities: Floats) -> NDArray[np.intp]:
    """`Task.decide` for each row, as an index into the labels."""
    if task.threshold is not None and task.clean:
        flagged = abuse_of(task, probabilities) >= task.threshold
        probabilities = np.where(flagged[:, None] == task.flagging, probabilities, -1)
    indices: NDArray[np.intp] = probabilities.argmax(axis=1)
    return indices
