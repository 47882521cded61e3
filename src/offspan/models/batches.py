"""The tensors that models take."""

from typing import NamedTuple

import torch
from torch import Tensor

MISSING = -1
"""Stands for a label or a position that is not known."""


class TokenBatch(NamedTuple):
    """Token ids and their attention mask, both (rows, tokens), padded to the longest row."""

    ids: Tensor
    mask: Tensor

    def on(self, device: torch.device) -> "TokenBatch":
        return TokenBatch(self.ids.to(device), self.mask.to(device))


class WordBatch(NamedTuple):
    """The words of a `TokenBatch`'s rows. `WordArrays` describes the fields."""

    ngrams: Tensor
    ngram_counts: Tensor
    token_starts: Tensor
    token_counts: Tensor

    @property
    def mask(self) -> Tensor:
        return self.token_counts > 0

    def on(self, device: torch.device) -> "WordBatch":
        return WordBatch(*(tensor.to(device) for tensor in self))


class Batch(NamedTuple):
    """One process's part of a batch of comments.

    Attributes:
        rows: (rows,) Each comment's place in its data set.
        labels: For each task, (rows,) label indices or `MISSING`.
        positions: (rows, 3) position labels or `MISSING`; `None` if the data set has none.
        weight: What a mean over this part is multiplied by, so that the average over the
            processes is the mean over the whole batch.
        words: The words, if the model has a token head.
        word_labels: For each of that head's tasks, (rows, words) of 0, 1 or `MISSING`.
        texts: The comments as given, for the n-gram model.
    """

    tokens: TokenBatch
    rows: Tensor
    labels: dict[str, Tensor]
    positions: Tensor | None
    weight: float
    words: WordBatch | None = None
    word_labels: dict[str, Tensor] | None = None
    texts: tuple[str, ...] = ()
