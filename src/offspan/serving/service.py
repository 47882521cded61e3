"""The model as all routes use it: within the limits, in batches, counted and shadowed."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cache
from io import FileIO
from pathlib import Path
from typing import Annotated, Any, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from pydantic import BaseModel

from offspan.errors import (
    OffspanError,
    as_names,
    as_path,
    excerpt,
    listing,
    reporting_file_errors,
    require,
    require_number,
)
from offspan.explain.methods import ALONE, TOKEN
from offspan.light.model import NgramBackend
from offspan.plugins import is_class_path
from offspan.predictor import Predictor
from offspan.schema import Result, Task
from offspan.serving.attributes import AttributeNames, map_attributes
from offspan.serving.batching import BATCH_WEIGHT, Batcher, Question, weigh
from offspan.text.limits import text_problem

Json = dict[str, Any]
EXAMPLE = "poda loosu"
KEY_VARIABLE = "OFFSPAN_API_KEY"
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names the folder in which several workers keep their counts."""
_HOST = re.compile(r"(?:https?://)?(\[[^\]]*\]|[^:/]*)")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SCORES = [tenths / 10 for tenths in range(1, 11)]
_BUSY_REQUESTS = 4  # A request that meets this many others at the model is not shadowed.
_Reply = TypeVar("_Reply")


@dataclass(frozen=True)
class Limits:
    """What is refused before any work is done: `serve(model, limits=Limits(max_texts=10))`."""

    max_body_bytes: Annotated[int, "the size of a request's body"] = 2**20
    max_texts: Annotated[int, "the texts in a request"] = 1000
    max_slow_texts: Annotated[int, "the texts in a request for any method but token and alone"] = 8
    max_slow_characters: Annotated[int, "the characters of all the texts in such a request"] = 2000
    max_queue: Annotated[int, "the work that may wait in each queue, in short comments"] = 1024

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            require_number(name, value, least=1, whole=True)


class Settings:
    """The arguments of `serve` that a reload leaves as they are, once they are checked."""

    @reporting_file_errors()
    def __init__(
        self,
        attributes: AttributeNames | None = None,
        feedback: str | os.PathLike[str] | None = None,
        key: str | None = None,
        no_key: bool = False,
        allowed_hosts: str | Iterable[str] = (),
        root_path: str = "",
        limits: Limits | None = None,
    ) -> None:
        key = os.environ.get(KEY_VARIABLE, "") if key is None else key
        require(
            isinstance(key, str) and bool(re.fullmatch("[!-~]*", key.strip())),
            f"A key must be ASCII, without spaces. Check {KEY_VARIABLE}.",
        )
        require(
            isinstance(root_path, str) and bool(re.fullmatch(r"(/[\w.~-]+)*/?", root_path, re.A)),
            "--root_path must look like /moderation, with no host name before it.",
        )
        self.key, self.no_key, self.root_path = key.strip().encode(), no_key, root_path.rstrip("/")
        self.attributes, self.limits = attributes, limits or Limits()
        self.hosts = set(map(host_name, as_names("allowed_hosts", allowed_hosts)))
        for name in self.hosts:
            require(
                bool(re.fullmatch(r"[\w.-]+|\[[\w:]+\]", name)),
                f"{excerpt(name)} is no host name. Give --allowed_hosts whole names, with spaces "
                "between them.",
            )
        require(
            not (self.key and (no_key or self.hosts)),
            f"There is a key. Unset {KEY_VARIABLE}, or leave out --no_key and --allowed_hosts.",
        )
        self.feedback = None if feedback is None else as_path(feedback).absolute()
        if self.feedback:
            require(
                self.feedback.suffix.lower() == ".jsonl",
                f"Feedback is JSON Lines, so give {self.feedback.name} the suffix .jsonl.",
            )
            open_feedback(self.feedback).close()


def host_name(address: str) -> str:
    """The name in a `Host` or an `Origin`, without its port."""
    return _HOST.findall(address.lower())[0]  # type: ignore[no-any-return]


def open_feedback(path: Path) -> FileIO:
    """The file, open for adding rows. It holds comments, so only its owner may read a new one."""
    return FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600))


class RefusedError(OffspanError):
    """A request that is not answered. Any other `OffspanError` is answered with 400.

    Args:
        reason: The `errorType` that Perspective's clients get.
    """

    def __init__(self, status: int, message: str, reason: str = "INVALID_REQUEST") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


def own_error(refusal: RefusedError) -> Json:
    """The body of a refusal, where no other format asks for its own."""
    return {"error": {"code": refusal.status, "message": str(refusal)}}


