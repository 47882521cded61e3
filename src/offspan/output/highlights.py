"""Showing a comment with its spans, without letting its text act on the display."""

from collections.abc import Iterable
from itertools import groupby

import regex

from offspan.schema import Span
from offspan.text.offsets import clip_spans, offsets_of
from offspan.text.words import GRAPHEME

# Controls, line separators, lone surrogates, and bidi embeddings, overrides and isolates.
# Joiners are not among them: Indic scripts and emoji need those.
_UNSAFE = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\p{Cs}\u202a-\u202e\u2066-\u2069]")


def visible(text: str, keep: str = "") -> str:
    r"""Spell out, like `\x1b`, the characters that act on a display, except those in `keep`."""
    return _UNSAFE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def split_at_spans(text: str, *layers: Iterable[Span]) -> list[tuple[str, tuple[bool, ...]]]:
    """Cut a text into pieces, each with whether each layer of spans covers it.

    A span that touches a grapheme covers all of it, so that no vowel sign or emoji is torn apart.
    """
    covered = [offsets_of(clip_spans(spans, text)) for spans in layers]

    def coverage(grapheme: regex.Match[str]) -> tuple[bool, ...]:
        return tuple(not offsets.isdisjoint(range(*grapheme.span())) for offsets in covered)

    return [
        ("".join(grapheme[0] for grapheme in graphemes), inside)
        for inside, graphemes in groupby(GRAPHEME.finditer(text), key=coverage)
    ]


def bracketed(text: str, spans: Iterable[Span]) -> str:
    """The text with its spans in ⟦brackets⟧, for places that have no colour."""
    pieces = split_at_spans(text, spans)
    return visible("".join(f"⟦{piece}⟧" if inside else piece for piece, (inside,) in pieces))
