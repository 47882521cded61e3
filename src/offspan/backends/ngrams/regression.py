"""A logistic regression on hashed n-grams, solved on all its rows at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from offspan.backends.ngrams.hashing import LONGEST_NGRAM, NO_NGRAM, in_chunks
from offspan.backends.ngrams.weights import text_norms
from offspan.explain.protocols import Floats

Booleans = NDArray[np.bool_]

BUCKETS = 2**19

_CERTAIN = 10.0  # the logit of an answer that all training rows share


def ngram_vectors(texts: Sequence[str]) -> tuple[sparse.csr_matrix, NDArray[np.intp]]:
    """Each text's n-gram counts over its norm, with a column for each bucket that occurs."""
    parts = [sparse.csr_matrix((0, BUCKETS), dtype=np.float32)]
    for _, characters in in_chunks(texts):
        buckets = np.column_stack(list(characters.buckets(BUCKETS))).ravel()
        edges = np.append(characters.starts, len(characters)) * LONGEST_NGRAM
        values = (1 / text_norms(characters.lengths())).astype(np.float32).repeat(np.diff(edges))
        values[buckets == NO_NGRAM] = 0
        part = sparse.csr_matrix((values, buckets, edges), shape=(len(edges) - 1, BUCKETS))
        part.eliminate_zeros()
        part.sum_duplicates()
        parts.append(part)
    vectors = sparse.vstack(parts, format="csr")
    used = np.flatnonzero(vectors.getnnz(axis=0))
    return vectors[:, used], used


def inverse_frequencies(vectors: sparse.csr_matrix) -> Floats:
    """Each column's inverse document frequency."""
    idf: Floats = 1 + np.log((1 + vectors.shape[0]) / (1 + vectors.getnnz(axis=0)))
    return idf


def balanced(truth: Booleans) -> Floats:
    """Row weights under which both kinds of rows weigh the same."""
    weights: Floats = len(truth) / 2 / np.bincount(truth, minlength=2)[truth.astype(np.intp)]
    return weights


def regress(
    vectors: sparse.csr_matrix, truth: Booleans, row_weights: Floats, scales: Floats, c: float
) -> tuple[Floats, float]:
    """The weight of each column, and the bias. Columns are scaled only while they are fitted."""
    if not vectors.nnz:
        return np.zeros(len(scales)), 0.0
    if truth.all() or not truth.any():
        return np.zeros(len(scales)), _CERTAIN if truth.any() else -_CERTAIN
    scaled = (vectors.data * scales[vectors.indices], vectors.indices, vectors.indptr)
    regression = LogisticRegression(C=c, solver="liblinear", tol=1e-3, intercept_scaling=3)
    regression.fit(sparse.csr_matrix(scaled, shape=vectors.shape), truth, row_weights)
    return regression.coef_[0] * scales, float(regression.intercept_[0])
