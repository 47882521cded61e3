"""Splitting a text into words that remember where they stand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

# Punctuation stays with its word: `\W` would cut Indic words at every vowel sign.
# Chinese and Japanese have no spaces, so their own stops and commas end a word too.
_WIDE_STOPS = "。、，！？；"
_WORD = regex.compile(rf"[^\s\p{{Cc}}{_WIDE_STOPS}]+[{_WIDE_STOPS}]*|[{_WIDE_STOPS}]+")
_STOP = regex.compile(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$")
_LINE_BREAK = regex.compile(r"[\n\r\u2028\u2029]")
_FEWEST_WORDS_OF_A_SENTENCE = 3
_GRAPHEME = regex.compile(r"\X")
_LETTER = regex.compile(r"\p{L}")
# Matched from the end of a word, where marks and joiners may follow it.
_ENDS_IN_A_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}][\p{M}\p{Cf}]*", regex.REVERSE)
# These marks stand for letters, as in `f***` and `@ss`.
_NOT_PUNCTUATION = regex.compile(r"[\P{P}*@]")
_LAST_NOT_PUNCTUATION = regex.compile(_NOT_PUNCTUATION.pattern, regex.REVERSE)


@dataclass(frozen=True, slots=True)
class Word:
    """A word and its code-point offsets in the text as given."""

    start: int
    end: int
    text: str


def split_words(text: str) -> list[Word]:
    """The runs of characters between white space and control characters."""
    return [Word(match.start(), match.end(), match[0]) for match in _WORD.finditer(text)]


def word_texts(text: str) -> list[str]:
    """The same words as `split_words` gives, without their offsets."""
    return _WORD.findall(text)


def with_spaces_between_words(text: str) -> str:
    """A text with the same words, in which only white space and control characters part them."""
    if any(stop in text for stop in _WIDE_STOPS):
        return " ".join(word_texts(text))
    return text


def sentences(text: str, words: Sequence[Word]) -> Iterator[slice]:
    """Where each line or sentence lies among a text's words. A sentence has a few words or more."""
    start = 0
    for end, word in enumerate(words, 1):
        if (
            end == len(words)
            or _LINE_BREAK.search(text, word.end, words[end].start)
            or (end - start >= _FEWEST_WORDS_OF_A_SENTENCE and _STOP.search(word.text[-4:]))
        ):
            yield slice(start, end)
            start = end


def has_letters(word: Word) -> bool:
    """Whether a word is more than emoji, digits and punctuation."""
    return word.text[:1].isalpha() or bool(_LETTER.search(word.text))


def ends_a_clause(word: Word) -> bool:
    """Whether a word ends in punctuation or an emoji, which comments use as punctuation."""
    return not (word.text[-1:].isalpha() or _ENDS_IN_A_LETTER_OR_DIGIT.match(word.text))


def is_punctuation(word: Word) -> bool:
    """Whether a word is nothing but punctuation."""
    return not (word.text[:1].isalpha() or _NOT_PUNCTUATION.search(word.text))


def without_punctuation(text: str) -> slice:
    """Where a text lies without the punctuation around it. If that is all it has, all of it."""
    if text.isalpha():
        return slice(0, len(text))
    first, last = _NOT_PUNCTUATION.search(text), _LAST_NOT_PUNCTUATION.search(text)
    return slice(first.start(), last.end()) if first and last else slice(0, len(text))


def halves(word: Word) -> tuple[Word, Word]:
    """A word of two or more characters, cut at the edge of a grapheme near its middle."""
    starts = [match.start() for match in _GRAPHEME.finditer(word.text)]
    cut = starts[len(starts) // 2] or len(word.text) // 2
    middle = word.start + cut
    return Word(word.start, middle, word.text[:cut]), Word(middle, word.end, word.text[cut:])


def third_of(index: int, count: int) -> int:
    """Whether word `index` of `count` lies at the start (0), middle (1) or end (2)."""
    return 3 * (2 * index + 1) // (2 * count)
