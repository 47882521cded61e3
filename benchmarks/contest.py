"""Running contestants in turn, each in a process of its own, and printing how they compare."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass(frozen=True)
class Bench:
    """What all contestants share."""

    model: str
    encoder: str
    device: str
    threads: int


@dataclass(frozen=True)
class Lap:
    """One contestant's time for one round, and its answers, for the quality check."""

    seconds: float
    answers: Sequence[Any]


Contestant = Callable[[Bench, Any], Lap]
"""Does one round's work. It must be picklable, and loads what it needs outside its own timing."""


@dataclass
class Record:
    """One contestant's laps, and its process's peak memory."""

    laps: list[Lap] = field(default_factory=list)
    megabytes: float = 0

    @property
    def answers(self) -> list[Any]:
        return [answer for lap in self.laps for answer in lap.answers]

    def rates(self, amounts: Sequence[float]) -> list[float]:
        return [amount / lap.seconds for amount, lap in zip(amounts, self.laps, strict=True)]

    def speedups(self, other: "Record") -> list[float]:
        """Round by round, so that a drift of the machine's speed cancels."""
        return self.rates([lap.seconds for lap in other.laps])


def race(
    bench: Bench, contestants: Mapping[str, Contestant], warm_up: Any, rounds: Sequence[Any]
) -> dict[str, Record]:
    """Give every contestant each round's work, one at a time."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.stock"])  # saves each process the imports
    records = {name: Record() for name in contestants}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in records}
        for number, work in enumerate([warm_up, *rounds]):
            for name, record in records.items():
                turn = workers[name].submit(_take_turn, contestants[name], bench, work)
                lap, record.megabytes = turn.result()
                record.laps += [lap] if number else []
    return records


def timed(work: Callable[[], Sequence[Any]]) -> Lap:
    """The lap of work whose answers have left the device."""
    started = time.perf_counter()
    answers = work()
    return Lap(time.perf_counter() - started, answers)


def _take_turn(contestant: Contestant, bench: Bench, work: Any) -> tuple[Lap, float]:
    torch.set_num_threads(bench.threads)
    lap = contestant(bench, work)
    if bench.device == "cuda":
        torch.cuda.empty_cache()  # for the other contestants
        return lap, torch.cuda.max_memory_allocated() / 1e6
    unit = 1 if sys.platform == "darwin" else 1024
    return lap, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
