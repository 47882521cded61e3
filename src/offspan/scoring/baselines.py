"""Spans found without a model. Character F1 rewards marking too much, so scores need these."""

import random
from collections.abc import Container, Iterable
from itertools import groupby

from offspan.schema import Comment, Span
from offspan.text.offsets import spans_from_offsets
from offspan.text.words import split_words


def mark_everything(text: str) -> tuple[Span, ...]:
    """The whole text as one span."""
    return (Span(0, len(text)),) if text else ()


def mark_at_random(text: str, seed: int = 0) -> tuple[Span, ...]:
    """Half of the characters, rounded down. The same text and seed always give the same half."""
    # `random` digests a bytes seed with SHA-512, so unlike `hash` it agrees between processes.
    generator = random.Random(f"{seed}:{text}".encode(errors="surrogatepass"))
    return spans_from_offsets(generator.sample(range(len(text)), len(text) // 2))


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
