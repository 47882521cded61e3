"""From labelled and marked comments to a light model.

A comment whose `weight` is 2 teaches what two copies of it would, and one of weight 0 is left out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special
from sklearn.linear_model import LogisticRegression

from offspan.explain.protocols import Floats
from offspan.light.label_model import PENALTY, LabelModel, label_model, output_labels
from offspan.light.model import NgramBackend, words_to_read
from offspan.light.starting import Start
from offspan.light.weights import NgramWeights, text_norms
from offspan.light.word_scores import (
    CASES,
    NEIGHBOURS,
    SpanTagger,
    WordModels,
    WordRows,
    word_features,
)
from offspan.schema import Comment, Task
from offspan.scoring.spans import mistake_cost
from offspan.text.cleaning import Cleaning
from offspan.text.ngrams import LONGEST_NGRAM, NO_NGRAM, Hashes, Integers, in_chunks
from offspan.text.offsets import clip_spans, words_to_learn

Booleans = NDArray[np.bool_]

BUCKETS = 2**19
# scikit-learn's C for each model: the inverse of the penalty on its squared weights.
_C_LABELS, _C_WORDS, _C_TAGGER = 3.0, 1.0, 0.5
# In the tagger, a column with a smaller scale is penalised more.
_NEIGHBOUR_SCALE, _FEATURE_SCALE, _BIAS_SCALE = 0.7, 0.3, 3.0
_PAIR_SCALE, _LEAST_PAIR_WEIGHT = 3.0, 0.5
_SOLVER = {"method": "L-BFGS-B", "jac": True, "options": {"maxiter": 100, "maxcor": 6}}
_CLEANED_AT_ONCE = 32  # comments
_WORD_ODDS_SCALE = 1.4  # the penalty flattens the odds, which would make spans too wide
_CERTAIN = 10.0  # the logit of an answer that all training rows share


def fit_backend(
    tasks: Sequence[Task],
    comments: Sequence[Comment],
    cleaning: Cleaning,
    span_tasks: Collection[str] = (),
    balance: bool = False,
    penalty: float = 1.0,
    part_penalty: float | None = None,
    start: Start | None = None,
    buckets: int = BUCKETS,
    word_pairs: bool = False,
) -> NgramBackend:
    """Learn labels and word scores, and return the whole light model.

    With no comments, every label is as likely as any other.

    Args:
        span_tasks: The tasks whose word scores are learnt from the comments' spans.
        balance: Give the rows of a rare label as much weight as all other rows.
        penalty: How strongly weights are pulled towards 0, as a multiple of the default.
        part_penalty: If given, the model also judges each comment by its most abusive part.
        start: A model to go on from. Its tagger serves even where no comment has spans.
        buckets: How many weights each label has, or as many as the start has if that is more.
        word_pairs: Also learn weights for pairs of neighbouring words. The start's are always kept.

    Example:
        rows = [Comment("1", "you fool", {"rude": "yes"}), Comment("2", "hello", {"rude": "no"})]
        model = Predictor(fit_backend([Task("rude", ("no", "yes"), ("no",))], rows, Cleaning()))
    """
    comments = [comment for comment in comments if comment.weight]
    words = WordModels(tasks, {})
    for task in (task for task in tasks if task.clean):
        kept, tagger = (start.word_odds(task), start.tagger(task)) if start else (None, None)
        words.odds[task.name] = odds = _fit_word_odds(task, comments, cleaning, penalty, kept)
        if task.name in span_tasks:
            tagger = _tagger_of(task, comments, cleaning, odds, penalty, tagger)
        if tagger:
            words.taggers[task.name] = tagger
    settings = (balance, penalty, part_penalty, start, buckets, word_pairs)
    labels = fit_labels(tasks, comments, cleaning, *settings)
    return NgramBackend(tasks, cleaning, labels.arrays() | words.arrays())


def fit_labels(
    tasks: Sequence[Task],
    comments: Sequence[Comment],
    cleaning: Cleaning,
    balance: bool,
    penalty: float = 1.0,
    part_penalty: float | None = None,
    start: Start | None = None,
    buckets: int = BUCKETS,
    word_pairs: bool = False,
) -> LabelModel:
    """As `fit_backend`, but return a model of the labels alone. A comment may lack some."""
    comments = [comment for comment in comments if comment.labels and comment.weight]
    row_weights = _weights_of(comments)
    texts, pairs = cleaning.texts([comment.text for comment in comments]), np.empty(0, np.uint32)
    if start and any(start.kept.values()):
        theirs = start.model.labels.weights
        buckets, pairs = max(buckets, theirs.steps.shape[1]), theirs.pairs
    vectors, used = _ngram_vectors(texts, buckets)
    pair_vectors, own_pairs = _pair_vectors(texts if word_pairs else [])
    pairs = np.union1d(pairs, own_pairs)
    idf = _inverse_frequencies(vectors, row_weights)
    if vectors.nnz:  # so that a typical comment's vector has length 1
        squares = vectors.power(2) @ idf**2
        idf /= np.sqrt(np.median(squares[squares > 0]))
    outputs = [(task, label) for task in tasks for label in output_labels(task)]
    weights, bias = np.zeros((len(outputs), buckets)), np.zeros(len(outputs))
    by_pair = np.zeros((len(outputs), len(pairs)))
    for output, (task, label) in enumerate(outputs):
        rows = [row for row, comment in enumerate(comments) if task.name in comment.labels]
        known, own = vectors[rows], row_weights[rows]
        truth = np.array([comments[row].labels[task.name] == label for row in rows], np.bool_)
        offsets = None
        if kept := start and start.label_weights(task, label):
            weights[output], bias[output] = kept.widened(buckets)[0], kept.bias[0]
            by_pair[output, pairs.searchsorted(kept.pairs)] = (kept.pair_steps * kept.step).ravel()
            offsets = kept.logits([texts[row] for row in rows])[:, 0]
        costs, c = _balanced(truth, own) if balance else own, _C_LABELS / penalty
        scales = idf * _naive_bayes_weights(known, truth, own)
        by_ngram, own_bias = _regress(known, truth, costs, scales, c, offsets)
        weights[output, used] += by_ngram
        bias[output] += own_bias
        if word_pairs:
            # Fitted together with the n-grams, pairs would take weight that carries over better.
            offsets = known @ by_ngram + own_bias + (0 if offsets is None else offsets)
            scales = np.full(len(own_pairs), _PAIR_SCALE)
            added, own_bias = _regress(pair_vectors[rows], truth, costs, scales, c, offsets)
            by_pair[output, pairs.searchsorted(own_pairs)] += added
            bias[output] += own_bias
    matter = (np.abs(by_pair) >= _LEAST_PAIR_WEIGHT).any(axis=0)
    table = NgramWeights.rounded(weights, bias).with_pairs(pairs[matter], by_pair[:, matter])
    parts = {} if part_penalty is None else {PENALTY: np.array([part_penalty], np.float64)}
    return label_model(tasks, table.arrays() | parts)


def _fit_word_odds(
    task: Task,
    comments: Sequence[Comment],
    cleaning: Cleaning,
    penalty: float,
    kept: NgramWeights | None,
) -> NgramWeights:
    """Learn to guess from one word alone whether its comment is abusive.

    Outside its spans an abusive comment reads like a clean one, so these odds rise with the
    probability of lying in a span. Short and long comments weigh the same, and so do both kinds.
    """
    known = [comment for comment in comments if task.name in comment.labels]
    abusive = np.array([task.flags(comment.labels[task.name]) for comment in known], np.bool_)
    row_weights = _balanced(abusive, _weights_of(known)).tolist()
    # Each distinct word becomes at most two rows: one for each kind of comment that has it.
    rows: defaultdict[tuple[str, bool], float] = defaultdict(float)
    cleaned = _cleaned_words(known, cleaning)
    for words, truth, weight in zip(cleaned, abusive.tolist(), row_weights, strict=True):
        for word in words:
            rows[word.lower(), truth] += weight / len(words)
    vectors, buckets = _ngram_vectors([text for text, _ in rows])
    idf = _inverse_frequencies(vectors, np.ones(len(rows)))
    weights, bias = (kept.widened(BUCKETS), kept.bias) if kept else (np.zeros((1, BUCKETS)), [0])
    by_ngram, own_bias = _regress(
        vectors,
        np.array([truth for _, truth in rows], dtype=np.bool_),
        np.array(list(rows.values())),
        idf / (idf[vectors.indices].sum() / max(vectors.nnz, 1) or 1),
        _C_WORDS / penalty,
        (vectors @ weights[0, buckets] + bias) / _WORD_ODDS_SCALE if kept else None,
    )
    weights[0, buckets] += _WORD_ODDS_SCALE * by_ngram
    return NgramWeights.rounded(weights, np.add(bias, _WORD_ODDS_SCALE * own_bias))


def _cleaned_words(comments: Sequence[Comment], cleaning: Cleaning) -> Iterator[list[str]]:
    """Each comment's words. Cleaning many comments in one call is faster than one for each."""
    for start in range(0, len(comments), _CLEANED_AT_ONCE):
        kept = [cleaning.kept(each.text) for each in comments[start : start + _CLEANED_AT_ONCE]]
        cleaned = iter(cleaning.words(chain.from_iterable(kept)))
        yield from (list(islice(cleaned, len(words))) for words in kept)


