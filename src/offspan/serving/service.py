"""The model as all routes use it: within the limits, in batches, and counted."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import TypeVar

from offspan.errors import excerpt, listing
from offspan.explain.methods import ALONE, TOKEN
from offspan.explain.protocols import TextClassifier
from offspan.plugins import is_class_path
from offspan.predictor import Predictor
from offspan.schema import Result
from offspan.serving.batching import BATCH_WEIGHT, Batcher, Question, weigh
from offspan.serving.limits import Limits, RefusedError
from offspan.serving.metrics import Metrics

_Reply = TypeVar("_Reply")


class Service:
    """Small requests have one queue and large or slow ones another, so that none starves.

    Attributes:
        methods: Those that a request may name.
    """

    def __init__(self, model: Predictor, limits: Limits) -> None:
        self.tasks, self.fingerprint, self.limits = model.tasks, model.fingerprint, limits
        self.metrics = Metrics(model.tasks)
        stored = model.methods.by_name
        # The model would take a class path as the permission to import it.
        self.methods = [name for name in stored if not is_class_path(name)]
        self._is_slow = {
            name: parts[0].name not in (TOKEN, ALONE) for name, parts in stored.items()
        }
        self._default_method = model.methods.default
        # A batch takes the light model a few milliseconds, and a thread would double that.
        thread = None if isinstance(model.classifier, TextClassifier) else ThreadPoolExecutor(1)
        self._small = Batcher(model, thread, self.metrics.queue_depth("small"))
        # A copy, because threads that share a model take turns.
        self._large = Batcher(
            deepcopy(model), ThreadPoolExecutor(1), self.metrics.queue_depth("large")
        )
        self._warm_up(model)

    async def results(self, question: Question, texts: Sequence[str]) -> list[Result]:
        """The result for each of a request's texts, all of which a model can read."""
        weights = weigh(texts, question.spans and self._checked_as_slow(question.method, texts))
        queue = self._queue_with_room(weights)
        results = await queue.answer(question, texts, weights) if texts else []
        self.metrics.count_results(results)
        return results

    async def label_parts(self, parts: Sequence[str]) -> list[Result]:
        """Label parts of a comment that was already accepted, and already counted."""
        weights = weigh(parts, slow=False)
        return await self._queue_for(weights).answer(Question(), parts, weights) if parts else []

    async def label_uncounted(self, text: str) -> Result:
        """Label a comment that is not a new one, and so must not show as drift in the metrics."""
        weights = weigh([text], slow=False)
        (result,) = await self._queue_with_room(weights).answer(Question(), [text], weights)
        return result

    async def build_reply(self, results: Sequence[Result], build: Callable[[], _Reply]) -> _Reply:
        """Build the reply to a large request in a thread, since it may take a second."""
        weights = weigh([result.text for result in results], slow=False)
        is_small = self._queue_for(weights) is self._small
        return build() if is_small else await asyncio.to_thread(build)

    def check_count(self, texts: Sequence[object]) -> None:
        """Refuse a request with too many texts."""
        if len(texts) > self.limits.max_texts:
            raise RefusedError(
                413, f"A request may have {self.limits.max_texts:,} texts. Split it into several."
            )

    def _queue_for(self, weights: Sequence[int]) -> Batcher:
        return self._small if sum(weights) <= BATCH_WEIGHT else self._large

    def _queue_with_room(self, weights: Sequence[int]) -> Batcher:
        queue = self._queue_for(weights)
        if queue.depth >= self.limits.max_queue:
            raise RefusedError(429, "The service is busy. Send the request again in a second.")
        return queue

    def _checked_as_slow(self, method: str | None, texts: Sequence[str]) -> bool:
        """Whether the method is slow. One that is unknown, or too slow for these, is refused."""
        if method is not None and method not in self.methods:
            raise RefusedError(
                400, f"There is no method {excerpt(method)}. Choose from {listing(self.methods)}."
            )
        name, limits = method or self._default_method, self.limits
        if self._is_slow[name] and (
            len(texts) > limits.max_slow_texts or sum(map(len, texts)) > limits.max_slow_characters
        ):
            raise RefusedError(
                413,
                f"The method {name} is slow, so a request may have {limits.max_slow_texts:,} "
                f"texts, with {limits.max_slow_characters:,} characters in all. Send less, or "
                "choose the method alone.",
                "COMMENT_TOO_LONG",
            )
        return self._is_slow[name]

    def _warm_up(self, model: Predictor) -> None:
        """Do the late imports now, and find a method that may not be used before a client does."""
        model.label("a first comment")
        if any(task.clean for task in model.tasks):
            model.explain([])
