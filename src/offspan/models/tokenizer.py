"""A Hugging Face tokenizer, made to read word by word and to give tensors."""

from collections.abc import Iterable, Sequence

import torch
from transformers import PreTrainedTokenizerBase

from offspan.backends.tokenizer import BaseTokenizer, SpecialTokens
from offspan.errors import OffspanError
from offspan.models.batches import TokenBatch
from offspan.text.cleaning import Cleaning
from offspan.text.passages import Passage, Tokens

__all__ = ["Passage", "Tokens", "WordTokenizer"]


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