def _tagger_of(
    task: Task,
    comments: Sequence[Comment],
    cleaning: Cleaning,
    odds: NgramWeights,
    penalty: float,
    kept: SpanTagger | None,
) -> SpanTagger:
    passages, gold, word_weights = [], [], []
    for comment in (comment for comment in comments if task.name in comment.spans):
        spans = clip_spans(comment.spans[task.name], comment.text)
        # In the windows that the tagger will be given, since it learns from a word's place.
        for window in words_to_read(comment.text, cleaning).windows(NgramBackend.room):
            passages.append(window)
            gold += words_to_learn(window.words, spans)
            word_weights += [comment.weight] * len(window)
    rows = WordRows.of(passages, cleaning)
    log_odds = odds.logits(rows.texts)[:, 0]
    marks = np.array(gold, np.bool_)
    return fit_tagger(rows, log_odds, marks, np.array(word_weights), penalty, kept)


def fit_tagger(
    rows: WordRows,
    log_odds: Floats,
    gold: Booleans,
    word_weights: Floats,
    penalty: float = 1,
    kept: SpanTagger | None = None,
) -> SpanTagger:
    """Learn where spans begin and end. Each word also weighs what a mistake on it would cost."""
    features = np.column_stack(word_features(rows, log_odds))
    weights = np.zeros((len(NEIGHBOURS), BUCKETS))
    by_feature, bias = np.zeros((features.shape[1], CASES)), np.zeros(CASES)
    if len(gold):
        mean, deviation = features.mean(axis=0), features.std(axis=0)
        scales = _FEATURE_SCALE / np.where(deviation > 1e-9, deviation, np.inf)
        columns = np.column_stack([(features - mean) * scales, np.full(len(gold), _BIAS_SCALE)])
        distinct = {text: index for index, text in enumerate(dict.fromkeys(rows.texts))}
        vectors, buckets = _ngram_vectors(list(distinct))
        own = np.array([distinct[text] for text in rows.texts])
        costs = mistake_cost(rows.total(gold.astype(np.float64)))
        scale = _C_TAGGER / penalty / np.average(costs, weights=word_weights) / 2
        costs = costs * word_weights * scale
        offsets = kept.case_logits(rows, log_odds).T if kept else np.zeros(CASES)
        by_ngram, by_column = _solve(rows, vectors, own, columns, gold, costs, offsets)
        weights[:, buckets] = by_ngram.T
        by_feature = by_column[:-1] * scales[:, None]
        bias = _BIAS_SCALE * by_column[-1] - mean @ by_feature
    by_feature = np.vstack([by_feature, bias])
    if kept:
        weights, by_feature = weights + kept.spelling.widened(BUCKETS), by_feature + kept.features
    return SpanTagger(NgramWeights.rounded(weights, np.zeros(len(NEIGHBOURS))), by_feature)


