"""Measuring a whole process, and printing figures. Nothing here needs torch."""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small process in between starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Usage(NamedTuple):
    """A process's wall-clock time and its peak memory."""

    seconds: float
    megabytes: float


def run_python(arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> Usage:
    """Run Python with these arguments and these further environment variables."""
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *arguments],
        env={**os.environ, **(environment or {})},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"The measured command failed:\n{done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def spread(figures: Iterable[float], unit: str = "") -> str:
    """The median, and the lowest and the highest."""
    values = list(figures)
    middle = statistics.median(values)
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2 if middle >= 1 else 3
    return f"{middle:.{digits}f}{unit} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown."""
    lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
    print(f"\n{title}\n", *lines, sep="\n", flush=True)
