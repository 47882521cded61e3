"""Spans that are given as a tag for each token: a 0/1 mask, or BIO tags."""

import re
from collections.abc import Sequence

from offspan.corpora.labels import LabelRules, label_number
from offspan.corpora.span_cells import SpanTypes, parse_list
from offspan.errors import excerpt, require
from offspan.schema import Span
from offspan.text.offsets import merge_spans

Tag = float | str

BIO_TAG = re.compile(r"O|(?P<place>[BIESLU])(?:[-_](?P<type>\S+))?")
"""BIO, and its variants with more places: IOBES and BILOU."""

_STARTS_A_SPAN = ("B", "S", "U")
_SHORT_MASK = re.compile(r"\s*\[?(0(\.\d+)?|1(\.0)?)([, ]+(0(\.\d+)?|1(\.0)?))?\]?\s*")
_BETWEEN_SPACES = re.compile(r"\S+")


def token_spans(text: str, tokens: Sequence[str] | None = None) -> list[Span]:
    """Where each token lies in the text. Without a list, spaces separate the tokens."""
    if tokens is None:
        return [Span(*match.span()) for match in _BETWEEN_SPACES.finditer(text)]
    spans, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        require(
            start >= 0,
            f"the text has no token {excerpt(token)} after character {end}. Give the tokens as "
            "they stand in the text, or use their column as the text.",
        )
        end = start + len(token)
        spans.append(Span(start, end))
    return spans


def tag_lists(cell: str) -> list[list[Tag]]:
    """The tags in a cell, with one list for each annotator. Spaces may separate them too."""
    items = parse_list(cell)
    if items is None:
        items = cell.strip().strip("[]").replace(",", " ").split()
    is_nested = bool(items) and all(isinstance(item, list) for item in items)
    return [list(map(_tag, tags)) for tags in (items if is_nested else [items])]


def looks_like_tags(cell: str, tokens: int) -> bool:
    """Whether a cell holds tags for a text with this many tokens, rather than offsets."""
    tags = max(tag_lists(cell), key=len)
    fits, is_list = len(tags) == tokens, cell.lstrip().startswith("[")
    if not tags or not (is_list or (fits and tokens > 1)):
        return False
    if words := [tag for tag in tags if isinstance(tag, str)]:
        is_bio = all(map(BIO_TAG.fullmatch, words))
        return ("O" in words and (is_bio or fits)) or (is_bio and max(map(len, words)) > 1)
    if len(tags) <= 2:  # These could as well be a pair of offsets, or one offset.
        return fits and bool(_SHORT_MASK.fullmatch(cell))
    # Offsets do not repeat, and tags nearly always do.
    values = set(map(float, tags))
    repeats = len(values) < len(tags)
    return (fits or repeats) if max(values) <= 1 else (fits and repeats and 0 in values)


def tagged_spans(
    tags: Sequence[Tag], tokens: Sequence[Span], types: SpanTypes, rules: LabelRules
) -> tuple[Span, ...]:
    """The spans that the tags mark. A span of several tokens includes the spaces between them."""
    require(
        len(tags) in (0, len(tokens)),
        f"there are {len(tags):,} tags for {len(tokens):,} tokens. Give one tag for each word "
        "between spaces, or list the tokens in a column named tokens.",
    )
    runs: list[tuple[Span, str]] = []
    previous = None
    for tag, token in zip(tags, tokens, strict=False):
        kind, starts = _meaning(tag, rules)
        if kind is not None and kind == previous and not starts:
            runs[-1] = Span(runs[-1][0].start, token.end), kind
        elif kind is not None:
            runs.append((token, kind))
        previous = kind
    return merge_spans(span for span, kind in runs if types.admit([kind] if kind else []))


def _tag(item: object) -> Tag:
    if item in (0, 1):
        return float(item == 1)
    number = label_number(text := str(item).strip())
    return text if number is None else number


def _meaning(tag: Tag, rules: LabelRules) -> tuple[str | None, bool]:
    """The type of span that a tag marks, and whether it starts one. `None` marks nothing."""
    if isinstance(tag, float):
        require(
            tag.is_integer() or rules.cutoff is not None,
            f"the mask holds the fraction {tag:g}. Say from which value a token is marked, as in "
            f"{rules.flags}label_cutoff 0.5.",
        )
        is_marked = tag >= (1 if tag.is_integer() or rules.cutoff is None else rules.cutoff)
        return "" if is_marked else None, False
    if tag in ("O", "o", "", "_", "None", "nan"):
        return None, False
    if bio := BIO_TAG.fullmatch(tag):
        return bio["type"] or "", bio["place"] in _STARTS_A_SPAN
    return tag, False
