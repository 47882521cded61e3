"""The arrays that an encoder takes, and which rows go into one batch."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offspan.text.passages import Passage
from offspan.text.spelling import word_ngrams

Integers = NDArray[np.int64]


class TokenArrays(NamedTuple):
    """Token ids and their attention mask, both (rows, tokens), padded to the longest row."""

    ids: Integers
    mask: Integers


class WordArrays(NamedTuple):
    """What a token head reads. All but `ngrams` are (rows, words), padded with 0.

    Attributes:
        ngrams: Every word's hash buckets, one word after another.
        token_starts: Where in its row each word's first token stands.
    """

    ngrams: Integers
    ngram_counts: Integers
    token_starts: Integers
    token_counts: Integers


class BatchLimits(NamedTuple):
    """A size that keeps a device busy and its memory small.

    Attributes:
        padding: The number of padding tokens that cost as much as starting another batch.
    """

    tokens: int
    padding: int


CPU_LIMITS = BatchLimits(tokens=2048, padding=64)
GPU_LIMITS = BatchLimits(tokens=16384, padding=4096)


def like_length_batches(longest_first: Sequence[int], limits: BatchLimits) -> Iterator[slice]:
    """Divide rows of these lengths into batches that are neither too large nor too padded."""
    start = 0
    while start < len(longest_first):
        longest = longest_first[start]
        end, padding = start + 1, 0
        for length in longest_first[end : start + limits.tokens // max(1, longest)]:
            if (padding := padding + longest - length) > limits.padding:
                break
            end += 1
        yield slice(start, end)
        start = end


def word_arrays(
    passages: Sequence[Passage], first_token: int, spell: Callable[[str], str]
) -> WordArrays:
    """The words of passages whose tokens start at `first_token` in their rows.

    Args:
        spell: Gives the spelling that the token head reads for each word.
    """
    width = max(1, *map(len, passages))
    ngrams = [[word_ngrams(spell(word.text)) for word in passage.words] for passage in passages]

    def padded(rows: Sequence[Sequence[int]]) -> Integers:
        return np.array([[*row, *[0] * (width - len(row))] for row in rows], np.int64)

    sizes = padded([list(map(len, passage.tokens)) for passage in passages])
    return WordArrays(
        ngrams=np.concatenate([np.empty(0, np.int64), *(word for row in ngrams for word in row)]),
        ngram_counts=padded([list(map(len, row)) for row in ngrams]),
        token_starts=first_token + sizes.cumsum(axis=1) - sizes,
        token_counts=sizes,
    )
