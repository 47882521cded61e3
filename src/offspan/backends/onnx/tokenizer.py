"""An exported model's tokenizer, on the `tokenizers` library alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from offspan.backends.tokenizer import BaseTokenizer, SpecialTokens
from offspan.errors import first_line, require, require_number
from offspan.text.cleaning import Cleaning

TOKENIZER_FILE = "tokenizer.json"
# transformers may remove the spaces from these when it decodes, and old n-grams learnt such text.
_JOINED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class JsonTokenizer(BaseTokenizer):
    """Gives the same tokens and decoded text as the transformers tokenizer that it comes from.

    Args:
        settings: What `write` returns.
    """

    def __init__(self, vocabulary: Tokenizer, settings: Mapping[str, Any]) -> None:
        stored = settings["special_tokens"]
        special = SpecialTokens(
            **stored | {end: tuple(stored[end]) for end in ("prefix", "suffix")}
        )
        for token in (*special.prefix, *special.suffix, special.pad_id, special.mask_id):
            require_number("A special token", token, 0, vocabulary.get_vocab_size() - 1, whole=True)
        require_number("max_tokens", settings["max_tokens"], least=1, whole=True)
        for name in ("space_first", "joins_punctuation"):
            require(isinstance(settings[name], bool), f"{name} must be true or false.")
        cleaning = Cleaning(**settings["cleaning"])
        super().__init__(special, settings["max_tokens"], cleaning, settings["space_first"])
        self.joins_punctuation: bool = settings["joins_punctuation"]
        self.vocabulary = vocabulary
        vocabulary.no_padding()
        vocabulary.no_truncation()

    def encode(self, texts: list[str]) -> list[list[int]]:
        # The batch methods start threads, which ignore OMP_NUM_THREADS and are lost in a fork.
        return [self.vocabulary.encode(text, add_special_tokens=False).ids for text in texts]

    def spell(self, rows: Iterable[Sequence[int]]) -> list[str]:
        texts = [self.vocabulary.decode(row, skip_special_tokens=True) for row in rows]
        for spaced in _JOINED if self.joins_punctuation else ():
            texts = [text.replace(spaced, spaced.strip()) for text in texts]
        return texts

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the vocabulary, and return the other settings."""
        (folder / TOKENIZER_FILE).write_text(self.vocabulary.to_str(), encoding="utf-8")
        return tokenizer_settings(self, self.joins_punctuation)


def tokenizer_settings(tokenizer: BaseTokenizer, joins_punctuation: bool) -> dict[str, Any]:
    """All that a `JsonTokenizer` needs beside its vocabulary, to read text as this one does."""
    return {
        "max_tokens": tokenizer.max_tokens,
        "cleaning": asdict(tokenizer.cleaning),
        "special_tokens": asdict(tokenizer.special),
        "space_first": tokenizer.space_first,
        "joins_punctuation": joins_punctuation,
    }


def read_vocabulary(folder: Path) -> Tokenizer:
    """The tokenizer file of a model folder."""
    content = (folder / TOKENIZER_FILE).read_bytes()
    try:
        return Tokenizer.from_buffer(content)
    except ValueError as error:
        raise ValueError(f"{TOKENIZER_FILE}: {first_line(error)}") from error
