"""The units in which a listed term is compared with a text: whole words, and single symbols."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import regex

from offspan.text.cleaning import Cleaning
from offspan.text.fine_words import NO_SPACES, fine_words, joined_letters
from offspan.text.folding import fold, with_unaccented_copies

FOLDING = Cleaning(fold=True)
"""How terms and texts are read. Lists see through disguises even if their model does not."""
IGNORED = regex.compile(r"[\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}]")
"""The characters that folding may leave, but that do not make one term differ from another."""

Unit = tuple[int, int, tuple[str, ...]]
"""A word or a symbol: its start, its end, and its spellings, as folded and then the others."""

_FIRST, _LATER = r"[\p{Alphabetic}\p{N}]", r"[\p{Alphabetic}\p{N}\p{M}\p{Cf}]"
# `$`, `@` and `!` may stand for letters. `don't` is one word, but `Ravi's` holds the word `Ravi`.
_BETWEEN_WORDS = r"(?<=\p{Alphabetic}{3})!\p{Alphabetic}{3}"  # as `fine_words` has it
_INNER = rf"(?:(?!{_BETWEEN_WORDS})[@$!]{{1,3}}|['’](?![sS](?!{_FIRST})))"
_WORD = rf"\$?{_FIRST}{_LATER}*+(?:{_INNER}{_FIRST}{_LATER}*+)*+[@$]{{0,2}}"
# Hyphens and underscores part words as spaces do.
_UNIT = regex.compile(rf"{_WORD}|(?![\s\p{{Cc}}\p{{Cf}}\p{{Pd}}\p{{Pc}}])\X")
_LETTERS = regex.compile(rf"(?s)(?:{_FIRST}|[@$])(?:.*(?:{_LATER}|[@$]))?")
_SINGLE_LETTER = regex.compile(r"[\p{Alphabetic}\p{N}@$]?[\p{M}\p{Cf}]*")
_NO_SPACES = regex.compile(NO_SPACES)
_STRETCHED = re.compile(r"([^\W\d_])\1\1+", re.IGNORECASE)
_THRICE = re.compile(r"(\w)\1\1")  # It is faster, and finds more.
_ACCENT = re.compile("[\xc0-\u024f\u0300-\u036f\u1e00-\u1eff]")
_MOST_STRETCHES, _LONGEST_REMEMBERED = 4, 40


def units(text: str, folded: str) -> list[Unit]:
    """A text's units in order.

    Args:
        folded: The text as `FOLDING.texts` gives it.
    """
    # Folding costs far more than all the rest, so it is spared what it is known to leave alone.
    is_bare = text.isascii() or not ("’" in text or IGNORED.search(text))
    if folded == text and is_bare:
        return [(m.start(), m.end(), (m[0].casefold(),)) for m in _UNIT.finditer(text)]
    unchanged = set(folded.split()) if is_bare and not _ACCENT.search(text) else set()
    found = [
        (start, end, (piece.casefold(),) if piece in unchanged else _spellings_of(piece))
        for start, end, piece in _pieces(text)
    ]
    return [unit for unit in found if unit[2]]


def has_varied_words(text: str) -> bool:
    """Whether any word may have several spellings."""
    return bool(_THRICE.search(text.lower()) or (not text.isascii() and _ACCENT.search(text)))


def _spellings_of(word: str) -> tuple[str, ...]:
    """How a word or a symbol is read, and then the other words that it may stand for."""
    return _remembered(word) if len(word) <= _LONGEST_REMEMBERED else _spellings(word)


def _spellings(word: str) -> tuple[str, ...]:
    # Folding leaves two letters of a stretched run, but the word may have had only one.
    parts = _STRETCHED.split(word, _MOST_STRETCHES)
    choices = [(part * 2, part) if i % 2 else (part,) for i, part in enumerate(parts)]
    found: list[str] = []
    for each in map("".join, product(*choices)):
        folded = each
        if not (each.isascii() and each.isalpha()):
            folded = IGNORED.sub("", fold(each)).replace("’", "'").replace(" ", "")
        found += with_unaccented_copies(folded.casefold()).split()
    return tuple(dict.fromkeys(found))


_remembered = lru_cache(maxsize=2**14)(_spellings)


def _pieces(text: str) -> list[tuple[int, int, str]]:
    """Each unit's offsets and characters. Few texts need the slower rules of `fine_words`."""
    pieces = _pieces_between(text, 0, len(text))
    has_letters = sum(bool(_SINGLE_LETTER.fullmatch(x)) for _, _, x in pieces if len(x) < 4) > 1
    if has_letters or (not text.isascii() and _NO_SPACES.search(text)):
        return list(_fine_pieces(text))
    return pieces


def _fine_pieces(text: str) -> Iterator[tuple[int, int, str]]:
    for word in fine_words(text):
        start = word.start
        if joined_letters(word.text) != word.text and (letters := _LETTERS.search(word.text)):
            yield start + letters.start(), start + letters.end(), joined_letters(letters[0])
            start += letters.end()
        yield from _pieces_between(text, start, word.end)


def _pieces_between(text: str, start: int, end: int) -> list[tuple[int, int, str]]:
    return [(m.start(), m.end(), m[0]) for m in _UNIT.finditer(text, start, end)]
