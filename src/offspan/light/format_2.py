"""The n-gram model of format version 2, which is kept so that those models still open."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offspan.explain.protocols import Floats
from offspan.schema import Task
from offspan.text.ngrams import BUCKETS, text_ngrams


class TfidfNgrams:
    """One logistic regression for each label of each task, on TF-IDF vectors of unit length.

    It was trained on text decoded from the encoder's tokens, so it must be given such text.
    """

    def __init__(self, tasks: Sequence[Task], arrays: Mapping[str, NDArray[Any]]) -> None:
        self.tasks = tasks
        self.idf, self.weight, self.bias = arrays["idf"], arrays["weight"], arrays["bias"]
        outputs = sum(len(task.labels) for task in tasks)
        shapes = (self.idf.shape, self.weight.shape, self.bias.shape)
        if shapes != ((BUCKETS,), (BUCKETS, outputs), (outputs,)):
            raise ValueError("its n-gram weights do not fit its tasks")

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"idf": self.idf, "weight": self.weight, "bias": self.bias}

    def logits(self, texts: Sequence[str]) -> Floats:
        rows = (text_ngrams(text.split()) for text in texts)
        logits: Floats = np.array([self._vector(each) @ self.weight[each] for each in rows])
        logits += self.bias
        return logits

    def word_logits(self, words: Sequence[str]) -> Floats:
        by_word = [text_ngrams(word.split()) for word in words]
        buckets, counts = np.unique(np.concatenate(by_word), return_counts=True)
        # An n-gram counts once in a text, so the words that have it share it equally.
        shares = (self._vector(buckets) / counts)[:, None] * self.weight[buckets]
        return np.array([shares[np.searchsorted(buckets, own)].sum(axis=0) for own in by_word])

    def probabilities(self, logits: Floats) -> dict[str, Floats]:
        ends = np.cumsum([len(task.labels) for task in self.tasks])
        by_task = np.split(np.exp(-np.logaddexp(0, -logits)), ends[:-1], axis=1)
        pairs = zip(self.tasks, by_task, strict=True)
        return {task.name: each / each.sum(axis=1, keepdims=True) for task, each in pairs}

    def _vector(self, buckets: NDArray[np.int32]) -> Floats:
        idf = self.idf[buckets].astype(np.float64)
        vector: Floats = idf / max(float(np.linalg.norm(idf)), 1)
        return vector
