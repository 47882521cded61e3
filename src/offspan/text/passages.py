"""The part of a comment that a model reads at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from offspan.text.words import Word

Tokens = tuple[int, ...]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Passage:
    """The words that a model reads, each with its tokens. A word with no tokens is left out.

    Attributes:
        hidden: For each word, whether the model must not see it. Empty if no word is hidden.
    """

    words: tuple[Word, ...]
    tokens: tuple[Tokens, ...]
    hidden: tuple[bool, ...] = ()

    def __len__(self) -> int:
        return len(self.words)

    @property
    def ids(self) -> Tokens:
        """All tokens in order, without start and end tokens."""
        return tuple(chain.from_iterable(self.tokens))

    def shown(self, by_word: Sequence[Item]) -> Sequence[Item]:
        """Of one value for each word, those of the words that are not hidden."""
        if not self.hidden:
            return by_word
        return [each for each, gone in zip(by_word, self.hidden, strict=True) if not gone]

    def hide(self, hidden: Iterable[bool]) -> "Passage":
        """The same passage, with these words hidden from the model."""
        return Passage(self.words, self.tokens, tuple(hidden))

    def part(self, words: slice) -> "Passage":
        """A run of the passage's words."""
        return Passage(self.words[words], self.tokens[words], self.hidden[words])

    def windows(self, room: int) -> list["Passage"]:
        """Runs of whole words with at most `room` tokens each, which overlap by up to a quarter."""
        sizes = [len(tokens) for tokens in self.tokens]
        if sum(sizes) <= room:
            return [self]
        windows, start, end, size = [], 0, 0, 0
        while True:
            while end < len(sizes) and size + sizes[end] <= room:
                size += sizes[end]
                end += 1
            windows.append(self.part(slice(start, end)))
            if end == len(sizes):
                return windows
            while size > min(room // 4, room - sizes[end]):
                size -= sizes[start]
                start += 1