def _solve(
    rows: WordRows,
    vectors: sparse.csr_matrix,
    own: Integers,
    columns: Floats,
    gold: Booleans,
    costs: Floats,
    offsets: Floats,
) -> tuple[Floats, Floats]:
    """The (n-grams, neighbours) and (columns, cases) weights of a tagger.

    scikit-learn would need six copies of each word's n-grams. Here each distinct word has one.

    Args:
        vectors: The n-grams of each distinct word.
        own: Each word's row in `vectors`.
        costs: What each word's loss is multiplied by.
        offsets: The (words, cases) logits to which those of the weights are added.
    """
    before, after = rows.neighbour(gold, -1), rows.neighbour(gold, 1)
    # Each word is read from both sides, so it teaches two of the cases.
    taught = np.column_stack([~before, before, ~after, after]) * costs[:, None]
    scales = np.array([_NEIGHBOUR_SCALE if step else 1 for step in NEIGHBOURS])
    split = vectors.shape[1] * len(NEIGHBOURS)

    def unpacked(flat: Floats) -> tuple[Floats, Floats]:
        return flat[:split].reshape(-1, len(NEIGHBOURS)) * scales, flat[split:].reshape(-1, CASES)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        by_ngram, by_column = unpacked(flat)
        logits = rows.from_neighbours((vectors @ by_ngram)[own])[:, None] + columns @ by_column
        logits += offsets
        loss = (taught * (np.logaddexp(0, logits) - gold[:, None] * logits)).sum()
        errors = taught * (special.expit(logits) - gold[:, None])
        by_word = errors.sum(axis=1)
        blamed = np.column_stack(
            [np.bincount(own, rows.neighbour(by_word, -step)) for step in NEIGHBOURS]
        )
        gradient = np.append(vectors.T @ blamed * scales, columns.T @ errors)
        return loss + flat @ flat / 2, gradient + flat

    start = np.zeros(split + columns.shape[1] * CASES)
    return unpacked(optimize.minimize(loss_and_gradient, start, **_SOLVER).x)


