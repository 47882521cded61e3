"""The tensors that models take."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from offspan.encoder.tokenizing import BaseTokenizer, SpecialTokens
from offspan.errors import OffspanError
from offspan.schema import Comment
from offspan.text.cleaning import Cleaning
from offspan.text.passages import Tokens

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
        texts: The comments as given, for the n-grams beside the encoder.
    """

    tokens: TokenBatch
    rows: Tensor
    labels: dict[str, Tensor]
    positions: Tensor | None
    weight: float
    words: WordBatch | None = None
    word_labels: dict[str, Tensor] | None = None
    texts: tuple[str, ...] = ()

    def to(self, device: torch.device) -> "Batch":
        """Lightning calls this, and would otherwise search every field for tensors."""
        if self.rows.device == device:
            return self
        # Lightning asks this only of a bare tensor. A blocking copy waits for the last step's end.
        return self._map(lambda tensor: tensor.to(device, non_blocking=device.type == "cuda"))

    def pin_memory(self) -> "Batch":
        """A copy that can go to a GPU while the host works on."""
        return self._map(Tensor.pin_memory)

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return self._replace(
            tokens=TokenBatch(*map(change, self.tokens)),
            rows=change(self.rows),
            labels={task: change(each) for task, each in self.labels.items()},
            positions=None if self.positions is None else change(self.positions),
            words=self.words and WordBatch(*map(change, self.words)),
            word_labels=self.word_labels and {t: change(x) for t, x in self.word_labels.items()},
        )


class TextBatch:
    """A batch for the light model, which reads the comments themselves.

    It is no tuple or dataclass, because Lightning would search each comment of those for tensors.

    Attributes:
        rows: As in `Batch`. So are `labels`, `weight` and `texts`.
        balance: Whether training gives a rare label's rows as much weight as all other rows.
        validation: In training, the comments on which a fit may try its choices.
    """

    weight = 1.0
    validation: Sequence[Comment] = ()

    def __init__(
        self, comments: Sequence[Comment], rows: Tensor, labels: dict[str, Tensor], balance: bool
    ) -> None:
        self.comments, self.rows, self.labels, self.balance = comments, rows, labels, balance
        self.texts = tuple(comment.text for comment in comments)


class WordTokenizer(BaseTokenizer):
    """The tokenizer of a model that runs on torch."""

    def __init__(
        self,
        pretrained: PreTrainedTokenizerBase,
        max_tokens: int,
        cleaning: Cleaning,
        space_first: bool = True,
    ) -> None:
        super().__init__(_special_tokens(pretrained), max_tokens, cleaning, space_first)
        self.pretrained = pretrained

    def batch(self, rows: Sequence[Tokens]) -> TokenBatch:
        """`pad`, as tensors."""
        return TokenBatch(*map(torch.from_numpy, self.pad(rows)))

    def encode(self, texts: list[str]) -> list[list[int]]:
        encoded = self.pretrained(texts, add_special_tokens=False, verbose=False)
        ids: list[list[int]] = encoded["input_ids"]
        return ids

    def spell(self, rows: Iterable[Sequence[int]]) -> list[str]:
        return self.pretrained.batch_decode([list(row) for row in rows], skip_special_tokens=True)


def _special_tokens(pretrained: PreTrainedTokenizerBase) -> SpecialTokens:
    if pretrained.pad_token_id is None:
        raise OffspanError(
            f"The tokenizer of {pretrained.name_or_path} has no padding token. "
            "Use an encoder such as BERT or XLM-R."
        )
    bare, whole = pretrained.encode("a", add_special_tokens=False), pretrained.encode("a")
    start = next(i for i in range(len(whole)) if whole[i : i + len(bare)] == bare)
    masks = (pretrained.mask_token_id, pretrained.unk_token_id, pretrained.pad_token_id)
    return SpecialTokens(
        prefix=tuple(whole[:start]),
        suffix=tuple(whole[start + len(bare) :]),
        pad_id=pretrained.pad_token_id,
        mask_id=next(token for token in masks if token is not None),
        reserved=sorted(set(pretrained.all_special_ids) - {pretrained.unk_token_id}),
    )
