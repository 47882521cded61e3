"""The n-gram model of a comment's labels, which works alone or beside an encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offspan.backends.ngrams.weights import Arrays, NgramWeights
from offspan.backends.ngrams.word_scores import WordModels
from offspan.explain.protocols import Floats
from offspan.schema import Task


class LabelModel:
    """One logistic regression for each of `output_labels`, against the task's other labels.

    Attributes:
        words: The models that score words, which are saved with it.
    """

    def __init__(self, tasks: Sequence[Task], arrays: Arrays) -> None:
        self.weights = NgramWeights.from_arrays(arrays)
        self.bias = self.weights.bias
        self.words = WordModels(tasks, arrays)
        self._columns, start = {}, 0
        for task in tasks:
            self._columns[task.name] = slice(start, start := start + len(output_labels(task)))
        if len(self.bias) != start:
            raise ValueError("its n-gram weights do not fit its tasks")
        self._two_labels = {task.name for task in tasks if len(task.labels) == 2}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that is saved."""
        return self.weights.arrays() | self.words.arrays()

    def logits(self, texts: Sequence[str]) -> Floats:
        """(texts, outputs) logits."""
        return self.weights.logits(texts)

    def word_logits(self, words: Sequence[str]) -> Floats:
        """Each word's (words, outputs) share in the logits of the text that they form."""
        return self.weights.word_logits(words)

    def probabilities(self, logits: Floats) -> dict[str, Floats]:
        """Each task's (rows, labels) probabilities."""
        found = {}
        for task, columns in self._columns.items():
            own = logits[:, columns]
            if task in self._two_labels:
                found[task] = sigmoid(np.hstack([-own, own]))
            else:
                each = sigmoid(own)
                found[task] = each / each.sum(axis=1, keepdims=True)
        return found


def output_labels(task: Task) -> tuple[str, ...]:
    """The labels that have an output. Of two labels, the second says all."""
    return task.labels[1:] if len(task.labels) == 2 else task.labels


def sigmoid(logits: Floats) -> Floats:
    """Probabilities that never overflow, and are never 0."""
    probabilities: Floats = 1 / (1 + np.exp(np.minimum(-logits, 700)))
    return probabilities
