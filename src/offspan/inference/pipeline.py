"""From some texts to their results: word lists, the model, calibration, spans, then corrections."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from offspan.errors import as_names, listing, require
from offspan.explain.extraction import explain_together
from offspan.explain.methods import Method
from offspan.explain.protocols import Backend, Floats
from offspan.explain.readings import Reading, read
from offspan.inference.fast_paths import comment_probabilities, results_of, short_results
from offspan.inference.steering import Steering
from offspan.inference.word_list_matches import WordListMatches
from offspan.schema import Comment, Result, Task
from offspan.tables import fold_name
from offspan.text.limits import COMMENTS_AT_ONCE, chunks_of
from offspan.text.scripts import in_other_scripts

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
        listed = WordListMatches.find(texts, self.steering.lists)
        found = listed.probabilities(self._by_model(listed.shown), self.tasks)
        return self.steering.corrections.probabilities(texts, found, self.tasks)

    def label(self, ids: Sequence[str], texts: Sequence[str]) -> Iterator[Result]:
        """One result for each text, without spans."""
        listed = WordListMatches.find(texts, self.steering.lists)
        found = results_of(ids, texts, self.tasks, self._by_model(listed.shown))
        results = listed.results(found, self.tasks, self._by_model)
        return self._marked(texts, self.steering.corrections.results(texts, results, self.tasks))

    def explain(
        self, request: SpanRequest, ids: Sequence[str], texts: Sequence[str]
    ) -> Iterator[Result]:
        """One result for each text, with spans."""

        def with_all_spans(result: Result) -> Result:
            every = replace(request, all_spans=True)
            return next(self._uncorrected(every, [result.id], [result.text]))

        found = self._uncorrected(request, ids, texts)
        found = self.steering.corrections.results(
            texts, found, self.tasks, request.tasks, request.all_spans, with_all_spans
        )
        return self._marked(texts, found)

    def with_lists(
        self, listed: WordListMatches, found: Iterable[Result], explained: Sequence[Task]
    ) -> Iterator[Result]:
        """Explanations of the shown texts, as those of the texts themselves."""
        split = self.classifier.cleaning.split
        return listed.results(found, self.tasks, self._by_model, explained, split)

    def _marked(self, texts: Sequence[str], found: Iterator[Result]) -> Iterator[Result]:
        """The same results, with `unknown_script` where it applies."""
        scripts = self.steering.card.scripts
        if not (scripts and (rows := in_other_scripts(texts, scripts))):
            return found
        return (replace(r, unknown_script=True) if i in rows else r for i, r in enumerate(found))

    def _uncorrected(
        self, request: SpanRequest, ids: Sequence[str], texts: Sequence[str]
    ) -> Iterator[Result]:
        listed = WordListMatches.find(texts, self.steering.lists)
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
                )
        unread = [Comment(ids[row], listed.shown[row]) for row, r in enumerate(ready) if not r]
        others = self._by_reading(request, unread)
        return self.with_lists(listed, (result or next(others) for result in ready), request.tasks)

    def _by_model(self, texts: Sequence[str]) -> dict[str, Floats]:
        scalings = self.steering.scalings
        with self.turn():
            return comment_probabilities(self.classifier, texts, self.tasks, scalings)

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


def chosen_tasks(
    tasks: Sequence[Task], named: str | Collection[str] | None, verb: str, clean_flag: str
) -> list[Task]:
    """The tasks with these names, in any letter case. By default, all that can flag a comment.

    Args:
        verb: What is to be done with them, for messages.
        clean_flag: The command's flag for a classifier's clean labels.
    """
    possible = [task for task in tasks if task.clean]
    require(
        bool(possible),
        f"No label of this model is known to be clean, so there is nothing to {verb}. For a "
        f"Hugging Face classifier, pass {clean_flag}, or clean_labels to load().",
    )
    if named is None:
        return possible
    names = set(map(fold_name, as_names("task", named)))
    require(
        bool(names) and names <= {fold_name(task.name) for task in possible},
        f"The task to {verb} must be one of {listing(task.name for task in possible)}.",
    )
    return [task for task in possible if fold_name(task.name) in names]


def with_threshold(tasks: tuple[Task, ...], threshold: float | None) -> tuple[Task, ...]:
    """The same tasks, all with this threshold if one is given."""
    if threshold is None:
        return tasks
    return tuple(replace(task, threshold=threshold) for task in tasks)