@dataclass(frozen=True)
class Route:
    """A POST route.

    Attributes:
        answer: Takes the service and a `request`, and gives what `reply` describes.
        example: Gives a request that suits the service's model. /docs lists routes that have one.
        error: Gives the body of a refusal, in the form that this route's clients read.
        room: How many times `max_body_bytes` a request may have.
    """

    path: str
    request: type[BaseModel]
    reply: type[BaseModel] | None
    answer: Callable[["Service", Any], Awaitable[object]]
    example: Callable[["Service"], Json] | None = None
    error: Callable[[RefusedError], Json] = own_error
    room: int = 1


class Metrics:
    """The counts of `/metrics`, which outlast a reload. No text of a request is ever a label.

    A count with labels takes their values, as in `metrics.requests("/v1/label", 200).inc()`.
    """

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        add = self._add
        self.requests = add(Counter, "requests", "Requests to the model.", "route", "status")
        self.seconds = add(
            Histogram, "request_seconds", "The time to answer with 200.", "route", buckets=_SECONDS
        )
        self.depth = add(
            Gauge, "queue_depth", "The work that waits.", "queue", multiprocess_mode="livesum"
        )
        self.scores = add(Histogram, "score", "Comments by their score.", "task", buckets=_SCORES)
        self.flagged = add(Counter, "flagged", "Flagged comments.", "task")
        self.unknown_script = Counter(
            "offspan_unknown_script", "Comments in an unknown script.", registry=self._registry
        )
        self.left_out = add(Counter, "left_out", "Attributes that no task answers.", "attribute")
        self.shadow = add(Counter, "shadow", "Comments by who flags them.", "task", "outcome")

    def report(self) -> bytes:
        """The counts of all workers together, in the format of Prometheus."""
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(registry)

    def _add(self, kind: Any, name: str, about: str, *labels: str, **options: object) -> Any:
        metric = kind(f"offspan_{name}", about, labels, registry=self._registry, **options)
        return cache(metric.labels)


class Service:
    """One model at work. A reload makes a new service, and a request keeps the one it began with.

    Small requests have one queue and large or slow ones another, so that none starves.

    Attributes:
        attributes: The tasks under each of Perspective's and OpenAI's names.
        methods: Those that a request may name.
        quick_method: The model's default method, unless that is slow.
        is_rehearsal: Whether this is a copy for the examples of /docs, which leaves no trace.
    """

    def __init__(
        self, model: Predictor, shadow: Predictor | None, settings: Settings, metrics: Metrics
    ) -> None:
        self.tasks, self.fingerprint = model.tasks, model.fingerprint
        self.precision = model.precision
        self.attributes = map_attributes(model.tasks, settings.attributes)
        self.settings, self.limits, self.metrics = settings, settings.limits, metrics
        self.shadow = shadow and _Shadow(shadow, model.tasks, metrics)
        self.is_rehearsal = False
        stored = model.methods.by_name
        # The model would take a class path as the permission to import it.
        self.methods = [name for name in stored if not is_class_path(name)]
        self._slow = {name for name, parts in stored.items() if parts[0].name not in (TOKEN, ALONE)}
        self._default_method = model.methods.default
        self.quick_method = ALONE if self._default_method in self._slow else None
        # A batch takes the light model a few milliseconds, and a thread would double that.
        thread = None if isinstance(model.classifier, NgramBackend) else ThreadPoolExecutor(1)
        self._small = Batcher(model, thread, metrics.depth("small").inc)
        # A copy, because threads that share a model take turns.
        self._large = Batcher(deepcopy(model), ThreadPoolExecutor(1), metrics.depth("large").inc)
        self._counts = [(t, metrics.scores(t.name), metrics.flagged(t.name)) for t in self.tasks]
        warm_up(model)

    async def results(
        self, question: Question, texts: Sequence[str], is_new: bool = True
    ) -> list[Result]:
        """The result for each of a request's texts, all of which a model can read.

        Args:
            is_new: False for comments under review, which must not show as drift in the metrics.
        """
        weights = weigh(texts, question.spans and self._checked_as_slow(question.method, texts))
        queue = self._queue_for(weights)
        if queue.depth >= self.limits.max_queue:
            raise RefusedError(429, "The service is busy. Send the request again in a second.")
        others = queue.requests
        results = await queue.answer(question, texts, weights)
        if is_new and not self.is_rehearsal:
            self._count(results)
            if self.shadow:
                is_busy = max(others, queue.requests) >= _BUSY_REQUESTS
                self.shadow.offer(results, question.threshold, is_busy)
        return results

    async def label_parts(self, parts: Sequence[str]) -> list[Result]:
        """Label parts of a comment that was already accepted, and already counted."""
        weights = weigh(parts)
        return await self._queue_for(weights).answer(Question(), parts, weights)

    async def build_reply(self, results: Sequence[Result], build: Callable[[], _Reply]) -> _Reply:
        """Build the reply to a large request in a thread, since it may take a second."""
        is_small = self._queue_for(weigh([result.text for result in results])) is self._small
        return build() if is_small else await asyncio.to_thread(build)

    def check_count(self, texts: Sequence[object]) -> None:
        """Refuse a request with too many texts."""
        if len(texts) > self.limits.max_texts:
            raise RefusedError(
                413, f"A request may have {self.limits.max_texts:,} texts. Split it into several."
            )

    def check_texts(self, texts: Sequence[str]) -> None:
        """Refuse a request with too many texts, or with one that cannot be read."""
        self.check_count(texts)
        for place, text in enumerate(texts):
            if problem := text_problem(text):
                raise RefusedError(400, f"Input {place} {problem}")

    def _count(self, results: Iterable[Result]) -> None:
        for result in results:
            if result.unknown_script:
                self.metrics.unknown_script.inc()
            for task, scores, flagged in self._counts:
                scores.observe(result.abuse(task))
                if task.flags(result.labels[task.name]):
                    flagged.inc()

    def _queue_for(self, weights: Sequence[int]) -> Batcher:
        return self._small if sum(weights) <= BATCH_WEIGHT else self._large

    def _checked_as_slow(self, method: str | None, texts: Sequence[str]) -> bool:
        """Whether the method is slow. One that is unknown, or too slow for these, is refused."""
        if method is not None and method not in self.methods:
            raise RefusedError(
                400, f"There is no method {excerpt(method)}. Choose from {listing(self.methods)}."
            )
        name, limits = method or self._default_method, self.limits
        if name in self._slow and (
            len(texts) > limits.max_slow_texts or sum(map(len, texts)) > limits.max_slow_characters
        ):
            raise RefusedError(
                413,
                f"The method {name} is slow, so a request may have {limits.max_slow_texts:,} "
                f"texts, with {limits.max_slow_characters:,} characters in all. Send less, or "
                "choose the method alone.",
                "COMMENT_TOO_LONG",
            )
        return name in self._slow


