"""Labelling the rows of a file or a pipe, and writing the results as they come."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING

from offspan.errors import OffspanError
from offspan.output.results import Labeller, ResultWriter
from offspan.reading.inputs import as_they_arrive
from offspan.schema import Comment, InputRow, Outcome, Result
from offspan.text.limits import COMMENTS_AT_ONCE

if TYPE_CHECKING:
    from offspan.predictor import Predictor

Predict = Callable[[list[Comment]], Iterator[Result]]

_SECONDS_BETWEEN_FLUSHES = 0.1


def label_rows(
    rows: Iterable[InputRow],
    predict: Predict,
    model: Labeller,
    writer: ResultWriter,
    method: str | None = None,
    on_progress: Callable[[int], None] = lambda rows: None,
) -> None:
    """Write a result or an error for each row, in order. Only a few batches are held in memory.

    Args:
        predict: A predictor's `iter_label` or `iter_explain`.
        method: The name of the method that gives the spans, if there are any.
        on_progress: Is given the number of rows written, several times a second.

    Raises:
        OffspanError: If any row could not be read. The output is complete by then.
    """
    predict([])  # This refuses a wrong setting, even if there are no rows.
    written, failed, first_error = 0, 0, None

    def outcomes(stream: IO[str]) -> Iterator[Outcome]:
        """Flushes after each batch, since the input may pause there, and within a slow batch."""
        nonlocal written, failed, first_error
        for batch in as_they_arrive(rows, COMMENTS_AT_ONCE):
            next_flush = time.monotonic() + _SECONDS_BETWEEN_FLUSHES
            results = predict([Comment(row.id, row.text) for row in batch if not row.error])
            for row in batch:
                written += 1
                if row.error:
                    failed, first_error = failed + 1, first_error or row.error
                yield row, None if row.error else next(results)
                if (now := time.monotonic()) >= next_flush or row is batch[-1]:
                    stream.flush()
                    on_progress(written)
                    next_flush = now + _SECONDS_BETWEEN_FLUSHES

    with writer.open() as stream:
        writer.write(outcomes(stream), stream, model, method)
    if failed:
        raise OffspanError(
            f"{failed:,} of {written:,} rows have an error in place of a result. "
            f"The first is {first_error}"
        )


def with_word_scores(
    model: "Predictor", explain: Callable[..., Iterator[Result]], all_spans: bool = False
) -> Predict:
    """`explain`, with word scores for the comments that may have spans.

    `words=True` alone would explain the clean comments too, which can take many times as long.

    Args:
        explain: The model's `iter_explain`, with its options set.
        all_spans: Whether those options ask for spans in clean comments too.
    """

    def is_explained(result: Result) -> bool:
        return all_spans or any(task.flags(result.labels[task.name]) for task in model.tasks)

    def predict(comments: list[Comment]) -> Iterator[Result]:
        labelled = model.label(comments)
        explained = explain(
            [Comment(r.id, r.text) for r in labelled if is_explained(r)], words=True
        )
        return (next(explained) if is_explained(r) else replace(r, spans=[]) for r in labelled)

    return predict
