"""Finding the few texts that may hold a listed term, at a cost that no list's length changes.

Terms and texts are compared by their outlines, which keep only what every spelling of a word has
in common. So a text that is passed over holds no term.
"""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex

_UNSEEN, _DROPPED, _SPACE, _END_OF_TEXT = 0, 1, ord(" "), ord("\n")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}\u0300-\u036f]")
_IN_A_WORD = regex.compile(r"[\p{Alphabetic}\p{N}\p{M}]")
# Filling this for all code points at once would take longer than starting Python.
_outline_codes = np.zeros(sys.maxunicode + 1, np.uint32)


class TermScreen:
    """Knows each term by its only word, its first two words, or its first symbol.

    Args:
        terms: Folded, as the texts must be.
    """

    def __init__(self, terms: Sequence[str]) -> None:
        self._words: set[str] = set()
        self._pairs: set[tuple[str, str]] = set()
        symbols: set[str] = set()
        for term, words in zip(terms, _outlines(terms), strict=True):
            # Folding repeats a word that has accents, so a repeat may be no second word.
            if words[1:] and words[0] not in words[1:]:
                self._pairs.add((words[0], words[1]))
            elif words:
                self._words.add(words[0])
            else:
                symbols.update(term.strip()[:1])
        self._symbols = re.compile(f"[{re.escape(''.join(symbols))}]") if symbols else None

    def rows(self, texts: Sequence[str]) -> list[int]:
        """The places of the texts that may hold a term."""
        lacks_word, lacks_pair = self._words.isdisjoint, self._pairs.isdisjoint
        return [
            row
            for row, words in enumerate(_outlines(texts))
            if not lacks_word(words)
            or (self._pairs and not lacks_pair(pairwise(words)))
            or (self._symbols and self._symbols.search(texts[row]))
        ]


def _outlines(texts: Sequence[str]) -> Iterator[list[str]]:
    """Each text's words, without case, accents and repeated letters."""
    joined = "".join([f"{text.replace(chr(_END_OF_TEXT), ' ')}\n" for text in texts]).casefold()
    given = np.frombuffer(joined.encode("utf-32-le"), "<u4")
    codes = _outline_codes.take(given)
    if not codes.all():
        for code in np.unique(given[codes == _UNSEEN]).tolist():
            _outline_codes[code] = _outline_code(chr(code))
        codes = _outline_codes.take(given)
    codes = codes[codes != _DROPPED]
    is_new = (np.diff(codes, prepend=np.uint32(0)) != 0) | (codes == _END_OF_TEXT)
    outlines = codes[is_new].astype("<u4", copy=False).tobytes().decode("utf-32-le")
    return map(str.split, outlines.split("\n")[:-1])


def _outline_code(character: str) -> int:
    if _INVISIBLE.match(character):
        return _DROPPED
    if _IN_A_WORD.match(character):
        return ord(unicodedata.normalize("NFD", character)[0])
    return _END_OF_TEXT if character == "\n" else _SPACE
