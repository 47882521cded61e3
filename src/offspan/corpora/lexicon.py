"""The offensive words that masked copies are filled with."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import regex

from offspan.errors import require
from offspan.schema import Comment, Span
from offspan.tables.contents import read_lines
from offspan.text.offsets import clip_spans, words_inside
from offspan.text.words import split_words

PHRASE_LIMIT = 20
_EDGE_PUNCTUATION = regex.compile(r"^\p{P}+|\p{P}+$")
_LETTER = regex.compile(r"\p{L}")


def build_lexicon(
    annotated: Iterable[Comment], clean: Iterable[Comment], task: str, min_ratio: float
) -> list[str]:
    """The sorted words of gold phrases that are shorter than `PHRASE_LIMIT` characters.

    The paper's authors struck out harmless words by hand. Here a word stays if its share of the
    words inside spans is at least `min_ratio` times its share of the words in clean comments.
    """
    candidates: set[str] = set()
    inside: Counter[str] = Counter()
    for comment in annotated:
        spans = clip_spans(comment.spans[task], comment.text)
        phrases = [span for span in spans if span.end - span.start < PHRASE_LIMIT]
        candidates.update(_words_in(comment.text, phrases))
        inside.update(word.casefold() for word in _words_in(comment.text, spans))
    outside = Counter(
        _bare(word.text).casefold() for comment in clean for word in split_words(comment.text)
    )
    scale = outside.total() / max(inside.total(), 1)
    return sorted(
        word
        for word in candidates
        if _LETTER.search(word)
        and inside[word.casefold()] * scale >= min_ratio * outside[word.casefold()]
    )


def read_lexicon(path: Path) -> list[str]:
    """A user's word list, sorted: one word or phrase on each line."""
    lines = read_lines(path)
    entries = {" ".join(line.split()) for line in lines} - {""}
    require(bool(entries), f"{path} holds no words. Put one word or phrase on each line.")
    return sorted(entries)


def _words_in(text: str, spans: Iterable[Span]) -> list[str]:
    words = split_words(text)
    marks = words_inside(words, spans)
    return [_bare(word.text) for word, marked in zip(words, marks, strict=True) if marked]


def _bare(word: str) -> str:
    return _EDGE_PUNCTUATION.sub("", word)
