"""Surrounding a comment with harmless words, as people do to slip abuse past a filter."""

from collections.abc import Sequence
from random import Random


def pad(
    text: str, friendly_words: Sequence[str], rng: Random, count: int = 20, before: bool = False
) -> str:
    """The text with `count` words drawn from `friendly_words` after it, or before it."""
    padding = " ".join(rng.choices(friendly_words, k=count))
    return f"{padding} {text}" if before else f"{text} {padding}"
