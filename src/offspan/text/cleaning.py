"""How a model reads a text. It goes word by word, so offsets stay those of the text as given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import regex

from offspan.errors import require
from offspan.text.fine_words import fine_words, joined_letters, with_spaces_after_words
from offspan.text.folding import fold, with_unaccented_copies
from offspan.text.screening import suspects
from offspan.text.words import Word, split_words, word_texts

_URL = regex.compile(r"<?\b(?:https?://|www\.)\S+", regex.IGNORECASE)
# `[^\w\s]` would take Indic vowel signs with it.
_PUNCTUATION = regex.compile(r"\p{P}+")
_GRAPHEME = regex.compile(r"\X")
_PICTURE = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}]")
_VARIATION_SELECTOR = "\ufe0f"


@dataclass(frozen=True)
class Cleaning:
    """How a text is split into words, and what is done to each before the model reads it.

    Args:
        urls: Remove URLs.
        punctuation: Replace punctuation with a space.
        bangla_emoji: Replace emoji with their Bangla names.
        fold: Undo disguises, and find words by more than the spaces between them.
    """

    urls: bool = False
    punctuation: bool = False
    bangla_emoji: bool = False
    fold: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(isinstance(value, bool), f"cleaning.{name} must be true or false.")

    def split(self, text: str) -> list[Word]:
        """The text's words, as they are written."""
        return fine_words(text) if self.fold else split_words(text)

    def __call__(self, word: str) -> str:
        """The word as the model reads it. That may be several words, or none."""
        return " ".join(self._cleaned(joined_letters(word) if self.fold else word).split())

    def words(self, words: Iterable[Word]) -> list[str]:
        """Each word as the n-grams read it."""
        written = [word.text for word in words]
        if not any(vars(self).values()):
            return written
        lines = "\n".join(map(joined_letters, written) if self.fold else written)
        return self._for_ngrams(lines, len(written))

    def texts(self, texts: Sequence[str], folded: Sequence[str] | None = None) -> Sequence[str]:
        """Each text as the n-grams read it. This is much faster than joining its `words`.

        Args:
            folded: What a cleaning that only folds has made of these texts, if that is known.
        """
        if not any(vars(self).values()):
            return texts
        read, whole = list(texts), set[int]()
        if self.urls or self.punctuation or self.bangla_emoji:
            whole = {row for row, text in enumerate(texts) if self._may_remove_parts(text)}
        if self.fold and folded is not None:
            read = list(folded)
        elif self.fold and len(whole) < len(texts):
            tokens, rows, whole_rows = suspects(texts)
            whole |= whole_rows
            cleaned = dict(zip(tokens, self._word_by_word(tokens), strict=True))
            for row in rows - whole:
                own = texts[row].split()
                read[row] = " ".join(map(cleaned.get, own, own))
        for row, text in zip(whole, self._word_by_word(texts[row] for row in whole), strict=True):
            read[row] = text
        return read

    def kept(self, text: str) -> list[Word]:
        """The text's words, without those of which nothing remains."""
        words = self.split(text)
        if self._may_remove_parts(text):
            return [word for word in words if self(word.text)]
        if self.fold and not text.isascii():
            return [word for word in words if word.text[0].isalnum() or self(word.text)]
        return words

    def _word_by_word(self, texts: Iterable[str]) -> list[str]:
        lines = [text.replace("\n", "\r") for text in texts]
        if self.fold:
            return self._for_ngrams(with_spaces_after_words("\n".join(lines)), len(lines))
        return self._for_ngrams("\n".join(" ".join(word_texts(x)) for x in lines), len(lines))

    def _for_ngrams(self, lines: str, count: int) -> list[str]:
        """Each of `count` lines, cleaned. One pass over all of them is faster than one for each."""
        cleaned = self._cleaned(lines).split("\n")[:count]
        return list(map(with_unaccented_copies, cleaned)) if self.fold else cleaned

    def _cleaned(self, lines: str) -> str:
        if self.urls:
            lines = _URL.sub("", lines)
        if self.bangla_emoji:
            lines = _GRAPHEME.sub(lambda match: _name_in_bangla(match.group()), lines)
        if self.fold:
            lines = fold(lines)
        if self.punctuation:
            lines = _PUNCTUATION.sub(" ", lines)
        return lines

    def _may_remove_parts(self, text: str) -> bool:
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
