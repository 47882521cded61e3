"""How far a long job has come: a bar in a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

SECONDS_BETWEEN_LINES = 60


class ProgressLines:
    """Lines such as `Training: 1,200 of 34,380 steps, 5,400 comments/s, 12 min left`.

    Args:
        total: How many units the job has, if that is known.
        done: How many were done before this process started.
    """

    def __init__(self, job: str, unit: str, total: int | None = None, done: int = 0) -> None:
        self.job, self.unit, self.total = job, unit, total
        self._done_at_start, self._comments = done, 0.0
        self._started = self._printed = time.perf_counter()

    def is_due(self) -> bool:
        return time.perf_counter() - self._printed >= SECONDS_BETWEEN_LINES

    def print(self, done: int, comments: float, *details: str) -> None:
        """Print a line, given the units done and the comments that this process has seen."""
        now = time.perf_counter()
        rate = (comments - self._comments) / (now - self._printed)
        self._comments, self._printed = comments, now
        count = f"{done:,}" if self.total is None else f"{done:,} of {self.total:,}"
        parts = [f"{count} {self.unit}", *details, f"{rate:,.{int(rate < 10)}f} comments/s"]
        if self.total is not None and done > self._done_at_start:
            pace = (now - self._started) / (done - self._done_at_start)
            parts.append(f"{pace * (self.total - done) / 60:,.0f} min left")
        print(f"{self.job}: {', '.join(parts)}", file=sys.stderr, flush=True)


@contextmanager
def still_working(job: str, shown: bool) -> Iterator[None]:
    """Print a line each minute in a log, during work that has no steps to count."""
    ended, started = Event(), time.perf_counter()

    def report() -> None:
        while not ended.wait(SECONDS_BETWEEN_LINES):
            minutes = (time.perf_counter() - started) / 60
            print(f"{job}: {minutes:,.0f} min so far", file=sys.stderr, flush=True)

    if shown and not sys.stderr.isatty():
        Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


@contextmanager
def comment_progress(job: str, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of comments done."""
    if not (shown and sys.stderr.isatty()):
        lines = ProgressLines(job, "comments")
        yield lambda done: lines.print(done, done) if shown and lines.is_due() else None
        return

    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from offspan.output.terminal import messages

    count = TextColumn("{task.completed:,.0f} comments")
    columns = BarColumn(), count, TimeElapsedColumn()
    with Progress(*columns, console=messages(), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task("", total=None)
        yield lambda done: progress.update(bar, completed=done)
