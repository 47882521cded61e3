"""From texts to batches of tokens, word by word, so that each token belongs to a given word."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offspan.errors import require
from offspan.text.cleaning import Cleaning
from offspan.text.ngrams import word_ngrams
from offspan.text.passages import Passage, Tokens
from offspan.text.words import Word, halves

Integers = NDArray[np.int64]
_TEXTS_AT_ONCE = 512
_CACHED_CHARACTERS = 1_500_000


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


@dataclass(frozen=True)
class SpecialTokens:
    """The ids that frame, pad and mask a row.

    Attributes:
        reserved: The ids that a user's text must never produce.
    """

    prefix: Tokens
    suffix: Tokens
    pad_id: int
    mask_id: int
    reserved: Collection[int]


class BaseTokenizer(ABC):
    """Turns texts into passages. It asks a vocabulary for no offsets, which many get wrong or lack.

    Args:
        max_tokens: The longest row that the model reads, start and end tokens included.
        space_first: Put a space before a text's first word too, as offspan's own training does.
    """

    def __init__(
        self, special: SpecialTokens, max_tokens: int, cleaning: Cleaning, space_first: bool
    ) -> None:
        self.special = special
        self.prefix, self.suffix = special.prefix, special.suffix
        self.pad_id, self.mask_id = special.pad_id, special.mask_id
        self.max_tokens = max_tokens
        self.cleaning = cleaning
        self.space_first = space_first
        self.room = max_tokens - len(self.prefix) - len(self.suffix)
        require(self.room > 0, f"max_tokens {max_tokens} leaves no room for words. Raise it.")
        self._reserved = set(special.reserved)
        self._cache: dict[str, Tokens] = {}
        self._cached_characters = 0

    @abstractmethod
    def encode(self, texts: list[str]) -> list[list[int]]:
        """The token ids of one or more texts, without start and end tokens."""

    @abstractmethod
    def spell(self, rows: Iterable[Sequence[int]]) -> list[str]:
        """The text that each row of tokens stands for, without masked or unknown words."""

    def passages(self, texts: Iterable[str]) -> Iterator[Passage]:
        """Each text's words and tokens, however long it is."""
        remaining = iter(texts)
        while chunk := list(map(self.cleaning.kept, islice(remaining, _TEXTS_AT_ONCE))):
            tokens = self._look_up({word.text for words in chunk for word in words})
            for words in chunk:
                pieces = [piece for word in words for piece in self._fit(word, tokens[word.text])]
                if pieces and not self.space_first and not pieces[0][0].start:
                    (bare,) = self._tokenize([pieces[0][0].text], before="")
                    pieces[:1] = self._fit(pieces[0][0], bare)
                yield Passage(tuple(word for word, _ in pieces), tuple(ids for _, ids in pieces))

    def windows(self, passage: Passage) -> list[Passage]:
        """The parts of a passage that each fit the model."""
        return passage.windows(self.room)

    def hide(self, passage: Passage, hidden: Iterable[bool]) -> Tokens:
        """The passage's tokens, with one mask token in place of each hidden word."""
        pairs = zip(passage.tokens, hidden, strict=True)
        return tuple(chain.from_iterable((self.mask_id,) if gone else t for t, gone in pairs))

    def pad(self, rows: Sequence[Tokens]) -> TokenArrays:
        """Cut each row to fit, add the start and end tokens, and pad to the longest."""
        whole = [self.prefix + row[: self.room] + self.suffix for row in rows]
        width = max(1, *map(len, whole))
        ids = np.array([row + (self.pad_id,) * (width - len(row)) for row in whole], np.int64)
        lengths = np.array([max(1, len(row)) for row in whole])
        return TokenArrays(ids, (np.arange(width) < lengths[:, None]).astype(np.int64))

    def words(self, passages: Sequence[Passage]) -> WordArrays:
        """What a token head reads of these passages."""
        spell = self.cleaning if self.cleaning.fold else str
        ngrams = [[word_ngrams(spell(word.text)) for word in each.words] for each in passages]
        width = max(1, *map(len, passages))

        def padded(rows: Sequence[Sequence[int]]) -> Integers:
            return np.array([[*row, *[0] * (width - len(row))] for row in rows], np.int64)

        sizes = padded([list(map(len, passage.tokens)) for passage in passages])
        return WordArrays(
            ngrams=np.concatenate([np.empty(0, np.int64), *chain.from_iterable(ngrams)]),
            ngram_counts=padded([list(map(len, row)) for row in ngrams]),
            token_starts=len(self.prefix) + sizes.cumsum(axis=1) - sizes,
            token_counts=sizes,
        )

    def _fit(self, word: Word, tokens: Tokens) -> list[tuple[Word, Tokens]]:
        """A word with its tokens. One that overfills a window, as Thai may, comes in pieces."""
        if len(tokens) <= self.room or len(word.text) == 1:
            return [(word, tokens[: self.room])] if tokens else []
        parts = halves(word)
        encoded = self._tokenize([self.cleaning(part.text) for part in parts])
        return [piece for pair in zip(parts, encoded, strict=True) for piece in self._fit(*pair)]

    def _look_up(self, words: set[str]) -> dict[str, Tokens]:
        cache = self._cache
        new = [word for word in words if word not in cache]
        cache.update(zip(new, self._tokenize([self.cleaning(word) for word in new]), strict=True))
        self._cached_characters += sum(map(len, new))
        if self._cached_characters > _CACHED_CHARACTERS:
            self._cache, self._cached_characters = {}, 0
        return cache

    def _tokenize(self, words: list[str], before: str = " ") -> Iterator[Tokens]:
        if not words:
            return
        # Byte-level tokenizers mark the start of a word by the space before it.
        for word, ids in zip(words, self.encode([before + word for word in words]), strict=True):
            if not self._reserved.isdisjoint(ids):
                # A literal `<mask>` or `</s>` is the user's text, so spell it out.
                ids = list(chain.from_iterable(self.encode(list(word))))
            yield tuple(ids) if word else ()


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
