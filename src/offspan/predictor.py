"""A trained model, ready to label and explain comments."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import starmap
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import TypeVar

import torch

from offspan.errors import OffspanError, first_line, require
from offspan.explain.extraction import explain_together
from offspan.explain.methods import Methods, default_methods
from offspan.explain.protocols import Decoder, Explainer
from offspan.explain.readings import Reading, read
from offspan.models.classifier import Classifier
from offspan.models.folder import damaged, is_foreign, load_folder
from offspan.models.precision import Precision, uses_bfloat16
from offspan.models.pretrained import SequenceClassifier
from offspan.schema import Comment, Result, Task
from offspan.text.limits import text_problem

Texts = str | Comment | Iterable[str | Comment]
Item = TypeVar("Item")

COMMENTS_AT_ONCE = 2048  # the more there are to sort by length, the less padding
_CHARACTERS_AT_ONCE = 250_000
_EXPLAINED_AT_ONCE = 32
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Predictor:
    """A classifier with its ways to extract spans. Make one with `offspan.load`.

    Each method takes one text, or any iterable of texts or `Comment`s, and keeps their order.
    A plain text's id is its place, counted from 0. Several threads may share one; they take turns.

    Args:
        threshold: The probability at which to flag, for all tasks, in place of the stored ones.
        precision: As in `load`.
    """

    def __init__(
        self,
        classifier: Classifier,
        methods: Methods | None = None,
        threshold: float | None = None,
        precision: Precision = "float32",
    ) -> None:
        self.classifier = classifier
        self.methods = methods or default_methods()
        self.tasks = _with_threshold(classifier.tasks, threshold)
        # Neither a tokenizer nor a researcher's explainer promises to be safe across threads.
        self._lock = Lock()
        self._bfloat16 = uses_bfloat16(precision, classifier.device.type)

    def label(self, texts: Texts, threshold: float | None = None) -> list[Result]:
        """Each comment's labels and their probabilities."""
        return list(self.iter_label(texts, threshold))

    def explain(
        self,
        texts: Texts,
        method: str | Explainer | None = None,
        all_spans: bool = False,
        words: bool = False,
        threshold: float | None = None,
        decoder: str | Decoder | None = None,
        recall_weight: float | None = None,
        fast: bool = False,
    ) -> list[Result]:
        """The same as `label`, with spans.

        Args:
            method: `ig`, `lime`, `occlusion`, `token`, or your own explainer or its class path.
                The default is the model's own.
            all_spans: Give spans also for a task that is predicted clean.
            words: Also give every word's scores.
            threshold: The probability at which to flag, for this call.
            decoder: In place of the method's: `threshold`, `phrase`, `expected_f1`, or your own
                decoder or its class path.
            recall_weight: Below 1 for tighter spans, and above 1 for wider ones.
            fast: Use the fast setting of `ig` or `lime`, where the model stores the paper's.
        """
        return list(
            self.iter_explain(
                texts, method, all_spans, words, threshold, decoder, recall_weight, fast
            )
        )

    def iter_label(self, texts: Texts, threshold: float | None = None) -> Iterator[Result]:
        """`label`, yielding results as they are ready."""
        tasks = _with_threshold(self.tasks, threshold)
        return (reading.result() for reading in self._read(texts, tasks))

    def iter_explain(
        self,
        texts: Texts,
        method: str | Explainer | None = None,
        all_spans: bool = False,
        words: bool = False,
        threshold: float | None = None,
        decoder: str | Decoder | None = None,
        recall_weight: float | None = None,
        fast: bool = False,
    ) -> Iterator[Result]:
        """`explain`, yielding results as they are ready."""
        chosen, tasks = self.methods.choose(method, decoder), _with_threshold(self.tasks, threshold)
        require(
            any(task.clean for task in tasks),
            "No label of this model is known to be clean, so there is nothing to explain. For a "
            "Hugging Face classifier, pass --clean_labels, or clean_labels to load().",
        )
        if recall_weight is not None:
            chosen = chosen.with_recall_weight(recall_weight, (t for t in tasks if t.clean))
        if fast:
            chosen = chosen.faster()

        def work(reading: Reading) -> int:
            flagged = any(reading.worst(task).is_flagged(task) for task in tasks)
            return len(reading.windows) if flagged or all_spans or words else 0

        def explained(readings: list[Reading]) -> list[Result]:
            with self._turn():
                found = explain_together(
                    self.classifier, chosen, readings, all_spans=all_spans, words=words
                )
            return [each.result for each in found]

        readings = self._read(texts, tasks, chosen.uses_token_head)
        most = COMMENTS_AT_ONCE if chosen.batches_comments else 1
        groups = _chunks(readings, most, work, _EXPLAINED_AT_ONCE)
        return (result for group in groups for result in explained(group))

    def _read(
        self, texts: Texts, tasks: tuple[Task, ...], token_scores: bool = False
    ) -> Iterator[Reading]:
        given = [texts] if isinstance(texts, str | Comment) else texts
        require(isinstance(given, Iterable), "Pass one text, or an iterable of texts.")
        comments = starmap(_comment, enumerate(given))
        for chunk in _chunks(
            comments, COMMENTS_AT_ONCE, lambda c: len(c.text), _CHARACTERS_AT_ONCE
        ):
            with self._turn():
                readings = read(self.classifier, chunk, tasks, token_scores)
            yield from readings

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """This thread's use of the classifier."""
        device = self.classifier.device.type
        with (
            self._lock,
            torch.autocast(device, torch.bfloat16) if self._bfloat16 else nullcontext(),
        ):
            yield


