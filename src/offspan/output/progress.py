"""A progress bar for the comments of a long job."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def comment_progress(shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of comments done. Only a terminal gets a bar."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done: None
        return

    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from offspan.output.terminal import messages

    count = TextColumn("{task.completed:,.0f} comments")
    columns = BarColumn(), count, TimeElapsedColumn()
    with Progress(*columns, console=messages(), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task("", total=None)
        yield lambda done: progress.update(bar, completed=done)
