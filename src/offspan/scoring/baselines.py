"""Spans found without an explainer. A span score means little unless it beats these."""

import random
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import groupby
from statistics import fmean

from offspan.schema import Comment, Span
from offspan.scoring.spans import CharacterCounts, Measures, SpanPair, covered_length
from offspan.text.offsets import clip_spans, offsets_of
from offspan.text.words import split_words

SPAN_BASELINES = ("mark_nothing", "mark_everything", "mark_flagged", "random", "lexicon")
"""From the simplest on. Only `mark_flagged` depends on the model, whose labels it uses."""


def baseline_measures(
    pairs: Sequence[SpanPair], lexicon: Container[str] | None = None
) -> dict[str, list[Measures]]:
    """Each baseline's measures for each comment. The `lexicon` baseline needs a lexicon."""
    nothing = [pair.character_measures(()) for pair in pairs]
    everything = [pair.character_measures(mark_everything(pair.text)) for pair in pairs]
    rows = {
        "mark_nothing": nothing,
        "mark_everything": everything,
        "mark_flagged": [(everything if p.flagged else nothing)[i] for i, p in enumerate(pairs)],
        "random": list(map(_random_measures, pairs)),
    }
    if lexicon is not None:
        rows["lexicon"] = [x.character_measures(mark_lexicon(x.text, lexicon)) for x in pairs]
    return rows


def strongest_baseline(char_f1: Mapping[str, float]) -> str:
    """The baseline with the highest character F1. In a tie, the simplest wins."""
    return max((name for name in SPAN_BASELINES if name in char_f1), key=char_f1.__getitem__)


def mark_everything(text: str) -> tuple[Span, ...]:
    """The whole text as one span."""
    return (Span(0, len(text)),) if text else ()


def random_offsets(text: str) -> list[int]:
    """Half of the characters, rounded down. The same text always gives the same half."""
    # `random` digests a bytes seed with SHA-512, so unlike `hash` it agrees between processes.
    rng = random.Random(f"0:{text}".encode(errors="surrogatepass"))
    return rng.sample(range(len(text)), len(text) // 2)


def mark_lexicon(text: str, lexicon: Container[str]) -> tuple[Span, ...]:
    """The words that the lexicon holds, case included. Neighbouring words form one span."""
    runs = groupby(split_words(text), key=lambda word: word.text in lexicon)
    phrases = [list(words) for found, words in runs if found]
    return tuple(Span(phrase[0].start, phrase[-1].end) for phrase in phrases)


def span_words(comments: Iterable[Comment], task: str) -> frozenset[str]:
    """The lexicon for `mark_lexicon`: every word of the gold spans, short or long."""
    return frozenset(
        word.text
        for comment in comments
        for span in comment.spans.get(task, ())
        for word in split_words(comment.text[span.start : span.end])
    )


def _random_measures(pair: SpanPair) -> Measures:
    """The measures of `random_offsets`, and those that a random order of the words would get."""
    # Drawing offsets is slow, and making spans of them is slower. Without gold, none can hit.
    gold = offsets_of(clip_spans(pair.gold, pair.text))
    hits = len(gold.intersection(random_offsets(pair.text))) if gold else 0
    half = len(pair.text) // 2
    counts = CharacterCounts(half, covered_length(pair.gold), hits)
    measures = counts.measures(pair.text, CharacterCounts(half, len(gold), hits))
    if pair.words and any(is_gold := pair.gold_words()):
        measures["top_word_hit"] = fmean(is_gold)
        # A gold word at a rank has itself, and its share of the other gold words, up to there.
        others = (sum(is_gold) - 1) / max(len(is_gold) - 1, 1)
        ranks = range(1, len(is_gold) + 1)
        measures["word_ap"] = fmean((1 + others * (rank - 1)) / rank for rank in ranks)
        if not all(is_gold):
            measures["word_auc"] = 0.5
    return measures
