"""Hashing the 1- to 5-grams of words, and word pairs. Saved models depend on every number here.

A word is framed by spaces, and no n-gram reaches into the next word. `in_chunks` hashes many texts
at once for the n-gram models. `word_ngrams` gives the buckets that stored token heads and n-gram
models of format 2 were trained on, which are other numbers.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from unicodedata import category
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from offspan.text.characters import CharacterTable, text_edges
from offspan.text.words import split_words, with_spaces_between_words

Integers = NDArray[np.int64]
Hashes = NDArray[np.uint32]
Ngrams = NDArray[np.int32]

LONGEST_NGRAM = 5
BUCKETS = 2**19
"""The number of buckets of `word_ngrams`."""
NO_NGRAM = 0
"""The bucket of an n-gram that would leave its word. Its weight must be 0."""

_CHARACTERS_AT_ONCE = 2**15  # so that the working arrays stay in the processor's cache
_LONGEST_CACHED_WORD = 64
_MULTIPLIER = np.uint32(0x9E3779B1)
_SPACE = 1


@dataclass(frozen=True)
class Characters:
    """Several texts as one array, in which each text begins with a space.

    Attributes:
        hashes: Each character's hash, followed by spaces that belong to no text.
        starts: Where each text begins.
    """

    joined: str
    hashes: Hashes
    starts: Integers

    def __len__(self) -> int:
        return len(self.hashes) - LONGEST_NGRAM

    def buckets(self, count: int) -> Iterator[Hashes]:
        """For each length, the bucket of the n-gram that starts at each character.

        Args:
            count: The number of buckets, which is a power of two.
        """
        size, shift = len(self), np.uint32(33 - count.bit_length())
        in_word = (self.hashes != _SPACE).astype(np.uint32)
        rolling = np.zeros(size, dtype=np.uint32)
        for last in range(LONGEST_NGRAM):
            rolling += self.hashes[last : last + size]
            rolling *= _MULTIPLIER
            if last == 0:
                counts = in_word[:size]
            elif last == 1:
                counts = counts | in_word[1 : 1 + size]
            else:  # only the first and the last character may be a space
                counts = counts & in_word[last - 1 : last - 1 + size]
            buckets = rolling >> shift
            buckets *= counts
            yield buckets

    def pairs(self) -> tuple[Integers, Hashes]:
        """Where each word that follows another begins, and a hash of the letters of both."""
        spaces, ends = self._word_edges
        letters = _letter_hashes.of(self.joined) - np.uint32(_SPACE)
        # Each letter is multiplied by the next, so that their order counts.
        sums = (letters[:-1] * (letters[1:] >> 1 | 1)).cumsum(dtype=np.uint32)
        words = sums[ends] - sums[spaces]
        follows = np.ones(len(words) + 1, np.bool_)
        follows[spaces.searchsorted(self.starts)] = False
        second = np.flatnonzero(follows[:-1])
        return spaces[second], words[second - 1] * _MULTIPLIER + words[second]

    def sum_by_text(self, values: NDArray[np.integer] | NDArray[np.bool_]) -> Integers:
        """Add up values whose last axis is the characters."""
        sums: Integers = np.add.reduceat(values, self.starts, axis=-1, dtype=np.int64)
        return sums

    def running_sums(self, values: NDArray[np.integer]) -> tuple[Integers, Integers, Integers]:
        """Add up (outputs, characters) values word by word.

        Returns:
            The (outputs, words + 1) sums before each word, the (words + 1,) lengths likewise, and
            the (texts + 1,) number of words before each text.
        """
        spaces, ends = self._word_edges
        sums = np.zeros((len(values) + 1, len(spaces) + 1), np.int64)
        sums[:-1, 1:] = values.astype(np.int64).cumsum(axis=1).take(ends, axis=1)
        sums[-1, 1:] = (ends - spaces).cumsum()
        return sums[:-1], sums[-1], np.append(spaces.searchsorted(self.starts), len(spaces))

    def lengths(self) -> Integers:
        """Each text's number of characters, without its spaces."""
        return self.sum_by_text(self.hashes[: len(self)] != _SPACE)

    @cached_property
    def _word_edges(self) -> tuple[Integers, Integers]:
        """The space before each word, at which its n-grams begin, and its last character."""
        in_word = self.hashes[: len(self) + 1] != _SPACE
        spaces, ends = in_word[1:] > in_word[:-1], in_word[1:] < in_word[:-1]
        return np.flatnonzero(spaces), np.flatnonzero(ends)


def in_chunks(texts: Sequence[str]) -> Iterator[tuple[slice, Characters]]:
    """The texts in order, some thousands of characters at a time, with the rows that they are."""
    edges = text_edges(texts)
    marks = np.arange(0, edges[-1], _CHARACTERS_AT_ONCE)
    for first, end in pairwise(sorted({*edges.searchsorted(marks).tolist(), len(texts)})):
        chunk, starts = texts[first:end], edges[first:end] - edges[first]
        joined = _join(chunk)
        if with_spaces_between_words(joined) != joined:
            chunk = list(map(with_spaces_between_words, chunk))
            joined, starts = _join(chunk), text_edges(chunk)[:-1]
        yield slice(first, end), Characters(joined, _hashes.of(joined), starts)


def count_words(texts: Sequence[str]) -> list[int]:
    """Each text's number of words."""
    counts = []
    for _, characters in in_chunks(texts):
        in_word, size = characters.hashes != _SPACE, len(characters)
        counts += characters.sum_by_text(in_word[1 : size + 1] > in_word[:size]).tolist()
    return counts


def word_ngrams(word: str) -> Ngrams:
    """The sorted hash buckets of a word's 1- to 5-grams, whatever its case."""
    buckets = _cached_buckets if len(word) <= _LONGEST_CACHED_WORD else _buckets
    return buckets(word.casefold())


def text_ngrams(words: Iterable[str]) -> Ngrams:
    """The buckets that any of the words has."""
    return np.unique(np.concatenate([np.empty(0, np.int32), *map(word_ngrams, words)]))


def _join(texts: Sequence[str]) -> str:
    return " ".join(["", *texts, " " * (LONGEST_NGRAM - 1)])


def _hash_character(character: str) -> int:
    """The same for every kind of space, and for the upper and lower case of a letter."""
    if not split_words(character):
        return _SPACE
    return max(crc32(character.casefold().encode(errors="surrogatepass")), _SPACE + 1)


def _hash_letter(character: str) -> int:
    """As `_hash_character`, but the same as for a space if it is no letter or mark."""
    return _hash_character(character) if category(character)[0] in "LM" else _SPACE


def _buckets(word: str) -> Ngrams:
    framed = f" {word} "
    buckets = {
        crc32(framed[start : start + size].encode(errors="replace")) % BUCKETS
        for size in range(1, LONGEST_NGRAM + 1)
        for start in range(len(framed) - size + 1)
    }
    ngrams = np.array(sorted(buckets), dtype=np.int32)
    ngrams.flags.writeable = False  # every caller gets this one array
    return ngrams


_hashes = CharacterTable(_hash_character, np.uint32)
_letter_hashes = CharacterTable(_hash_letter, np.uint32)
_cached_buckets = lru_cache(maxsize=2**16)(_buckets)
