"""Fitting the n-gram model of a comment's labels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from offspan.backends.ngrams.labels import LabelModel, output_labels
from offspan.backends.ngrams.parts import PENALTY, label_model
from offspan.backends.ngrams.regression import (
    BUCKETS,
    Booleans,
    balanced,
    inverse_frequencies,
    ngram_vectors,
    regress,
)
from offspan.backends.ngrams.weights import NgramWeights
from offspan.explain.protocols import Floats
from offspan.schema import Comment, Task
from offspan.text.cleaning import Cleaning

_C_LABELS = 3.0  # scikit-learn's C: the inverse of the penalty on the squared weights


def fit_labels(
    tasks: Sequence[Task],
    comments: Sequence[Comment],
    cleaning: Cleaning,
    balance: bool,
    penalty: float = 1.0,
    part_penalty: float | None = None,
) -> LabelModel:
    """Learn the labels of each task. A comment may lack some.

    Args:
        balance: Give the rows of a rare label as much weight as all other rows.
        penalty: How strongly weights are pulled towards 0, as a multiple of the default.
        part_penalty: If given, the model also judges each comment by its most abusive part.
    """
    comments = [comment for comment in comments if comment.labels]
    labels = [comment.labels for comment in comments]
    vectors, buckets = ngram_vectors(cleaning.texts([comment.text for comment in comments]))
    idf = inverse_frequencies(vectors)
    if vectors.nnz:  # so that a typical comment's vector has length 1
        squares = vectors.power(2) @ idf**2
        idf /= np.sqrt(np.median(squares[squares > 0]))
    outputs = [(task.name, label) for task in tasks for label in output_labels(task)]
    weights, bias = np.zeros((len(outputs), BUCKETS)), np.zeros(len(outputs))
    for output, (task, label) in enumerate(outputs):
        known = vectors[np.flatnonzero([task in each for each in labels])]
        truth = np.array([each[task] == label for each in labels if task in each], dtype=np.bool_)
        weights[output, buckets], bias[output] = regress(
            known,
            truth,
            balanced(truth) if balance else np.ones(len(truth)),
            idf * _naive_bayes_weights(known, truth),
            _C_LABELS / penalty,
        )
    parts = {} if part_penalty is None else {PENALTY: np.array([part_penalty], np.float64)}
    return label_model(tasks, NgramWeights.rounded(weights, bias).arrays() | parts)


def _naive_bayes_weights(vectors: sparse.csr_matrix, truth: Booleans) -> Floats:
    """How unevenly each n-gram is spread over the two kinds of rows (Wang and Manning, 2012)."""
    inside, outside = (1 + vectors[rows].getnnz(axis=0) for rows in (truth, ~truth))
    weights: Floats = np.abs(np.log(inside / outside * outside.sum() / max(inside.sum(), 1)))
    return weights
