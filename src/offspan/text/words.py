"""Splitting a text into words that remember where they stand."""

from dataclasses import dataclass

import regex

# Punctuation stays with its word: `\W` would cut Indic words at every vowel sign.
# Chinese and Japanese have no spaces, so their own stops and commas end a word too.
_WORD = regex.compile(r"[^\s\p{Cc}。、，！？；]+[。、，！？；]*|[。、，！？；]+")
_GRAPHEME = regex.compile(r"\X")


@dataclass(frozen=True)
class Word:
    """A word and its code-point offsets in the text as given."""

    start: int
    end: int
    text: str


def split_words(text: str) -> list[Word]:
    """The runs of characters between white space and control characters."""
    return [Word(match.start(), match.end(), match.group()) for match in _WORD.finditer(text)]


def halves(word: Word) -> tuple[Word, Word]:
    """A word of two or more characters, cut at the edge of a grapheme near its middle."""
    starts = [match.start() for match in _GRAPHEME.finditer(word.text)]
    cut = starts[len(starts) // 2] or len(word.text) // 2
    middle = word.start + cut
    return Word(word.start, middle, word.text[:cut]), Word(middle, word.end, word.text[cut:])


def third_of(index: int, count: int) -> int:
    """Whether word `index` of `count` lies at the start (0), middle (1) or end (2)."""
    return 3 * (2 * index + 1) // (2 * count)
