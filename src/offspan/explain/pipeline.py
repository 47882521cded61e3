"""From some texts to their results: word lists, the model, calibration, and then spans."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from offspan.explain.extraction import explain_together
from offspan.explain.fast_paths import comment_probabilities, results_of, short_results
from offspan.explain.listed import Listed
from offspan.explain.methods import Method
from offspan.explain.protocols import Backend, Floats
from offspan.explain.readings import Reading, read
from offspan.explain.steering import Steering
from offspan.schema import Comment, Result, Task
from offspan.text.chunks import COMMENTS_AT_ONCE, chunks_of

_EXPLAINED_AT_ONCE = 32


@dataclass(frozen=True)
class SpanRequest:
    """Which spans are wanted, as in the arguments of `Predictor.explain`."""

    method: Method
    tasks: Sequence[Task]
    all_spans: bool
    words: bool


@dataclass(frozen=True)
class Pipeline:
    """A model with the settings of one call.

    Attributes:
        turn: Gives the context in which this thread may use the classifier.
        tasks: The classifier's, with the thresholds that apply.
    """

    classifier: Backend
    turn: Callable[[], AbstractContextManager[None]]
    tasks: tuple[Task, ...]
    steering: Steering

    def probabilities(self, texts: Sequence[str]) -> dict[str, Floats]:
        """Each task's (texts, labels) probabilities."""
        listed = Listed.of(texts, self.steering.lists)
        return listed.probabilities(self._by_model(listed.shown, listed.folded), self.tasks)

    def label(self, ids: Sequence[str], texts: Sequence[str]) -> Iterator[Result]:
        listed = Listed.of(texts, self.steering.lists)
        found = results_of(ids, texts, self.tasks, self._by_model(listed.shown, listed.folded))
        return listed.results(found, self.tasks, self._by_model)

    def explain(
        self, request: SpanRequest, ids: Sequence[str], texts: Sequence[str]
    ) -> Iterator[Result]:
        listed = Listed.of(texts, self.steering.lists)
        ready: Sequence[Result | None] = [None] * len(texts)
        if not request.words:
            with self.turn():
                ready = short_results(
                    self.classifier,
                    request.method,
                    ids,
                    listed.shown,
                    self.tasks,
                    request.tasks,
                    request.all_spans,
                    self.steering.scalings,
                    listed.folded,
                )
        unread = [Comment(ids[row], listed.shown[row]) for row, r in enumerate(ready) if not r]
        others = self._by_reading(request, unread)
        return self.with_lists(listed, (result or next(others) for result in ready), request.tasks)

    def with_lists(
        self, listed: Listed, found: Iterable[Result], explained: Sequence[Task]
    ) -> Iterator[Result]:
        """Explanations of the shown texts, as those of the texts themselves."""
        split = self.classifier.cleaning.split
        return listed.results(found, self.tasks, self._by_model, explained, split)

    def _by_model(
        self, texts: Sequence[str], folded: Sequence[str] | None = None
    ) -> dict[str, Floats]:
        scalings = self.steering.scalings
        with self.turn():
            return comment_probabilities(self.classifier, texts, self.tasks, scalings, folded)

    def _by_reading(self, request: SpanRequest, comments: Sequence[Comment]) -> Iterator[Result]:
        method, scalings = request.method, self.steering.scalings

        def work(reading: Reading) -> int:
            flagged = any(reading.worst(task).is_flagged(task) for task in request.tasks)
            return len(reading.windows) if flagged or request.all_spans or request.words else 0

        with self.turn():
            readings = read(self.classifier, comments, self.tasks, method.uses_token_head, scalings)
        most = COMMENTS_AT_ONCE if method.batches_comments else 1
        for group in chunks_of(readings, most, work, _EXPLAINED_AT_ONCE):
            with self.turn():
                found = explain_together(
                    self.classifier,
                    method,
                    group,
                    all_spans=request.all_spans,
                    words=request.words,
                    tasks=request.tasks,
                )
            yield from (each.result for each in found)
