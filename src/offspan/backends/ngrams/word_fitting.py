"""Fitting the n-gram models that score words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from offspan.backends.ngrams.regression import (
    BUCKETS,
    Booleans,
    balanced,
    inverse_frequencies,
    ngram_vectors,
    regress,
)
from offspan.backends.ngrams.weights import NgramWeights
from offspan.backends.ngrams.word_scores import NEIGHBOURS, SpanTagger, WordRows, word_features
from offspan.explain.protocols import Floats

# scikit-learn's C for each model: the inverse of the penalty on its squared weights.
_C_WORDS, _C_TAGGER = 1.0, 0.35
_NEIGHBOUR_SCALE, _FEATURE_SCALE = 0.7, 0.3  # a column with a smaller scale is penalised more
_WORD_ODDS_SCALE = 1.4  # the penalty flattens the odds, which would make spans too wide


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
    row_weights = balanced(abusive).tolist()
    for words, truth, weight in zip(comments, abusive.tolist(), row_weights, strict=True):
        for word in words:
            rows[word.lower(), truth] += weight / len(words)
    vectors, buckets = ngram_vectors([text for text, _ in rows])
    idf = inverse_frequencies(vectors)
    weights = np.zeros((1, BUCKETS))
    weights[0, buckets], bias = regress(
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
    vectors, buckets = ngram_vectors(rows.texts)
    # Row 0 is empty, and stands for a neighbour that is not there.
    padded = sparse.vstack([sparse.csr_matrix((1, len(buckets))), vectors], format="csr")
    neighbours = [padded[rows.neighbour(np.arange(len(gold)) + 1, step)] for step in NEIGHBOURS]
    scales = [np.full(len(buckets), _NEIGHBOUR_SCALE if step else 1) for step in NEIGHBOURS]
    found, bias = regress(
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
