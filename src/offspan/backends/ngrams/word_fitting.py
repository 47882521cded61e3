"""Fitting the n-gram models that score words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import optimize, sparse, special

from offspan.backends.ngrams.hashing import Integers
from offspan.backends.ngrams.regression import (
    BUCKETS,
    Booleans,
    balanced,
    inverse_frequencies,
    ngram_vectors,
    regress,
)
from offspan.backends.ngrams.weights import NgramWeights
from offspan.backends.ngrams.word_scores import (
    CASES,
    NEIGHBOURS,
    SpanTagger,
    WordRows,
    word_features,
)
from offspan.explain.protocols import Floats
from offspan.scoring.spans import mistake_cost

# scikit-learn's C for each model: the inverse of the penalty on its squared weights.
_C_WORDS, _C_TAGGER = 1.0, 0.5
# A column with a smaller scale is penalised more.
_NEIGHBOUR_SCALE, _FEATURE_SCALE, _BIAS_SCALE = 0.7, 0.3, 3.0
_MOST_ITERATIONS = 100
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
    """Learn where spans begin and end. Each word weighs what a mistake on it would cost."""
    features = np.column_stack(word_features(rows, log_odds))
    weights = np.zeros((len(NEIGHBOURS), BUCKETS))
    by_feature, bias = np.zeros((features.shape[1], CASES)), np.zeros(CASES)
    if len(gold):
        mean, deviation = features.mean(axis=0), features.std(axis=0)
        scales = _FEATURE_SCALE / np.where(deviation > 1e-9, deviation, np.inf)
        columns = np.column_stack([(features - mean) * scales, np.full(len(gold), _BIAS_SCALE)])
        distinct = {text: index for index, text in enumerate(dict.fromkeys(rows.texts))}
        vectors, buckets = ngram_vectors(list(distinct))
        own = np.array([distinct[text] for text in rows.texts])
        by_ngram, by_column = _solve(rows, vectors, own, columns, gold, _C_TAGGER / penalty)
        weights[:, buckets] = by_ngram.T
        by_feature = by_column[:-1] * scales[:, None]
        bias = _BIAS_SCALE * by_column[-1] - mean @ by_feature
    spelling = NgramWeights.rounded(weights, np.zeros(len(NEIGHBOURS)))
    return SpanTagger(spelling, np.vstack([by_feature, bias]))


def _solve(
    rows: WordRows,
    vectors: sparse.csr_matrix,
    own: Integers,
    columns: Floats,
    gold: Booleans,
    c: float,
) -> tuple[Floats, Floats]:
    """The (n-grams, neighbours) and (columns, cases) weights of a tagger.

    scikit-learn would need six copies of each word's n-grams. Here each distinct word has one.

    Args:
        vectors: The n-grams of each distinct word.
        own: Each word's row in `vectors`.
    """
    before, after = rows.neighbour(gold, -1), rows.neighbour(gold, 1)
    costs = mistake_cost(rows.total(gold.astype(np.float64)))
    # Each word is read from both sides, so it teaches two of the cases.
    taught = np.column_stack([~before, before, ~after, after]) * costs[:, None]
    taught *= c / costs.mean() / 2
    scales = np.array([_NEIGHBOUR_SCALE if step else 1 for step in NEIGHBOURS])
    split = vectors.shape[1] * len(NEIGHBOURS)

    def unpacked(flat: Floats) -> tuple[Floats, Floats]:
        return flat[:split].reshape(-1, len(NEIGHBOURS)) * scales, flat[split:].reshape(-1, CASES)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        by_ngram, by_column = unpacked(flat)
        logits = rows.from_neighbours((vectors @ by_ngram)[own])[:, None] + columns @ by_column
        loss = (taught * (np.logaddexp(0, logits) - gold[:, None] * logits)).sum()
        errors = taught * (special.expit(logits) - gold[:, None])
        by_word = errors.sum(axis=1)
        blamed = np.column_stack(
            [np.bincount(own, rows.neighbour(by_word, -step)) for step in NEIGHBOURS]
        )
        gradient = np.append(vectors.T @ blamed * scales, columns.T @ errors)
        return loss + flat @ flat / 2, gradient + flat

    start = np.zeros(split + columns.shape[1] * CASES)
    options = {"maxiter": _MOST_ITERATIONS, "maxcor": 6}
    found = optimize.minimize(
        loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options
    )
    return unpacked(found.x)
