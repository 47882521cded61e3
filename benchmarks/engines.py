"""The rate of the Spark or the Ray example on the Tamil comments. It prints Markdown."""

import argparse
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import offspan
from benchmarks.local_engines import ENGINES, Job
from benchmarks.measuring import print_table
from offspan.corpora.tamil import read_labelled

_FILES = 8


def in_one_process(model: Path, source: Path, target: Path) -> None:
    """The same job without an engine."""
    pq.write_table(offspan.load(model).explain_table(pq.read_table(source)), target)


def cpu_seconds() -> float:
    """The time that this process and all that it started have spent on a core so far."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    total = 0.0
    for process in processes:
        try:
            times = process.cpu_times()
        except psutil.NoSuchProcess:
            continue  # Its parent's figure holds its time now.
        total += times.user + times.system + times.children_user + times.children_system
    return total


def cost(work: Callable[[], None]) -> tuple[float, float]:
    """Seconds on the clock, and on all cores together."""
    started, spent = time.perf_counter(), cpu_seconds()
    work()
    return time.perf_counter() - started, cpu_seconds() - spent


def rates(name: str, job: Job, model: Path, source: Path, rows: int) -> list[str]:
    """Time a job after a small one, in which the engine warms up."""
    few = source.with_name("few.parquet")
    pq.write_table(pq.read_table(source / "0.parquet")[:100], few)
    job(model, few, source.with_name("warm-up"))
    clock, cores = cost(partial(job, model, source, source.with_name(name)))
    return [name, f"{clock:.1f}", f"{rows / clock:,.0f}", f"{rows / cores:,.0f}"]


def main() -> None:
    """Run the job on one engine."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=[*ENGINES, "none"], help="none is one process")
    parser.add_argument("model", type=Path)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    texts, each = cycle(c.text for c in read_labelled("train")), options.rows // _FILES
    with TemporaryDirectory() as scratch:
        (source := Path(scratch, "comments")).mkdir()
        for file in range(_FILES):
            columns = {"id": range(file * each, (file + 1) * each), "text": [*islice(texts, each)]}
            pq.write_table(pa.table(columns), source / f"{file}.parquet")
        start = ENGINES.get(options.engine, lambda _: nullcontext(in_one_process))
        with start(options.workers) as job:
            row = rates(options.engine, job, options.model.resolve(), source, each * _FILES)
    header = ["", "Seconds", "Rows/s", "Rows per CPU second"]
    print_table(f"{each * _FILES:,} comments", header, [row])


if __name__ == "__main__":
    main()
