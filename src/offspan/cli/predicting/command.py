"""From a command's options to its results, row by row."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import TYPE_CHECKING

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

import offspan
from offspan.cli import table_options
from offspan.cli.predicting.arrivals import as_they_arrive
from offspan.cli.predicting.delivery import Delivery
from offspan.corpora.inputs import given_texts, read_input
from offspan.errors import OffspanError, require
from offspan.output.terminal import messages
from offspan.schema import Comment, InputRow, Outcome, Result

if TYPE_CHECKING:
    from offspan.predictor import Predictor

Work = Callable[["Predictor", Iterable[Comment]], Iterator[Result]]

_ROWS_AT_ONCE = 2048


def run(options: argparse.Namespace, work: Work, with_spans: bool) -> None:
    """Do the work on every row. Plain mistakes are refused before the model is loaded."""
    require(not (options.input and options.text), "Give an INPUT file or --text, not both.")
    require(
        bool(options.input or options.text) or not sys.stdin.isatty(),
        "There is nothing to read. Give an INPUT file or --text.",
    )
    source = None if options.input in (None, "-") else Path(options.input)
    delivery = Delivery.of(options, source, with_spans)
    layout = table_options.layout_of(options)
    given = given_texts(options.text) if options.text else read_input(source, layout)
    clean = options.clean_labels and table_options.names("--clean_labels", options.clean_labels)
    model = offspan.load(
        options.model, options.device, options.threshold, options.allow, clean, options.precision
    )
    work(model, [])  # refuses an unknown method, however few rows there are
    from offspan.cli.predicting.kernels import steady_memory  # imports torch

    failures = _Failures()
    with (
        steady_memory(options.precision),
        _progress(shown=not delivery.goes_to_the_terminal) as progress,
    ):
        bar = progress.add_task("", total=len(given) if isinstance(given, Sized) else None)

        def outcomes() -> Iterator[Outcome]:
            for rows in as_they_arrive(iter(given), _ROWS_AT_ONCE):
                results = work(model, [Comment(row.id, row.text) for row in rows if not row.error])
                for row in rows:
                    failures.note(row)
                    yield row, None if row.error else next(results)
                    progress.advance(bar)

        delivery.write(outcomes(), model.tasks)
    failures.raise_any()


class _Failures:
    """Counts the rows that could not be read, for one message at the end."""

    def __init__(self) -> None:
        self.rows = self.failed = 0
        self.first: str | None = None

    def note(self, row: InputRow) -> None:
        self.rows += 1
        self.failed += row.error is not None
        self.first = self.first or row.error

    def raise_any(self) -> None:
        if self.first:
            raise OffspanError(
                f"{self.failed:,} of {self.rows:,} rows have an error in place of a result. "
                f"The first is {self.first}"
            )


def _progress(shown: bool) -> Progress:
    return Progress(
        BarColumn(),
        TextColumn("{task.completed:,.0f} comments"),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=messages(),
        transient=True,
        redirect_stdout=False,
        disable=not (shown and messages().is_terminal),
    )
