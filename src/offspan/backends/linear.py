"""What offspan needs from a linear model on n-grams, and that model's Integrated Gradients."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from offspan.backends.ngrams.parts import label_model
from offspan.backends.tfidf_ngrams import TfidfNgrams
from offspan.explain.protocols import Floats, abuse_of
from offspan.schema import Task

NGRAMS_FILE = "ngrams.safetensors"
_PATH_POINTS = 64
_NUDGE = 1e-2


class Ngrams(Protocol):
    """A model whose logits are a bias plus one share for each word."""

    @property
    def bias(self) -> NDArray[Any]:
        """The (outputs,) logits of a text with no words."""

    def logits(self, texts: Sequence[str]) -> NDArray[Any]:
        """(texts, outputs) logits."""

    def word_logits(self, words: Sequence[str]) -> NDArray[Any]:
        """Each word's (words, outputs) share in the logits of the text that they form."""

    def probabilities(self, logits: NDArray[Any]) -> Mapping[str, NDArray[Any]]:
        """Each task's (rows, labels) probabilities."""

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        """All that is saved."""


def ngrams_from(tasks: Sequence[Task], arrays: Mapping[str, NDArray[Any]]) -> Ngrams:
    """The model that saved these arrays."""
    return TfidfNgrams(tasks, arrays) if "idf" in arrays else label_model(tasks, arrays)


def attribute_words(ngrams: Ngrams, words: Sequence[str], task: Task) -> tuple[Floats, float]:
    """Each word's Integrated Gradients from a text with no words, and the change they explain."""

    def abuse(logits: Floats) -> Floats:
        return abuse_of(task, ngrams.probabilities(logits)[task.name])

    shares = ngrams.word_logits(words).astype(np.float64)
    whole = shares.sum(axis=0)
    path = ngrams.bias + (np.arange(_PATH_POINTS)[:, None] + 0.5) / _PATH_POINTS * whole
    # The logits are linear in each word's presence, so one mean gradient serves every word.
    nudges = _NUDGE * np.eye(len(whole))
    gradient = [(abuse(path + each) - abuse(path - each)).mean() / (2 * _NUDGE) for each in nudges]
    before, after = abuse(np.stack([ngrams.bias, ngrams.bias + whole]))
    return shares @ gradient, float(after - before)
