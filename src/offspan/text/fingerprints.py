"""Recognising the same comment in two places, and picking comments by their text alone."""

import hashlib
from collections.abc import Iterable
from itertools import accumulate
from unicodedata import normalize

from offspan.schema import Span
from offspan.text.offsets import clip_spans, offsets_of, spans_from_offsets


def fingerprint(text: str) -> str:
    """The text without its differences of case, spacing and Unicode composition."""
    return " ".join(normalize("NFC", text).casefold().split())


def text_hash(text: str) -> bytes:
    """16 bytes that stand for the fingerprint, where the text itself must not be kept."""
    return hashlib.blake2s(
        fingerprint(text).encode(errors="surrogatepass"), digest_size=16
    ).digest()


def stable_random(text: str, purpose: str) -> float:
    """A number in [0, 1) that depends only on the fingerprint and on what it is drawn for."""
    digest = hashlib.sha256(f"{purpose}\n{fingerprint(text)}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def portable_spans(spans: Iterable[Span], text: str) -> tuple[Span, ...]:
    """The spans in offsets that hold for every text with this one's fingerprint."""
    edges = _portable_offsets(text)
    return tuple(Span(edges[span.start], edges[span.end]) for span in clip_spans(spans, text))


def placed_spans(portable: Iterable[Span], text: str) -> tuple[Span, ...]:
    """The reverse of `portable_spans`, for any text with the same fingerprint."""
    edges, marked = _portable_offsets(text), offsets_of(portable)
    # Extra spaces have no width there, so they are marked between two marked characters.
    return spans_from_offsets(
        offset
        for offset in range(len(text))
        if not marked.isdisjoint(range(edges[offset], edges[offset + 1]))
        or {edges[offset] - 1, edges[offset]} <= marked
    )


def _portable_offsets(text: str) -> list[int]:
    """Where each character starts, and the last ends, once all are casefolded and decomposed."""
    widths = (
        int(not before.isspace()) if each.isspace() else len(normalize("NFD", each.casefold()))
        for before, each in zip(f" {text}", text, strict=False)
    )
    return list(accumulate(widths, initial=0))
