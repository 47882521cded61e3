"""Disguising words as people do to slip them past a filter, for training and for measuring."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random

import regex

from offspan.schema import Comment
from offspan.text.words import GRAPHEME

_LONGER_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]{3,}")
_VOWELS = "aeiou"
_DIGITS = dict(zip("abegilost", ["4@", "8", "3", "9", "1!", "1", "0", "5$", "7"], strict=True))
_LOOK_ALIKES = dict(
    zip("aceijkopsxy", ["аα", "с", "е", "іι", "ј", "к", "оο", "рρ", "ѕ", "х", "у"], strict=True)
)
_STYLES = "ａⓐ𝐚𝓪𝕒𝗮"  # Each begins an alphabet that has no gaps.
_INVISIBLE = "\u200b\u200c\u200d\u2060\xad"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u0336"

Disguise = Callable[[str, Random], str]


def disguised(text: str, disguise: Disguise, rng: Random) -> str:
    """The text with about half of its words of four or more letters disguised."""
    return _LONGER_WORD.sub(lambda m: disguise(m[0], rng) if rng.random() < 0.5 else m[0], text)


def _swapping(table: Mapping[str, str]) -> Disguise:
    def swap(word: str, rng: Random) -> str:
        return "".join(
            rng.choice(table.get(each, each)) if rng.random() < 0.7 else each for each in word
        )

    return swap


def _between_letters(characters: str) -> Disguise:
    return lambda word, rng: rng.choice(characters).join(GRAPHEME.findall(word))


def _styled(word: str, rng: Random) -> str:
    shift = ord(rng.choice(_STYLES)) - ord("a")
    return "".join(chr(ord(each) + shift) if "a" <= each <= "z" else each for each in word.lower())


def _accented(word: str, rng: Random) -> str:
    marked = (each + rng.choice(_ACCENTS) if each in _VOWELS else each for each in word)
    return unicodedata.normalize("NFC", "".join(marked))


def _stretched(word: str, rng: Random) -> str:
    letters = GRAPHEME.findall(word)
    letters[rng.randrange(len(letters))] *= rng.randint(3, 6)
    return "".join(letters)


DISGUISES: Mapping[str, Disguise] = {
    "digits": _swapping(_DIGITS),
    "look-alikes": _swapping(_LOOK_ALIKES),
    "styled": _styled,
    "invisible": _between_letters(_INVISIBLE),
    "accents": _accented,
    "stretched": _stretched,
    "spaced": _between_letters(" "),
    "punctuated": _between_letters(".-_*"),
}


def pad(
    text: str, friendly_words: Sequence[str], rng: Random, count: int = 20, before: bool = False
) -> str:
    """The text with `count` words drawn from `friendly_words` after it, or before it."""
    padding = " ".join(rng.choices(friendly_words, k=count))
    return f"{padding} {text}" if before else f"{text} {padding}"


def disguised_copies(comments: Iterable[Comment], share: float, seed: int) -> Iterator[Comment]:
    """A copy of this share of the labelled comments. It has their labels, but not their spans."""
    rng, kinds = Random(seed), list(DISGUISES.values())
    for comment in comments:
        if comment.labels and rng.random() < share:
            text = disguised(comment.text, rng.choice(kinds), rng)
            if text != comment.text:
                yield replace(comment, text=text, spans={})