def _ngram_vectors(
    texts: Sequence[str], width: int = BUCKETS
) -> tuple[sparse.csr_matrix, NDArray[np.intp]]:
    """Each text's n-gram counts over its norm, with a column for each bucket that occurs."""
    parts = [sparse.csr_matrix((0, width), dtype=np.float32)]
    for _, characters in in_chunks(texts):
        buckets = np.column_stack(list(characters.buckets(width))).ravel()
        edges = np.append(characters.starts, len(characters)) * LONGEST_NGRAM
        values = (1 / text_norms(characters.lengths())).astype(np.float32).repeat(np.diff(edges))
        values[buckets == NO_NGRAM] = 0
        part = sparse.csr_matrix((values, buckets, edges), shape=(len(edges) - 1, width))
        part.eliminate_zeros()
        part.sum_duplicates()
        parts.append(part)
    vectors = sparse.vstack(parts, format="csr")
    used = np.flatnonzero(vectors.getnnz(axis=0))
    return vectors[:, used], used


def _pair_vectors(texts: Sequence[str]) -> tuple[sparse.csr_matrix, Hashes]:
    """As `_ngram_vectors`, with a column for each word pair that occurs more than once."""
    found = [(np.empty(0, np.intp), np.empty(0, np.uint32), np.empty(0))]
    for chunk, characters in in_chunks(texts):
        places, hashes = characters.pairs()
        own = characters.starts.searchsorted(places, "right") - 1
        found.append((chunk.start + own, hashes, 1 / text_norms(characters.lengths())[own]))
    rows, hashes, values = map(np.concatenate, zip(*found, strict=True))
    pairs, columns, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    vectors = sparse.csr_matrix((values, (rows, columns)), shape=(len(texts), len(pairs)))
    return vectors[:, counts > 1], pairs[counts > 1]


def _regress(
    vectors: sparse.csr_matrix,
    truth: Booleans,
    row_weights: Floats,
    scales: Floats,
    c: float,
    offsets: Floats | None = None,
) -> tuple[Floats, float]:
    """The weight of each column, and the bias. Columns are scaled only while they are fitted.

    Args:
        offsets: Each row's logit so far, which the weights then only correct.
    """
    if not vectors.nnz:
        return np.zeros(len(scales)), 0.0
    if offsets is None and (truth.all() or not truth.any()):
        return np.zeros(len(scales)), _CERTAIN if truth.any() else -_CERTAIN
    parts = (vectors.data * scales[vectors.indices], vectors.indices, vectors.indptr)
    scaled = sparse.csr_matrix(parts, shape=vectors.shape)
    if offsets is None:
        regression = LogisticRegression(C=c, solver="liblinear", tol=1e-3, intercept_scaling=3)
        regression.fit(scaled, truth, row_weights)
        return regression.coef_[0] * scales, float(regression.intercept_[0])

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        """The same as scikit-learn's, which takes no offsets."""
        logits = offsets + scaled @ flat[1:] + _BIAS_SCALE * flat[0]
        loss = c * row_weights @ (np.logaddexp(0, logits) - truth * logits)
        errors = c * row_weights * (special.expit(logits) - truth)
        gradient = np.append(_BIAS_SCALE * errors.sum(), scaled.T @ errors)
        return loss + flat @ flat / 2, gradient + flat

    found = optimize.minimize(loss_and_gradient, np.zeros(len(scales) + 1), **_SOLVER).x
    return found[1:] * scales, float(_BIAS_SCALE * found[0])


def _weights_of(comments: Sequence[Comment]) -> Floats:
    return np.array([comment.weight for comment in comments], np.float64)


def _balanced(truth: Booleans, row_weights: Floats) -> Floats:
    """Row weights with the same sum, under which both kinds of rows weigh the same."""
    totals = np.bincount(truth, row_weights, minlength=2)
    weights: Floats = row_weights * (totals.sum() / 2 / totals[truth.astype(np.intp)])
    return weights


def _rows_with(vectors: sparse.csr_matrix, row_weights: Floats) -> Floats:
    """For each column, the weight of the rows that have it."""
    present = (np.ones(vectors.nnz), vectors.indices, vectors.indptr)
    counts: Floats = sparse.csr_matrix(present, shape=vectors.shape).T @ row_weights
    return counts


def _inverse_frequencies(vectors: sparse.csr_matrix, row_weights: Floats) -> Floats:
    idf: Floats = 1 + np.log((1 + row_weights.sum()) / (1 + _rows_with(vectors, row_weights)))
    return idf


def _naive_bayes_weights(
    vectors: sparse.csr_matrix, truth: Booleans, row_weights: Floats
) -> Floats:
    """How unevenly each n-gram is spread over the two kinds of rows (Wang and Manning, 2012)."""
    inside, outside = (1 + _rows_with(vectors, row_weights * rows) for rows in (truth, ~truth))
    weights: Floats = np.abs(np.log(inside / outside * outside.sum() / max(inside.sum(), 1)))
    return weights