def warm_up(model: Predictor) -> None:
    """Do the late imports now, and find a method that may not be used before a client does."""
    model.label("a first comment")
    if any(task.clean for task in model.tasks):
        model.explain([])


def shadowed_tasks(served: Sequence[Task], shadow: Sequence[Task]) -> list[tuple[Task, Task]]:
    """The pairs of tasks to compare: those with one name, or the only task of each model."""
    pairs = [(a, b) for a in served if a.clean for b in shadow if b.clean]
    pairs = pairs if len(pairs) == 1 else [(a, b) for a, b in pairs if a.name == b.name]
    require(
        bool(pairs),
        f"The shadow model has none of the served model's tasks with a clean label: "
        f"{listing(task.name for task in served if task.clean) or 'none'}. Shadow with another.",
    )
    return pairs


class _Shadow:
    """A second model, which labels comments that were already answered, when there is time."""

    def __init__(self, model: Predictor, served: Sequence[Task], metrics: Metrics) -> None:
        self.fingerprint, self._counter = model.fingerprint, metrics.shadow
        self._pairs = shadowed_tasks(served, model.tasks)
        self._queue = Batcher(model, ThreadPoolExecutor(1), metrics.depth("shadow").inc)
        self._running: set[asyncio.Task[None]] = set()

    def offer(self, results: Sequence[Result], threshold: float | None, is_busy: bool) -> None:
        if is_busy or self._queue.depth >= BATCH_WEIGHT:
            self._count_all("dropped", results)
        else:
            self._running.add(task := asyncio.create_task(self._compare(results, threshold)))
            task.add_done_callback(self._running.remove)

    async def _compare(self, results: Sequence[Result], threshold: float | None) -> None:
        texts = [result.text for result in results]
        try:
            others = await self._queue.answer(Question(threshold=threshold), texts, weigh(texts))
        except Exception:  # Its message may quote a comment, so it must not reach the log.
            self._count_all("failed", results)
            return
        for result, other in zip(results, others, strict=True):
            for ours, theirs in self._pairs:
                served = ours.flags(result.labels[ours.name])
                shadow = theirs.flags(other.labels[theirs.name])
                flagger = "only_served_flags" if served else "only_shadow_flags"
                self._counter(ours.name, "agreed" if served == shadow else flagger).inc()

    def _count_all(self, outcome: str, results: Sequence[Result]) -> None:
        for task, _ in self._pairs:
            self._counter(task.name, outcome).inc(len(results))
