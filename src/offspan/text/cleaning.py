"""The ComMA paper's cleaning, done word by word so that offsets stay those of the text as given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import regex

from offspan.errors import require
from offspan.text.words import Word, split_words

_URL = regex.compile(r"<?\b(?:https?://|www\.)\S+", regex.IGNORECASE)
# `[^\w\s]` would take Indic vowel signs with it.
_PUNCTUATION = regex.compile(r"\p{P}+")
_GRAPHEME = regex.compile(r"\X")
_PICTURE = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}]")
_VARIATION_SELECTOR = "\ufe0f"


@dataclass(frozen=True)
class Cleaning:
    """What is done to each word before it is tokenized.

    Args:
        urls: Remove URLs.
        punctuation: Replace punctuation with a space.
        bangla_emoji: Replace emoji with their Bangla names.
    """

    urls: bool = False
    punctuation: bool = False
    bangla_emoji: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(isinstance(value, bool), f"cleaning.{name} must be true or false.")

    def __call__(self, word: str) -> str:
        """The word as the model reads it. That may be several words, or none."""
        if self.urls:
            word = _URL.sub("", word)
        if self.bangla_emoji:
            word = _GRAPHEME.sub(lambda match: _name_in_bangla(match.group()), word)
        if self.punctuation:
            word = _PUNCTUATION.sub(" ", word)
        return " ".join(word.split())

    def join(self, words: Iterable[Word]) -> str:
        """The cleaned words, with a space between each two."""
        return " ".join(filter(None, (self(word.text) for word in words)))

    def texts(self, texts: Sequence[str]) -> Sequence[str]:
        """Texts that have the cleaned words of these. Offsets are lost."""
        if not any(vars(self).values()):
            return texts
        return [self.join(split_words(text)) if self.may_change(text) else text for text in texts]

    def may_change(self, text: str) -> bool:
        """A quick test, which is false only if every word of the text stays as it is."""
        if self.punctuation or self.bangla_emoji:
            return True
        return self.urls and ("://" in text or "www." in text.lower())


def _name_in_bangla(grapheme: str) -> str:
    names = _bangla_emoji_names()
    # A skin tone or a joined sequence that has no name takes that of its first emoji.
    name = names.get(grapheme.replace(_VARIATION_SELECTOR, "")) or names.get(grapheme[0])
    return f" {name} " if name else grapheme


@cache
def _bangla_emoji_names() -> dict[str, str]:
    # bnemo's own `translate` replaces only one kind of emoji in a text, so read its table.
    from bnemo import EMOTICONS

    return {
        emoji.replace(" ", "").replace(_VARIATION_SELECTOR, ""): name
        for emoji, name in EMOTICONS.items()
        if _PICTURE.match(emoji)
    }
