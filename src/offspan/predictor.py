"""A trained model, ready to label and explain comments."""

from collections.abc import Iterable, Iterator
from itertools import islice, starmap
from os import PathLike
from pathlib import Path

import regex
import torch

from offspan.errors import require
from offspan.explain.extraction import explain
from offspan.explain.methods import Methods
from offspan.explain.readings import Reading, read
from offspan.models.classifier import Classifier
from offspan.models.folder import damaged, load_folder
from offspan.schema import Comment, Result

Texts = str | Iterable[str | Comment]

_COMMENTS_AT_ONCE = 256
_SURROGATE = regex.compile(r"\p{Cs}")


class Predictor:
    """A classifier with its ways to extract spans. Make one with `offspan.load`.

    Each method takes one text, or any iterable of texts or `Comment`s, and keeps their order.
    A plain text's id is its place, counted from 0.
    """

    def __init__(self, classifier: Classifier, methods: Methods) -> None:
        self.classifier = classifier
        self.methods = methods

    def label(self, texts: Texts) -> list[Result]:
        """Each comment's labels and their probabilities."""
        return list(self.iter_label(texts))

    def explain(
        self,
        texts: Texts,
        method: str | None = None,
        all_spans: bool = False,
        words: bool = False,
    ) -> list[Result]:
        """The same as `label`, with spans.

        Args:
            method: `ig` or `lime`. The default is the model's own.
            all_spans: Give spans also for a task that is predicted clean.
            words: Also give every word's scores.
        """
        return list(self.iter_explain(texts, method, all_spans, words))

    def iter_label(self, texts: Texts) -> Iterator[Result]:
        """`label`, yielding results as they are ready."""
        return (reading.result(self.classifier.tasks) for reading in self._read(texts))

    def iter_explain(
        self,
        texts: Texts,
        method: str | None = None,
        all_spans: bool = False,
        words: bool = False,
    ) -> Iterator[Result]:
        """`explain`, yielding results as they are ready."""
        chosen = self.methods.choose(method)
        return (
            explain(self.classifier, chosen, reading, all_spans=all_spans, words=words).result
            for reading in self._read(texts)
        )

    def _read(self, texts: Texts) -> Iterator[Reading]:
        comments = starmap(_comment, enumerate([texts] if isinstance(texts, str) else texts))
        while chunk := list(islice(comments, _COMMENTS_AT_ONCE)):
            yield from read(self.classifier, chunk)


def _comment(row: int, given: str | Comment) -> Comment:
    comment = given if isinstance(given, Comment) else Comment(str(row), given)
    require(
        isinstance(comment.text, str),
        f"Comment {row} is a {type(comment.text).__name__}. Pass strings, or leave it out.",
    )
    require(
        not _SURROGATE.search(comment.text),
        f"Comment {row} is not valid Unicode. Pass it as UTF-8.",
    )
    return comment


def load(folder: str | PathLike[str], device: str | torch.device | None = None) -> Predictor:
    """Open a run's `model/` folder. No code in it is run, and no network is needed.

    Args:
        device: Where to run. The default is a CUDA GPU if there is one, else the CPU.
    """
    classifier, spans = load_folder(Path(folder))
    try:
        methods = Methods.from_dict(spans)
    except (KeyError, TypeError, AttributeError) as error:
        raise damaged(Path(folder), error) from error
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    return Predictor(classifier.to(device), methods)
