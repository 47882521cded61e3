"""Logistic regression on character n-grams, whose vote joins the encoder's."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from offspan.schema import Task
from offspan.text.spelling import BUCKETS, text_ngrams

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

MOST_TRAINING_COMMENTS = 200_000
_INVERSE_PENALTY = 3.0


class NgramModel(nn.Module):
    """One regression for each label of each task, on TF-IDF vectors of unit length.

    Encoders have seen little romanised text, so this model is about as good alone, and errs
    elsewhere. It is solved once, on the whole training set, and takes no gradient steps.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        super().__init__()
        self.tasks = tasks
        labels = sum(len(task.labels) for task in tasks)
        # Not buffers, which DDP would send to every process at every step.
        self.idf = nn.Parameter(torch.ones(BUCKETS), requires_grad=False)
        self.weight = nn.Parameter(torch.zeros(BUCKETS, labels), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(labels), requires_grad=False)

    def forward(self, texts: Sequence[str]) -> dict[str, Tensor]:
        """For each task, (rows, labels) probabilities."""
        rows = [text_ngrams(text.split()) for text in texts]
        buckets = torch.from_numpy(np.concatenate(rows)).long().to(self.idf.device)
        starts = buckets.new_tensor([0, *map(len, rows[:-1])]).cumsum(0)

        def total(table: Tensor) -> Tensor:
            return functional.embedding_bag(
                buckets, table, starts, mode="sum", per_sample_weights=self.idf[buckets]
            )

        logits = total(self.weight) / total(self.idf[:, None]).sqrt().clamp(min=1) + self.bias
        by_task = torch.split(functional.logsigmoid(logits), [len(t.labels) for t in self.tasks], 1)
        return {t.name: each.softmax(dim=1) for t, each in zip(self.tasks, by_task, strict=True)}

    def fit(self, texts: Sequence[str], labels: Sequence[Mapping[str, str]], balance: bool) -> None:
        """Learn from each text's labels by task. With `balance`, rare labels weigh more."""
        from sklearn.linear_model import LogisticRegression  # slow to import

        vectors = self._fit_vectors(texts)
        outputs = [(task.name, label) for task in self.tasks for label in task.labels]
        for column, (task, label) in enumerate(outputs):
            known = [row for row, each in enumerate(labels) if task in each]
            truth = [labels[row][task] == label for row in known]
            if len(set(truth)) < 2:
                self.bias[column] = 10 if any(truth) else -10
                continue
            scale = _telling(vectors[known], np.array(truth))
            regression = LogisticRegression(
                C=_INVERSE_PENALTY,
                class_weight="balanced" if balance else None,
                solver="liblinear",
                dual=True,
                max_iter=1000,
                random_state=0,
            ).fit(vectors[known].multiply(scale), truth)
            self.weight[:, column] = torch.from_numpy(regression.coef_[0] * scale)
            self.bias[column] = float(regression.intercept_[0])

    def _fit_vectors(self, texts: Sequence[str]) -> "csr_matrix":
        from scipy.sparse import csr_matrix
        from sklearn.feature_extraction.text import TfidfTransformer

        rows = [text_ngrams(text.split()) for text in texts]
        buckets, ends = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        present = csr_matrix((np.ones(len(buckets)), buckets, ends), shape=(len(rows), BUCKETS))
        weighting = TfidfTransformer().fit(present)
        self.idf[:] = torch.from_numpy(weighting.idf_)
        return weighting.transform(present, copy=False)


def _telling(vectors: "csr_matrix", truth: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The root of each n-gram's naive Bayes log-ratio. Scaled by it, telling ones shrink less."""
    inside, outside = (1 + vectors[rows].getnnz(axis=0) for rows in (truth, ~truth))
    scale: NDArray[np.float64] = np.abs(np.log(inside / outside * outside.sum() / inside.sum()))
    return np.sqrt(scale)
