"""Tokenizing word by word, so that every token belongs to a word of the text as given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import torch
from transformers import PreTrainedTokenizerBase

from offspan.errors import OffspanError, require
from offspan.models.batches import TokenBatch
from offspan.text.cleaning import Cleaning
from offspan.text.words import Word, halves, split_words

Tokens = tuple[int, ...]

_TEXTS_AT_ONCE = 512
_CACHED_CHARACTERS = 1_500_000


@dataclass(frozen=True)
class Passage:
    """The words that the model reads, each with its tokens. A word with no tokens is left out."""

    words: tuple[Word, ...]
    tokens: tuple[Tokens, ...]

    def __len__(self) -> int:
        return len(self.words)

    @property
    def ids(self) -> Tokens:
        """All tokens in order, without start and end tokens."""
        return tuple(chain.from_iterable(self.tokens))


class WordTokenizer:
    """Wraps a Hugging Face tokenizer. It asks for no offsets, which many get wrong or lack.

    Args:
        max_tokens: The longest row that the model reads, start and end tokens included.
        space_first: Put a space before a text's first word too, as offspan's own training does.
    """

    def __init__(
        self,
        pretrained: PreTrainedTokenizerBase,
        max_tokens: int,
        cleaning: Cleaning,
        space_first: bool = True,
    ) -> None:
        if pretrained.pad_token_id is None:
            raise OffspanError(
                f"The tokenizer of {pretrained.name_or_path} has no padding token. "
                "Use an encoder such as BERT or XLM-R."
            )
        self.pretrained = pretrained
        self.max_tokens = max_tokens
        self.cleaning = cleaning
        self.space_first = space_first
        self.pad_id: int = pretrained.pad_token_id
        stand_ins = (pretrained.mask_token_id, pretrained.unk_token_id, self.pad_id)
        self.mask_id: int = next(token for token in stand_ins if token is not None)
        self.prefix, self.suffix = _start_and_end_tokens(pretrained)
        self.room = max_tokens - len(self.prefix) - len(self.suffix)
        require(self.room > 0, f"max_tokens {max_tokens} leaves no room for words. Raise it.")
        self._special = set(pretrained.all_special_ids) - {pretrained.unk_token_id}
        self._cache: dict[str, Tokens] = {}
        self._cached_characters = 0

    def passages(self, texts: Iterable[str]) -> Iterator[Passage]:
        """Each text's words and tokens, however long it is."""
        remaining = iter(texts)
        while chunk := [split_words(text) for text in islice(remaining, _TEXTS_AT_ONCE)]:
            tokens = self._look_up({word.text for words in chunk for word in words})
            for words in chunk:
                pieces = [piece for word in words for piece in self._fit(word, tokens[word.text])]
                if pieces and not self.space_first and not pieces[0][0].start:
                    (bare,) = self._tokenize([pieces[0][0].text], before="")
                    pieces[:1] = self._fit(pieces[0][0], bare)
                yield Passage(tuple(word for word, _ in pieces), tuple(ids for _, ids in pieces))

    def windows(self, passage: Passage) -> list[Passage]:
        """Runs of whole words that each fit the model, and overlap by up to a quarter."""
        sizes = [len(tokens) for tokens in passage.tokens]
        windows, start, end, size = [], 0, 0, 0
        while True:
            while end < len(sizes) and size + sizes[end] <= self.room:
                size += sizes[end]
                end += 1
            windows.append(Passage(passage.words[start:end], passage.tokens[start:end]))
            if end == len(sizes):
                return windows
            while size > min(self.room // 4, self.room - sizes[end]):
                size -= sizes[start]
                start += 1

    def hide(self, passage: Passage, hidden: Iterable[bool]) -> Tokens:
        """The passage's tokens, with one mask token in place of each hidden word."""
        pairs = zip(passage.tokens, hidden, strict=True)
        return tuple(chain.from_iterable((self.mask_id,) if gone else t for t, gone in pairs))

    def batch(self, rows: Sequence[Tokens]) -> TokenBatch:
        """Cut each row to fit, add the start and end tokens, and pad to the longest."""
        whole = [self.prefix + row[: self.room] + self.suffix for row in rows]
        width = max(1, *map(len, whole))
        ids = torch.tensor([row + (self.pad_id,) * (width - len(row)) for row in whole])
        lengths = torch.tensor([max(1, len(row)) for row in whole])
        return TokenBatch(ids, (torch.arange(width) < lengths[:, None]).long())

    def spell(self, rows: Iterable[Sequence[int]]) -> list[str]:
        """The text that each row of tokens stands for, without masked or unknown words."""
        return self.pretrained.batch_decode([list(row) for row in rows], skip_special_tokens=True)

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
        # Byte-level tokenizers mark the start of a word by the space before it.
        for word, ids in zip(words, self._encode([before + word for word in words]), strict=True):
            if not self._special.isdisjoint(ids):
                # A literal `<mask>` or `</s>` is the user's text, so spell it out.
                ids = list(chain.from_iterable(self._encode(list(word))))
            yield tuple(ids) if word else ()

    def _encode(self, texts: list[str]) -> list[list[int]]:
        if not texts:
            return []
        ids: list[list[int]] = self.pretrained(texts, add_special_tokens=False, verbose=False)[
            "input_ids"
        ]
        return ids


def _start_and_end_tokens(pretrained: PreTrainedTokenizerBase) -> tuple[Tokens, Tokens]:
    bare = pretrained.encode("a", add_special_tokens=False)
    whole = pretrained.encode("a")
    start = next(i for i in range(len(whole)) if whole[i : i + len(bare)] == bare)
    return tuple(whole[:start]), tuple(whole[start + len(bare) :])
