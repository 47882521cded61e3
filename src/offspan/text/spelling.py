"""A word's character n-grams, which the many spellings of a romanised word share.

Saved models depend on every number here.
"""

from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

BUCKETS = 2**19
_LONGEST_NGRAM = 5
_LONGEST_CACHED_WORD = 64

Ngrams = NDArray[np.int32]


def word_ngrams(word: str) -> Ngrams:
    """The sorted hash buckets of a word's 1- to 5-grams, whatever its case."""
    buckets = _cached_buckets if len(word) <= _LONGEST_CACHED_WORD else _buckets
    return buckets(word.casefold())


def text_ngrams(words: Iterable[str]) -> Ngrams:
    """The buckets that any of the words has."""
    return np.unique(np.concatenate([np.empty(0, np.int32), *map(word_ngrams, words)]))


def _buckets(word: str) -> Ngrams:
    framed = f" {word} "
    buckets = {
        crc32(framed[start : start + size].encode(errors="replace")) % BUCKETS
        for size in range(1, _LONGEST_NGRAM + 1)
        for start in range(len(framed) - size + 1)
    }
    ngrams = np.array(sorted(buckets), dtype=np.int32)
    ngrams.flags.writeable = False  # every caller gets this one array
    return ngrams


_cached_buckets = lru_cache(maxsize=2**16)(_buckets)
