"""A bounded queue in front of a model, which answers the requests that wait together as a batch."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple

from offspan.predictor import Predictor
from offspan.schema import Result

BATCH_WEIGHT = 64
_CHARACTERS_A_UNIT = 100


class Question(NamedTuple):
    """The options of `label` or `explain`. Only texts with the same question share a batch."""

    spans: bool = False
    threshold: float | None = None
    method: str | None = None
    all_spans: bool = False
    words: bool = False
    decoder: str | None = None
    recall_weight: float | None = None
    fast: bool = False
    task: str | tuple[str, ...] | None = None

    def ask(self, model: Predictor, texts: list[str]) -> list[Result]:
        options = self._asdict()
        if options.pop("spans"):
            return model.explain(texts, **options)
        return model.label(texts, self.threshold)


def weigh(texts: Sequence[str], slow: bool = False) -> list[int]:
    """The work in each text, where a short comment is 1. A slow method fills a batch with one."""
    least = BATCH_WEIGHT + 1 if slow else 1
    return [least + len(text) // _CHARACTERS_A_UNIT for text in texts]


@dataclass(slots=True)
class _Job:
    """A request's texts. The first `taken` of them have left the queue."""

    texts: Sequence[str]
    weights: Sequence[int]
    answer: asyncio.Future[list[Result]]
    taken: int = 0
    results: list[Result] = field(default_factory=list)


_Batch = list[tuple[_Job, Sequence[str]]]


class Batcher:
    """Never waits for a batch to fill: a batch is whatever has arrived since the one before.

    Args:
        thread: Where the model runs. Without it, the model runs in the event loop.
        on_depth: Is told each change in the work that waits.

    Attributes:
        depth: The work that waits.
        requests: Those that wait or are being answered.
    """

    def __init__(
        self, model: Predictor, thread: Executor | None, on_depth: Callable[[int], None]
    ) -> None:
        self.depth = self.requests = 0
        self._model, self._thread, self._on_depth = model, thread, on_depth
        self._waiting: dict[Question, deque[_Job]] = {}
        self._worker: asyncio.Task[None] | None = None

    async def answer(
        self, question: Question, texts: Sequence[str], weights: Sequence[int]
    ) -> list[Result]:
        """One result for each of the texts. Cancel this, and those that still wait are dropped."""
        if not texts:
            return []
        job = _Job(texts, weights, asyncio.get_running_loop().create_future())
        self._waiting.setdefault(question, deque()).append(job)
        self._add_depth(sum(weights))
        self._worker = self._worker or asyncio.create_task(self._work())
        self.requests += 1
        try:
            return await job.answer
        finally:
            self.requests -= 1
            if job.taken < len(texts):
                self._waiting[question].remove(job)
                self._add_depth(-sum(weights[job.taken :]))
                if not self._waiting[question]:
                    del self._waiting[question]

    async def _work(self) -> None:
        try:
            await self._gather()
            while self._waiting:
                question = next(iter(self._waiting))
                await self._run(question, self._take(question))
        finally:
            self._worker = None

    async def _gather(self) -> None:
        """Let the requests that have already reached the machine join the first batch."""
        before = 0
        while before < self.depth < BATCH_WEIGHT:
            before = self.depth
            await asyncio.sleep(0)  # In one turn of the loop a request is read,
            await asyncio.sleep(0)  # and in the next it joins the queue.

    def _take(self, question: Question) -> _Batch:
        """The next batch. What does not fit goes to the back, so that requests take turns."""
        jobs, batch, weight = self._waiting.pop(question), [], 0
        while jobs and weight < BATCH_WEIGHT:
            job = jobs.popleft()
            start = job.taken
            while job.taken < len(job.texts) and weight < BATCH_WEIGHT:
                weight += job.weights[job.taken]
                job.taken += 1
            if not job.answer.done():
                batch.append((job, job.texts[start : job.taken]))
            if job.taken < len(job.texts):
                jobs.append(job)
        if jobs:
            self._waiting[question] = jobs
        self._add_depth(-weight)
        return batch

    async def _run(self, question: Question, batch: _Batch) -> None:
        texts = [text for _, part in batch for text in part]
        try:
            results = await self._ask(question, texts) if texts else []
        except Exception as error:
            if len(batch) > 1:  # One request must not fail the others.
                for each in batch:
                    await self._run(question, [each])
            elif not batch[0][0].answer.done():
                batch[0][0].answer.set_exception(error)
            return
        start = 0
        for job, part in batch:
            job.results += results[start : (start := start + len(part))]
            if len(job.results) == len(job.texts) and not job.answer.done():
                job.answer.set_result(job.results)

    async def _ask(self, question: Question, texts: list[str]) -> list[Result]:
        if self._thread is None:
            return question.ask(self._model, texts)
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, question.ask, self._model, texts)

    def _add_depth(self, change: int) -> None:
        self.depth += change
        self._on_depth(change)
