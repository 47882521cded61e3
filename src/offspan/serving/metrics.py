"""What `/metrics` reports, in Prometheus's format."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from offspan.schema import Result, Task

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names the folder in which several workers keep their counts."""
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SCORES = [tenths / 10 for tenths in range(1, 11)]


class Metrics:
    """Counts of requests and of the model's answers. No text of a request is ever a label."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._registry = registry = CollectorRegistry()
        requests = Counter(
            "offspan_requests", "Requests to the model.", ["route", "status"], registry=registry
        )
        seconds = Histogram(
            "offspan_request_seconds",
            "The time to answer a request with 200.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._depth = Gauge(
            "offspan_queue_depth",
            "The work that waits, counted in short comments.",
            ["queue"],
            multiprocess_mode="livesum",
            registry=registry,
        )
        scores = Histogram(
            "offspan_score",
            "Comments by their score.",
            ["task"],
            buckets=_SCORES,
            registry=registry,
        )
        flagged = Counter("offspan_flagged", "Flagged comments.", ["task"], registry=registry)
        self._tasks = [(t, scores.labels(t.name), flagged.labels(t.name)) for t in tasks]

    def queue_depth(self, queue: str) -> Callable[[int], None]:
        """The function that sets a queue's depth."""
        return self._depth.labels(queue).set

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        if status == 200:  # Quick refusals would make an overloaded service look fast.
            self._seconds(route).observe(seconds)

    def count_results(self, results: Iterable[Result]) -> None:
        for result in results:
            for task, scores, flagged in self._tasks:
                scores.observe(result.abuse(task))
                if task.flags(result.labels[task.name]):
                    flagged.inc()

    def report(self) -> bytes:
        """The counts of all workers together."""
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(registry)
