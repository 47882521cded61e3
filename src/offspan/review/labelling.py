"""Labelling the rows of a file or a pipe, and writing the results as they come."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from offspan.corpora.arrivals import as_they_arrive
from offspan.errors import OffspanError
from offspan.output.results import ResultWriter
from offspan.schema import Comment, InputRow, Outcome, Result, Task
from offspan.text.chunks import COMMENTS_AT_ONCE

Predict = Callable[[list[Comment]], Iterator[Result]]

_SECONDS_BETWEEN_FLUSHES = 0.1


@dataclass
class _Counts:
    """How many rows were written, and how many of them could not be read."""

    rows: int = 0
    failed: int = 0
    first_error: str | None = None


def label_rows(
    rows: Iterable[InputRow],
    predict: Predict,
    tasks: Sequence[Task],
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
    counts = _Counts()
    with writer.open() as stream:

        def flush() -> None:
            stream.flush()
            on_progress(counts.rows)

        writer.write(_outcomes(rows, predict, counts, flush), stream, tasks, method)
    if counts.failed:
        raise OffspanError(
            f"{counts.failed:,} of {counts.rows:,} rows have an error in place of a result. "
            f"The first is {counts.first_error}"
        )


def _outcomes(
    rows: Iterable[InputRow], predict: Predict, counts: _Counts, flush: Callable[[], None]
) -> Iterator[Outcome]:
    """Flushes after each batch, since the input may pause there, and within a slow batch."""
    for batch in as_they_arrive(rows, COMMENTS_AT_ONCE):
        next_flush = time.monotonic() + _SECONDS_BETWEEN_FLUSHES
        results = predict([Comment(row.id, row.text) for row in batch if not row.error])
        for row in batch:
            counts.rows += 1
            if row.error:
                counts.failed += 1
                counts.first_error = counts.first_error or row.error
            yield row, None if row.error else next(results)
            if (now := time.monotonic()) >= next_flush:
                flush()
                next_flush = now + _SECONDS_BETWEEN_FLUSHES
        flush()
