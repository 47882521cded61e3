"""Working on all the characters of many texts at once, which a Python loop would do too slowly."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class CharacterTable:
    """A number for each character, which must not be 0.

    It is computed when the character first occurs: all would take longer than starting Python.

    Example:
        >>> CharacterTable(lambda character: 1 + character.isupper(), np.uint8).of("aB").tolist()
        [1, 2]
    """

    def __init__(self, number_of: Callable[[str], int], dtype: DTypeLike) -> None:
        self._number_of, self._numbers = number_of, np.zeros(sys.maxunicode + 1, dtype)

    def of(self, text: str) -> NDArray[Any]:
        """The number of each character of a text that is not empty."""
        numbers = self._numbers.take(codes := code_points(text))
        if numbers.all():
            return numbers
        for code in set(codes[numbers == 0].tolist()):
            self._numbers[code] = self._number_of(chr(code))
        return self._numbers.take(codes)


def code_points(text: str) -> NDArray[np.uint32]:
    """NumPy stores a string as its code points, lone surrogates included."""
    return np.array([text]).view(np.uint32)


def text_edges(texts: Sequence[str]) -> NDArray[np.int64]:
    """Where each text would begin if one character parted them, and where one more would."""
    edges = np.zeros(len(texts) + 1, dtype=np.int64)
    (np.fromiter(map(len, texts), np.int64, len(texts)) + 1).cumsum(out=edges[1:])
    return edges
