"""How well predicted spans match gold spans. Every measure lies in [0, 1]."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from offspan.schema import Span
from offspan.text.offsets import clip_spans, merge_spans, words_inside
from offspan.text.words import split_words

SPAN_MEASURES: tuple[str, ...] = (
    "char_f1",
    "char_f1_under_30",
    "char_f1_30_to_50",
    "char_f1_over_50",
    "char_precision",
    "char_recall",
    "marked_share",
    "word_ap",
    "word_auc",
)


def char_f1(predicted: Iterable[Span], gold: Iterable[Span]) -> float:
    """F1 over one comment's character offsets, and 1 where neither side marks any.

    Gold offsets past the end of the text count as misses, as they do in published scores.
    """
    marked, wanted, hits = _count_characters(predicted, gold)
    return 2 * hits / (marked + wanted) if marked or wanted else 1.0


def span_measures(
    text: str,
    gold: Iterable[Span],
    predicted: Iterable[Span],
    word_scores: Sequence[float] | None = None,
) -> dict[str, float]:
    """Those of `SPAN_MEASURES` that are defined for one comment.

    Args:
        text: The comment, whose length chooses the F1 bucket.
        gold: Its gold spans. Recall needs at least one.
        predicted: Its predicted spans. Marking nothing has precision 0 if there was a gold span.
        word_scores: One score for each word of `split_words(text)`. They give `word_ap`, the
            average precision of their ranking, if some word is gold; and `word_auc`, the chance
            that a gold word outranks another word, if there are both kinds.
    """
    gold, predicted = tuple(gold), tuple(predicted)
    marked, wanted, hits = _count_characters(predicted, gold)
    measures = dict.fromkeys(("char_f1", _length_bucket(text)), char_f1(predicted, gold))
    if marked or wanted:
        measures["char_precision"] = hits / marked if marked else 0.0
    if wanted:
        measures["char_recall"] = hits / wanted
    if text:
        measures["marked_share"] = _length(clip_spans(predicted, text)) / len(text)
    if word_scores is not None:
        is_gold = words_inside(split_words(text), clip_spans(gold, text))
        measures |= _ranking_measures(is_gold, word_scores)
    return measures


def mean_measures(rows: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each measure over the rows that have it."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    for row in rows:
        for measure, value in row.items():
            values[measure].append(value)
    return {measure: fmean(column) for measure, column in values.items()}


def _count_characters(predicted: Iterable[Span], gold: Iterable[Span]) -> tuple[int, int, int]:
    """How many characters are predicted, gold, and both."""
    predicted, gold = tuple(predicted), tuple(gold)
    marked, wanted = _length(predicted), _length(gold)
    return marked, wanted, marked + wanted - _length(predicted + gold)


def _length(spans: Iterable[Span]) -> int:
    # Intervals, not sets of offsets: a stray offset in the billions must cost nothing.
    return sum(span.end - span.start for span in merge_spans(spans))


def _length_bucket(text: str) -> str:
    if len(text) < 30:
        return "char_f1_under_30"
    return "char_f1_30_to_50" if len(text) <= 50 else "char_f1_over_50"


def _ranking_measures(is_gold: Sequence[bool], scores: Sequence[float]) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, roc_auc_score  # slow to import

    if len(scores) != len(is_gold):
        raise ValueError(f"Got {len(scores)} scores for {len(is_gold)} words.")
    if not any(is_gold):
        return {}
    if all(is_gold):
        return {"word_ap": 1.0}
    return {
        "word_ap": float(average_precision_score(is_gold, scores)),
        "word_auc": float(roc_auc_score(is_gold, scores)),
    }
