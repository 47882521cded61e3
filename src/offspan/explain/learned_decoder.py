"""A decoder that learns from gold spans where a span begins and ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offspan.explain.decoders import ExpectedF1Decoder, PhraseDecoder, log_odds
from offspan.explain.protocols import Floats, WordScores
from offspan.scoring.spans import mistake_cost
from offspan.text.ngrams import BUCKETS, word_ngrams
from offspan.text.words import Word, ends_a_clause, has_letters

_NEIGHBOURS_WEIGHT = 0.5
# The features share one penalty with the n-grams, and a smaller scale shrinks them more.
_FEATURE_SCALE = 0.3
_INVERSE_PENALTY = 1.0
_DIGITS = 5


class MarkedWords(NamedTuple):
    """A passage's words, an explainer's scores, and which words lie in a gold span."""

    words: Sequence[Word]
    scores: WordScores
    gold: Sequence[bool]


@dataclass(frozen=True)
class LearnedDecoder(ExpectedF1Decoder):
    """A logistic regression gives each word's probability. `offspan calibrate` fits one.

    Args:
        features: The weight of each of `word_features`.
        ngrams: The weight of each hash bucket of a word's and its neighbours' spelling.
    """

    bias: float = 0.0
    features: dict[str, float] = field(default_factory=dict)
    ngrams: dict[str, float] = field(default_factory=dict)

    def probabilities(self, words: Sequence[Word], scores: WordScores) -> Floats:
        columns = word_features(words, scores)
        spelling = np.array([self._spelling_weight(word) for word in words])
        logits = (
            self.bias + spelling + _NEIGHBOURS_WEIGHT * (_shift(spelling, 1) + _shift(spelling, -1))
        )
        logits += sum(weight * columns[name] for name, weight in self.features.items())
        probabilities: Floats = np.exp(-np.logaddexp(0, -logits))
        return probabilities

    def __post_init__(self) -> None:
        super().__post_init__()
        known = word_features([Word(0, 1, "a")], WordScores((0.0,)))
        numbers = np.array([self.bias, *self.features.values(), self._table.sum()], dtype=float)
        if not (self.features and self.features.keys() <= known.keys()):
            raise ValueError("the learned decoder has no weights that `offspan calibrate` wrote")
        if not np.isfinite(numbers).all():
            raise ValueError("a weight of the learned decoder is not a number")

    @cached_property
    def _table(self) -> Floats:
        table = np.zeros(BUCKETS)
        table[[int(bucket) % BUCKETS for bucket in self.ngrams]] = list(self.ngrams.values())
        return table

    def _spelling_weight(self, word: Word) -> float:
        buckets = word_ngrams(word.text)
        return float(self._table[buckets].sum() / np.sqrt(len(buckets)))


def fit_decoder(examples: Sequence[MarkedWords]) -> LearnedDecoder:
    """Each word weighs what a mistake on it would cost. Some words must be gold, and some not."""
    # These are slow to import, and a saved decoder does not need them.
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    described = [word_features(each.words, each.scores) for each in examples]
    dense = np.vstack([np.column_stack(list(columns.values())) for columns in described])
    scaler = StandardScaler().fit(dense)
    sizes = np.array([len(each.words) for each in examples])
    owner = np.repeat(np.arange(len(examples)), sizes)
    costs = mistake_cost(np.array([sum(each.gold) for each in examples]))[owner]

    rows = [word_ngrams(word.text) for each in examples for word in each.words]
    counts = np.array([len(row) for row in rows])
    buckets, columns = np.unique(np.concatenate(rows), return_inverse=True)
    spelling = sparse.csr_matrix((np.repeat(counts**-0.5, counts), columns, [0, *counts.cumsum()]))
    adjacent = _NEIGHBOURS_WEIGHT * (owner[1:] == owner[:-1])
    in_context = spelling + sparse.diags([adjacent, adjacent], [1, -1]) @ spelling

    regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(
        sparse.hstack([_FEATURE_SCALE * scaler.transform(dense), in_context], format="csr"),
        np.concatenate([each.gold for each in examples]),
        sample_weight=costs / costs.mean(),
    )
    scaled, by_bucket = np.split(regression.coef_[0], [dense.shape[1]])
    by_feature = scaled * _FEATURE_SCALE / scaler.scale_
    return LearnedDecoder(
        bias=float(regression.intercept_[0] - by_feature @ scaler.mean_),
        features=dict(zip(described[0], by_feature.tolist(), strict=True)),
        ngrams=dict(zip(map(str, buckets), by_bucket.round(_DIGITS).tolist(), strict=True)),
    )


def word_features(words: Sequence[Word], scores: WordScores) -> dict[str, Floats]:
    """What is known of each word beside its spelling. Saved decoders depend on these."""
    count, index = len(words), np.arange(len(words))
    odds = log_odds(scores)
    above, peak, blame = odds - odds.mean(), odds.argmax(), np.exp(odds - odds.max())
    phrase = PhraseDecoder().probabilities(words, scores)
    stop = np.array([ends_a_clause(word) for word in words], dtype=np.float64)
    clause = (stop.cumsum() - stop).astype(np.intp)
    along = (index + 0.5) / count
    columns = {
        "score": odds,
        "score_above_mean": above,
        **{f"score_at_{step:+}": _shift(above, step) for step in (-2, -1, 1, 2)},
        "rank": odds.argsort(kind="stable").argsort() / count,
        "phrase": phrase,
        "log_phrase": np.log(phrase + 1e-3),
        "after_peak": np.log1p(np.maximum(index - peak, 0)),
        "before_peak": np.log1p(np.maximum(peak - index, 0)),
        "blame_so_far": (blame.cumsum() - blame / 2) / blame.sum(),
        "along": along,
        "along_squared": along**2,
        "along_by_length": along * np.log(count),
        "first": index == 0,
        "last": index == count - 1,
        "words_before": np.log1p(index),
        "words_after": np.log(count - index),
        "words": np.full(count, np.log(count)),
        "characters": np.log([len(word.text) for word in words]),
        "has_letters": [has_letters(word) for word in words],
        "capital": [word.text[0].isupper() for word in words],
        **{f"stop_at_{step:+}": _shift(stop, step) for step in (-1, 0, 1)},
        "clause_score": (np.bincount(clause, above) / np.bincount(clause))[clause],
        "clause_words": np.log(np.bincount(clause))[clause],
        "in_peak_clause": clause == clause[peak],
        "first_clause": clause == 0,
        "last_clause": clause == clause[-1],
        "clauses_before": np.log1p(clause),
        "clauses_after": np.log1p(clause[-1] - clause),
    }
    return {name: np.asarray(column, dtype=np.float64) for name, column in columns.items()}


def _shift(values: Floats, step: int) -> Floats:
    """Each word's neighbour this many places on, and 0 past either end."""
    return np.pad(values, 2)[2 + step : 2 + step + len(values)]
