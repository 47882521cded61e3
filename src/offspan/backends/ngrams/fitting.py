"""Fitting the n-gram models. Each is a logistic regression, solved on all its rows at once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from offspan.backends.ngrams.hashing import LONGEST_NGRAM, NO_NGRAM, in_chunks
from offspan.backends.ngrams.labels import LabelModel, output_labels
from offspan.backends.ngrams.weights import NgramWeights, text_norms
from offspan.backends.ngrams.word_scores import NEIGHBOURS, SpanTagger, WordRows, word_features
from offspan.explain.protocols import Floats
from offspan.schema import Comment, Task
from offspan.text.cleaning import Cleaning

Booleans = NDArray[np.bool_]

BUCKETS = 2**19

# scikit-learn's C for each model: the inverse of the penalty on its squared weights.
_C_LABELS, _C_WORDS, _C_TAGGER = 3.0, 1.0, 0.35
_NEIGHBOUR_SCALE, _FEATURE_SCALE = 0.7, 0.3  # a column with a smaller scale is penalised more
_WORD_ODDS_SCALE = 1.4  # the penalty flattens the odds, which would make spans too wide
_CERTAIN = 10.0  # the logit of an answer that all training rows share


def fit_labels(
    tasks: Sequence[Task],
    comments: Sequence[Comment],
    cleaning: Cleaning,
    balance: bool,
    penalty: float = 1.0,
) -> LabelModel:
    """Learn the labels of each task. A comment may lack some.

    Args:
        balance: Give the rows of a rare label as much weight as all other rows.
        penalty: How strongly weights are pulled towards 0, as a multiple of the default.
    """
    labels = [comment.labels for comment in comments]
    vectors, buckets = _vectors(cleaning.texts([comment.text for comment in comments]))
    idf = _idf(vectors)
    if vectors.nnz:  # so that a typical comment's vector has length 1
        squares = vectors.power(2) @ idf**2
        idf /= np.sqrt(np.median(squares[squares > 0]))
    outputs = [(task.name, label) for task in tasks for label in output_labels(task)]
    weights, bias = np.zeros((len(outputs), BUCKETS)), np.zeros(len(outputs))
    for output, (task, label) in enumerate(outputs):
        known = vectors[np.flatnonzero([task in each for each in labels])]
        truth = np.array([each[task] == label for each in labels if task in each], dtype=np.bool_)
        weights[output, buckets], bias[output] = _regress(
            known,
            truth,
            _balanced(truth) if balance else np.ones(len(truth)),
            idf * _naive_bayes_weights(known, truth),
            _C_LABELS / penalty,
        )
    return LabelModel(tasks, NgramWeights.rounded(weights, bias).arrays())


def fit_word_odds(
    comments: Iterable[Sequence[str]], abusive: Booleans, penalty: float = 1.0
) -> NgramWeights:
    """Learn to guess from one word alone whether its comment is abusive.

    Outside its spans an abusive comment reads like a clean one, so these odds rise with the
    probability of lying in a span.

    Args:
        comments: The words of each comment. Short and long comments weigh the same.
        abusive: One value for each comment. Both kinds of comment weigh the same.
    """
    # Each distinct word becomes at most two rows: one for each kind of comment that has it.
    rows: defaultdict[tuple[str, bool], float] = defaultdict(float)
    row_weights = _balanced(abusive).tolist()
    for words, truth, weight in zip(comments, abusive.tolist(), row_weights, strict=True):
        for word in words:
            rows[word.lower(), truth] += weight / len(words)
    vectors, buckets = _vectors([text for text, _ in rows])
    idf = _idf(vectors)
    weights = np.zeros((1, BUCKETS))
    weights[0, buckets], bias = _regress(
        vectors,
        np.array([truth for _, truth in rows], dtype=np.bool_),
        np.array(list(rows.values())),
        idf / (idf[vectors.indices].sum() / max(vectors.nnz, 1) or 1),
        _C_WORDS / penalty,
    )
    return NgramWeights.rounded(_WORD_ODDS_SCALE * weights, np.array([_WORD_ODDS_SCALE * bias]))


def fit_tagger(rows: WordRows, log_odds: Floats, gold: Booleans, penalty: float = 1) -> SpanTagger:
    """Learn which words lie in a span. Each comment weighs the same, as in character F1."""
    features = np.column_stack(word_features(rows, log_odds))
    weights = np.zeros((len(NEIGHBOURS), BUCKETS))
    no_bias = np.zeros(len(NEIGHBOURS))
    if not len(gold):
        return SpanTagger(NgramWeights.rounded(weights, no_bias), np.zeros(features.shape[1] + 1))
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    vectors, buckets = _vectors(rows.texts)
    # Row 0 is empty, and stands for a neighbour that is not there.
    padded = sparse.vstack([sparse.csr_matrix((1, len(buckets))), vectors], format="csr")
    neighbours = [padded[rows.neighbour(np.arange(len(gold)) + 1, step)] for step in NEIGHBOURS]
    scales = [np.full(len(buckets), _NEIGHBOUR_SCALE if step else 1) for step in NEIGHBOURS]
    found, bias = _regress(
        sparse.hstack([*neighbours, sparse.csr_matrix(features - mean)], format="csr"),
        gold,
        rows.spread(rows.counts.mean() / rows.counts),
        np.concatenate([*scales, _FEATURE_SCALE / np.where(deviation > 1e-9, deviation, np.inf)]),
        _C_TAGGER / penalty,
    )
    by_ngram, by_feature = np.split(found, [-len(mean)])
    weights[:, buckets] = by_ngram.reshape(len(NEIGHBOURS), -1)
    spelling = NgramWeights.rounded(weights, no_bias)
    return SpanTagger(spelling, np.append(by_feature, bias - by_feature @ mean))


def _vectors(texts: Sequence[str]) -> tuple[sparse.csr_matrix, NDArray[np.intp]]:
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


def _idf(vectors: sparse.csr_matrix) -> Floats:
    """Each column's inverse document frequency."""
    idf: Floats = 1 + np.log((1 + vectors.shape[0]) / (1 + vectors.getnnz(axis=0)))
    return idf


def _naive_bayes_weights(vectors: sparse.csr_matrix, truth: Booleans) -> Floats:
    """How unevenly each n-gram is spread over the two kinds of rows (Wang and Manning, 2012)."""
    inside, outside = (1 + vectors[rows].getnnz(axis=0) for rows in (truth, ~truth))
    weights: Floats = np.abs(np.log(inside / outside * outside.sum() / max(inside.sum(), 1)))
    return weights


def _balanced(truth: Booleans) -> Floats:
    """Row weights under which both kinds of rows weigh the same."""
    weights: Floats = len(truth) / 2 / np.bincount(truth, minlength=2)[truth.astype(np.intp)]
    return weights


def _regress(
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
