"""Recognising comments that are nearly the same, by MinHash on their runs of three letters."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from offspan.text.fingerprints import fingerprint
from offspan.text.folding import fold

SIMILARITY = 0.7
"""Comments are near-duplicates if about this share of their runs of letters is in both."""

# Comments are compared only if a whole band of their hashes agrees. At `SIMILARITY`, 99% have one.
_BANDS, _BAND_HASHES = 32, 5
_HASHES = _BANDS * _BAND_HASHES
_RUNS_AT_ONCE = 1024
# NumPy does not promise that a seed gives the same numbers in every release.
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"offspan").digest(8 * _HASHES), "<u8") | 1
_ADDRESS = regex.compile(r"(?<!\S)(?:https?://|www\.|@)\S+", regex.IGNORECASE)
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


def signature(text: str) -> bytes:
    """A short stand-in for a comment. Case, disguises, links, numbers and symbols do not count."""
    letters = _NOT_LETTERS.sub("", fold(_ADDRESS.sub("", text)).casefold())
    # A comment of only emoji would otherwise be the same as every other.
    kept = f"  {letters.strip(chr(0xFE0F)) or fingerprint(text)} "
    points = np.frombuffer(kept.encode("utf-32-le"), "<u4").astype(np.uint64)
    runs = _mixed(points[:-2] << 42 | points[1:-1] << 21 | points[2:])
    parts = (runs[start : start + _RUNS_AT_ONCE] for start in range(0, len(runs), _RUNS_AT_ONCE))
    lowest = np.min([np.outer(part, _MULTIPLIERS).min(axis=0) for part in parts], axis=0)
    return bytes((lowest >> 24).astype(np.uint8))  # Two different bytes rarely agree by chance.


class NearDuplicates:
    """A set of signatures that finds those like a new one without looking at them all."""

    def __init__(self) -> None:
        self._by_band: dict[bytes, list[bytes]] = {}

    def add(self, signature: bytes) -> None:
        for band in _bands(signature):
            self._by_band.setdefault(band, []).append(signature)

    def remove(self, signature: bytes) -> None:
        for band in _bands(signature):
            self._by_band[band].remove(signature)
            if not self._by_band[band]:
                del self._by_band[band]

    def like(self, signature: bytes) -> list[bytes]:
        """The signatures of this one's near-duplicates, in no special order."""
        others = list({each for band in _bands(signature) for each in self._by_band.get(band, ())})
        hashes = np.frombuffer(b"".join(others), np.uint8).reshape(-1, _HASHES)
        agreeing = (hashes == np.frombuffer(signature, np.uint8)).sum(axis=1)
        return [others[row] for row in np.flatnonzero(agreeing >= SIMILARITY * _HASHES)]


def _bands(signature: bytes) -> Iterator[bytes]:
    return (bytes([band]) + signature[band::_BANDS] for band in range(_BANDS))


def _mixed(numbers: NDArray[Any]) -> NDArray[Any]:
    """Scrambled, since multiplying alone would keep the pattern of neighbouring letters."""
    numbers = (numbers ^ numbers >> 31) * _MULTIPLIERS[0]
    mixed: NDArray[Any] = numbers ^ numbers >> 29
    return mixed
