"""A model on torch against its two ONNX exports, on the CPU."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import eq
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import offspan
from benchmarks import predictors
from benchmarks.contest import Bench, Lap, race
from benchmarks.measuring import print_table, spread
from offspan.schema import Comment

_SINGLE_CALLS = 50
_ORIGINAL = "torch, float32"


def compare(bench: Bench, warm_up: Sequence[Comment], rounds: Sequence[Sequence[Comment]]) -> None:
    """Print the rate of `label`, the time of a call with one comment, and the size."""
    bench = replace(bench, device="cpu")
    with TemporaryDirectory() as scratch:
        folders = {_ORIGINAL: Path(bench.model)}
        for precision in ("float32", "int8"):
            folder = folders[f"ONNX, {precision}"] = Path(scratch, precision)
            offspan.export(bench.model, folder, precision == "int8", check_on=warm_up[:16])
        sizes = {name: sum(x.stat().st_size for x in f.iterdir()) for name, f in folders.items()}
        batched = {name: partial(_label, folder=folder) for name, folder in folders.items()}
        alone = {name: partial(predictors.one_by_one, contestant=x) for name, x in batched.items()}
        batches = race(bench, batched, warm_up[:32], rounds)
        singles = race(bench, alone, warm_up[:4], [each[:_SINGLE_CALLS] for each in rounds])
    print_table(
        f"**Exported models**, labelling {len(rounds[0]):,} comments a round on the CPU",
        ["", "Comments/s", "Faster by", "One comment, ms", "Faster by", "Same labels", "Folder MB"],
        [
            [
                name,
                spread(record.rates(list(map(len, rounds)))),
                spread(record.speedups(batches[_ORIGINAL]), "×"),
                spread([1000 * lap.seconds for lap in singles[name].laps]),
                spread(singles[name].speedups(singles[_ORIGINAL]), "×"),
                f"{fmean(map(eq, record.answers, batches[_ORIGINAL].answers)):.2%}",
                f"{sizes[name] / 1e6:,.0f}",
            ]
            for name, record in batches.items()
        ],
    )


def _label(bench: Bench, comments: Sequence[Comment], folder: Path) -> Lap:
    os.environ["OMP_NUM_THREADS"] = str(bench.threads)  # an exported model reads it at each call
    return predictors.label(replace(bench, model=str(folder)), comments)
