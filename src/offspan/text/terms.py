"""The units in which a listed term is compared with a text: whole words, and single symbols."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import regex

from offspan.text.cleaning import Cleaning
from offspan.text.fine_words import fine_words, joined_letters
from offspan.text.folding import fold, with_unaccented_copies

FOLDING = Cleaning(fold=True)
"""How terms and texts are read. Lists see through disguises even if their model does not."""

_FIRST, _LATER = r"[\p{Alphabetic}\p{N}]", r"[\p{Alphabetic}\p{N}\p{M}\p{Cf}]"
# `$`, `@` and `!` may stand for letters. `don't` is one word, but `Ravi's` holds the word `Ravi`.
_INNER = rf"(?:[@$!]{{1,3}}|['’](?![sS](?!{_FIRST})))"
_WORD = rf"\$?{_FIRST}{_LATER}*+(?:{_INNER}{_FIRST}{_LATER}*+)*+[@$]{{0,2}}"
# Hyphens and underscores part words as spaces do.
_UNIT = regex.compile(rf"{_WORD}|(?![\s\p{{Cc}}\p{{Cf}}\p{{Pd}}\p{{Pc}}])\X")
_LETTERS = regex.compile(rf"(?s)(?:{_FIRST}|[@$])(?:.*(?:{_LATER}|[@$]))?")
_IGNORED = regex.compile(r"[\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}]")
_STRETCHED = re.compile(r"([^\W\d_])\1\1+", re.IGNORECASE)
_MOST_STRETCHES, _LONGEST_REMEMBERED = 4, 40


class Unit(NamedTuple):
    """A word or a symbol of a text.

    Attributes:
        spellings: How it is read, and then the other words that it may stand for.
    """

    start: int
    end: int
    spellings: tuple[str, ...]


def units(text: str, folded: str) -> list[Unit]:
    """A text's units in order.

    Args:
        folded: The text as `FOLDING.texts` gives it.
    """
    if folded == text:
        found = [(m.start(), m.end(), m[0]) for m in _UNIT.finditer(text)]
    else:
        found = list(_pieces(text))
    return [
        Unit(start, end, spellings)
        for start, end, piece in found
        if (spellings := (_remembered if len(piece) <= _LONGEST_REMEMBERED else _spellings)(piece))
    ]


def _pieces(text: str) -> Iterator[tuple[int, int, str]]:
    for word in fine_words(text):
        if word.text.isalpha():
            yield word.start, word.end, word.text
            continue
        start = word.start
        if joined_letters(word.text) != word.text and (letters := _LETTERS.search(word.text)):
            yield start + letters.start(), start + letters.end(), joined_letters(letters[0])
            start += letters.end()
        yield from ((m.start(), m.end(), m[0]) for m in _UNIT.finditer(text, start, word.end))


def _spellings(piece: str) -> tuple[str, ...]:
    # Folding leaves two letters of a stretched run, but the word may have had only one.
    parts = _STRETCHED.split(piece, _MOST_STRETCHES)
    choices = [(part * 2, part) if i % 2 else (part,) for i, part in enumerate(parts)]
    spellings: list[str] = []
    for each in map("".join, product(*choices)):
        folded = _IGNORED.sub("", fold(each)).replace("’", "'").replace(" ", "")
        spellings += with_unaccented_copies(folded.casefold()).split()
    return tuple(dict.fromkeys(spellings))


_remembered = lru_cache(maxsize=2**14)(_spellings)