def load(
    folder: str | PathLike[str],
    device: str | torch.device | None = None,
    threshold: float | None = None,
    allow: str | Collection[str] = (),
    clean_labels: str | Collection[str] | None = None,
    precision: Precision = "float32",
) -> Predictor:
    """Open a run's `model/` folder, or a Hugging Face sequence classifier. No code in it is run.

    Args:
        folder: A folder, which needs no network. Or a classifier's `owner/name` on the hub.
        device: Where to run. The default is a CUDA GPU if there is one, else the CPU.
        threshold: The probability at which to flag, for all tasks, in place of the stored ones.
        allow: The outside classes or packages that the model's own parts may be imported from.
        clean_labels: Which labels of a Hugging Face classifier mean a clean comment.
        precision: `bfloat16` is faster where the hardware has it, and moves probabilities a little.
            `auto` takes it only there. Integrated Gradients stays in float32.
    """
    place, allowed = _usable(device), [allow] if isinstance(allow, str) else list(allow)
    path = Path(folder).expanduser()
    on_the_hub = _HUB_NAME.fullmatch(str(folder)) and not path.parent.exists()
    if on_the_hub or is_foreign(path):
        clean = [clean_labels] if isinstance(clean_labels, str) else clean_labels
        return Predictor(SequenceClassifier(str(path), clean).to(place), None, threshold, precision)
    require(clean_labels is None, f"{path} knows its clean labels. Leave that setting out.")
    classifier, spans = load_folder(path, allowed)
    try:
        methods = Methods.from_dict(spans, allowed)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(path, error) from error
    return Predictor(classifier.to(place), methods, threshold, precision)


def _usable(device: str | torch.device | None) -> torch.device:
    if device in (None, "auto"):
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OffspanError(
            f"Cannot use the device {device}: {first_line(error)[:120]}. Try cpu or cuda."
        ) from error


def _chunks(
    items: Iterable[Item], most: int, size_of: Callable[[Item], int], full: int
) -> Iterator[list[Item]]:
    """Lists that end at `most` items, or once their sizes add up to `full`."""
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if len(chunk) == most or size >= full:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _with_threshold(tasks: tuple[Task, ...], threshold: float | None) -> tuple[Task, ...]:
    if threshold is None:
        return tasks
    require(0 <= threshold <= 1, f"The threshold is {threshold}. It must lie between 0 and 1.")
    return tuple(replace(task, threshold=threshold) for task in tasks)


def _comment(row: int, given: str | Comment) -> Comment:
    comment = given if isinstance(given, Comment) else Comment(str(row), given)
    require(
        isinstance(comment.text, str),
        f"Comment {row} is a {type(comment.text).__name__}. Pass strings, or leave it out.",
    )
    if problem := text_problem(comment.text):
        raise OffspanError(f"Comment {row} {problem}")
    return comment
