"""Finding, for many texts at once, the few places that folding or finer words may change.

The rules are regular expressions, and running them on every word would take several times as long
as the light model does. Whatever this module passes over must be read the same without them.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from offspan.text.fine_words import BREAKS, NO_SPACES
from offspan.text.folding import FOLDED

_SPACE, _IN_WORD, _MARK, _LATIN, _FOR_A_LETTER, _BREAK, _RARE, _SEEN = (1 << n for n in range(8))
# What NFKC may change. The vowel sign AA is very common, and joins only another mark.
_NORMALISED = r"[^\p{NFKC_Quick_Check=Yes}\u09be\u0b3e\u0bbe\u0d3e]"
_TESTS = {
    _SPACE: regex.compile(r"[\s\x1c-\x1f]"),  # as `str.split` has it
    _IN_WORD: regex.compile(r"[\p{Alphabetic}\p{N}\p{M}]"),
    _MARK: regex.compile(r"[\p{M}\p{Cf}]"),
    _LATIN: regex.compile("[A-Za-z]"),
    _FOR_A_LETTER: regex.compile("[013-9@$]"),
    _BREAK: regex.compile(f"(?V1){BREAKS}"),
    _RARE: regex.compile(rf"{FOLDED}|{NO_SPACES}|{_NORMALISED}|(?![\s\x1c-\x1f])\p{{Cc}}"),
}
_FARTHEST_LETTER = 3  # as in `m. o. k`
# Filling this for all code points at once would take longer than starting Python.
_kinds = np.zeros(sys.maxunicode + 1, np.uint8)


class Suspects(NamedTuple):
    """What must be read by the rules.

    Attributes:
        tokens: Runs of characters between white space.
        rows: The texts that hold one of these tokens.
        whole_rows: The texts in which a rule may reach across white space.
    """

    tokens: set[str]
    rows: set[int]
    whole_rows: set[int]


def suspects(texts: Sequence[str]) -> Suspects:
    """The tokens and texts that the rules may change, and some that they do not."""
    joined = "\n".join(["", *texts, "\n\n"])
    codes = np.array([joined]).view(np.uint32)
    kinds = _kinds_of(codes)
    ends = (np.fromiter(map(len, texts), np.int64, len(texts)) + 1).cumsum()

    def rows_at(places: NDArray[np.intp]) -> set[int]:
        return set(ends.searchsorted(places).tolist()) - {len(texts)}

    space, in_word, mark, latin, for_a_letter, is_break, rare = (
        kinds & kind > 0 for kind in _TESTS
    )
    # Each of these is true at the place before the character that it is about.
    found = rare[1:] | (is_break[:-1] & ~(is_break | space)[1:])
    found |= (latin[1:] & for_a_letter[:-1]) | (for_a_letter[1:] & latin[:-1])
    found |= mark[1:] & mark[:-1]
    caseless = codes | 0x20
    repeated = caseless[1:] == caseless[:-1]
    found[1:] |= repeated[1:] & repeated[:-1] & in_word[2:]
    places, spaces = np.flatnonzero(found) + 1, np.flatnonzero(space)
    after = np.unique(spaces.searchsorted(places))
    edges = zip((spaces[after - 1] + 1).tolist(), spaces[after].tolist(), strict=True)
    whole_rows = rows_at(_single_letters(mark, space, in_word | for_a_letter, in_word))
    return Suspects({joined[start:end] for start, end in edges}, rows_at(places), whole_rows)


def _single_letters(
    mark: NDArray[np.bool_],
    space: NDArray[np.bool_],
    piece: NDArray[np.bool_],
    in_word: NDArray[np.bool_],
) -> NDArray[np.intp]:
    """Where two letters each follow a space and precede no other letter, close together."""
    # A mark belongs to the character before it, unless that is a space.
    bases = np.flatnonzero(~mark[1:] | space[:-1]) + 1
    singles = np.flatnonzero(space[bases[:-2]] & piece[bases[1:-1]] & ~in_word[bases[2:]]) + 1
    return bases[singles[:-1][np.diff(singles) <= _FARTHEST_LETTER]]


def _kinds_of(codes: NDArray[np.uint32]) -> NDArray[np.uint8]:
    kinds: NDArray[np.uint8] = _kinds.take(codes)
    if not kinds.min():
        for code in set(codes[kinds == 0].tolist()):
            _kinds[code] = _SEEN + sum(
                kind for kind, test in _TESTS.items() if test.match(chr(code))
            )
        kinds = _kinds.take(codes)
    return kinds
