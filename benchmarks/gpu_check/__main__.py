"""Runs every step, and prints one table. The exit status is 1 if a step fails."""

import argparse
import os
import platform
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

# As on a node without a network. The hub's library reads these when it is imported.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

import torch

from benchmarks.gpu_check.encoder import THIN, TINY, XLM_R, save_encoder
from benchmarks.gpu_check.steps import Measured, StepError, Steps

_PACKAGES = ("offspan", "torch", "transformers", "pytorch-lightning", "wandb")
_COLUMNS = ("Step", "Result", "Seconds", "Comments/s", "Peak MB")
_PLAIN, _BARE, _COMPILED = "speed, offspan", "speed, bare loop", "speed, offspan compiled"

Step = Callable[[], Measured] | str
"""What to run, or the reason why this machine cannot run it."""


def plan(steps: Steps, timed: Steps, gpus: int) -> dict[str, Step]:
    """The steps for this machine, in order."""
    # A CPU can always emulate bf16, and an old GPU has only fp16.
    has_bf16 = not gpus or torch.cuda.is_bf16_supported(including_emulation=False)
    main = "bf16-mixed" if has_bf16 else "16-mixed"
    other = "16-mixed" if gpus else "32-true"
    planned: dict[str, Step] = {f"fit, {main}": partial(steps.fit, main, keep_as="headline")}
    if has_bf16:
        planned[f"fit, {other}"] = partial(steps.fit, other)
    planned.setdefault("fit, bf16-mixed", "this GPU has no bf16")
    planned.setdefault("fit, 16-mixed", "needs a GPU")
    planned["kill and resume"] = partial(steps.kill_and_resume, main, unbroken="headline")
    planned["test"] = partial(steps.test, "headline")
    for method, count in {"ig": 32, "lime": 4, "occlusion": 128}.items():
        planned[f"explain, {method}"] = partial(steps.explain, "headline", method, count)
    planned["fit, spans_supervised"] = partial(steps.fit_recipe, main, keep_as="recipe")
    planned["explain, token"] = partial(steps.explain, "recipe", "token", 1024)
    devices = gpus or 2
    planned["fit, DDP"] = partial(steps.fit, main, devices=devices) if devices > 1 else "one GPU"
    precision = main if gpus else "32-true"
    planned[_PLAIN] = partial(timed.fit, precision, keep_as="timed")
    planned[_BARE] = partial(timed.bare_loop, precision, "timed")
    planned[_COMPILED] = partial(timed.fit, precision, compiled=True)
    return planned


def outcome(name: str, step: Step, rates: dict[str, float]) -> list[str]:
    """Run a step, add its speed to `rates`, and give its row of the table."""
    if isinstance(step, str):
        return [name, f"skipped: {step}", "", "", ""]
    print(f"Running: {name}", file=sys.stderr)
    started = time.perf_counter()
    try:
        result, measured = "pass", step()
    except Exception as error:  # the other steps still have something to tell
        print(error if isinstance(error, StepError) else traceback.format_exc(), file=sys.stderr)
        result, measured = "FAIL", Measured(None, None)
    if measured.comments_per_second:
        rates[name] = measured.comments_per_second
    figures = (time.perf_counter() - started, measured.comments_per_second, measured.peak_mb)
    return [name, result, *("" if x is None else f"{x:,.{int(x < 10)}f}" for x in figures)]


def describe_machine(gpus: int) -> str:
    """The hardware and the versions."""
    hardware = f"CPU ({platform.machine()}), with a tiny encoder"
    if gpus:
        name = torch.cuda.get_device_name()
        hardware = f"{gpus} × {name}, CUDA {torch.version.cuda}, with an encoder of XLM-R's size"
    versions = ", ".join(f"{package} {version(package)}" for package in _PACKAGES)
    return f"{hardware}\n{platform.system()}, Python {platform.python_version()}, {versions}"


def main() -> None:
    """Run the check."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the steps whose names start so")
    only, gpus = tuple(parser.parse_args().only) or ("",), torch.cuda.device_count()
    rates: dict[str, float] = {}
    with TemporaryDirectory(prefix="offspan-gpu-check-") as name:
        folder = Path(name)
        steps = timed = Steps(folder, folder / "encoder", "cuda", epoch_steps=100)
        if not gpus:
            steps = Steps(folder, steps.encoder, "cpu", epoch_steps=10)
            timed = Steps(folder, folder / "thin", "cpu", epoch_steps=100)
            save_encoder(timed.encoder, THIN)
        save_encoder(steps.encoder, XLM_R if gpus else TINY)
        planned = plan(steps, timed, gpus).items()
        rows = [outcome(*each, rates) for each in planned if each[0].startswith(only)]
    if not rows:
        parser.error("no step has such a name")
    print(f"{describe_machine(gpus)}\n")
    widths = [max(map(len, column)) for column in zip(_COLUMNS, *rows, strict=True)]
    for row in (_COLUMNS, ["-" * width for width in widths], *rows):
        print(f"| {' | '.join(map(str.ljust, row, widths))} |")
    for name, manner in {_PLAIN: "without", _COMPILED: "with"}.items():
        if name in rates and _BARE in rates:
            ratio = rates[_BARE] / rates[name]
            print(f"\nA step {manner} compiling takes {ratio:.2f} times the bare loop's.")
    sys.exit(any(row[1] == "FAIL" for row in rows))


if __name__ == "__main__":
    main()
