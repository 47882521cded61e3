"""Finding the few texts that may hold a listed term, with no Python loop over words.

Terms and texts are compared by hashes of their words, without case and punctuation, and a phrase
only by its first two. So a text that is passed over holds no term.
"""

import re
import sys
import unicodedata
from collections.abc import Sequence
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray

from offspan.text.terms import IGNORED, has_varied_words

Hashes = NDArray[np.uint32]

_UNSEEN, _SPACE, _END_OF_TEXT, _DROPPED, _LEAST_LETTER = range(5)
_IN_A_WORD = regex.compile(r"[\p{Alphabetic}\p{N}\p{M}]")
_MULTIPLIER = np.uint32(0x9E3779B1)
# Each code point's hash, and that without its accent. Filling them all at once would take too long.
_character_hashes = np.zeros((2, sys.maxunicode + 1), np.uint32)


class TermScreen:
    """Knows each term by its only word, its first two words, or its first symbol.

    Args:
        keys: The terms, folded as the texts are.
    """

    def __init__(self, keys: Sequence[str]) -> None:
        self._starts = {}
        for loosely in (False, True):
            words, pairs, rows = _hashed(keys, loosely)
            counts = np.bincount(rows, minlength=len(keys))
            firsts = counts.cumsum() - counts
            starts = [words[firsts[counts == 1]], pairs[firsts[counts > 1]]]
            # The highest possible hash ends the table, so that every search lands inside it.
            self._starts[loosely] = np.sort(np.concatenate([*starts, ~np.zeros(1, np.uint32)]))
        symbols = "".join({keys[row][0] for row in np.flatnonzero(counts == 0).tolist()})
        self._symbols = re.compile(f"[{re.escape(symbols)}]") if symbols else None

    def rows(self, texts: Sequence[str], folded: Sequence[str]) -> list[int]:
        """The places of the texts that may hold a term, in order."""
        found = self._rows(folded, loosely=False)
        varied = [i for i, text in enumerate(texts) if text != folded[i] and has_varied_words(text)]
        if varied:
            found.update(varied[i] for i in self._rows([folded[i] for i in varied], loosely=True))
        if self._symbols:
            found.update(row for row, text in enumerate(folded) if self._symbols.search(text))
        return sorted(found)

    def _rows(self, texts: Sequence[str], loosely: bool) -> set[int]:
        words, pairs, rows = _hashed(texts, loosely)
        starts, hashes = self._starts[loosely], np.concatenate([words, pairs])
        order = hashes.argsort()  # Searching in order is several times faster.
        is_known = starts.take(starts.searchsorted(hashes := hashes.take(order))) == hashes
        return set(rows.take(order[is_known], mode="wrap").tolist())


def _hashed(texts: Sequence[str], loosely: bool) -> tuple[Hashes, Hashes, NDArray[np.intp]]:
    """The hash of each word, that of it and the next, and the text that each word is in.

    Args:
        loosely: Leave out accents and repeated letters too.
    """
    lines = "\n".join([text.replace("\n", " ") for text in texts]).casefold()
    codes = _hash_characters(f" {lines}\n", loosely)
    if (codes == _DROPPED).any():
        codes = codes[codes != _DROPPED]
    if loosely:
        codes = codes[np.append(True, codes[1:] != codes[:-1]) | (codes == _END_OF_TEXT)]
    in_word = codes >= _LEAST_LETTER
    letters, starts = codes * in_word, np.flatnonzero(in_word[1:] > in_word[:-1])
    bigrams = _mixed(letters[:-1], letters[1:])
    words = np.add.reduceat(bigrams, starts, dtype=np.uint32)
    rows = np.flatnonzero(codes == _END_OF_TEXT).searchsorted(starts, side="right")
    return words, _mixed(words[:-1], words[1:]), rows


def _mixed(first: Hashes, second: Hashes) -> Hashes:
    """A hash of each pair, which depends on its order, and is 0 for two zeros."""
    mixed: Hashes = first * _MULTIPLIER + second
    mixed *= mixed >> 15 | 1
    return mixed


def _hash_characters(text: str, loosely: bool) -> Hashes:
    codes, table = np.frombuffer(text.encode("utf-32-le"), "<u4"), _character_hashes[int(loosely)]
    hashes: Hashes = table.take(codes)
    if hashes.min() == _UNSEEN:
        for code in set(codes[hashes == _UNSEEN].tolist()):
            table[code] = _hash_character(chr(code), loosely)
        hashes = table.take(codes)
    return hashes


def _hash_character(character: str, loosely: bool) -> int:
    if IGNORED.match(character):
        return _DROPPED
    if not _IN_A_WORD.match(character):
        return _END_OF_TEXT if character == "\n" else _SPACE
    letter = unicodedata.normalize("NFD", character)[0] if loosely else character
    return max(crc32(letter.encode()), _LEAST_LETTER)
