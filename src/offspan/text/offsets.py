"""Moving between spans, character offsets and words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from offspan.schema import Span
from offspan.text.words import Word


def merge_spans(spans: Iterable[Span]) -> tuple[Span, ...]:
    """The same characters as sorted spans that neither touch nor overlap."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif span.start < span.end:
            merged.append(span)
    return tuple(merged)


def spans_from_offsets(offsets: Iterable[int]) -> tuple[Span, ...]:
    """Join character offsets, in any order, into spans."""
    covered = set(offsets)
    starts = sorted(offset for offset in covered if offset - 1 not in covered)
    ends = sorted(offset + 1 for offset in covered if offset + 1 not in covered)
    return tuple(map(Span, starts, ends))


def offsets_of(spans: Iterable[Span]) -> set[int]:
    """Every character offset that the spans cover."""
    return {offset for span in spans for offset in range(span.start, span.end)}


def clip_spans(spans: Iterable[Span], text: str) -> tuple[Span, ...]:
    """The parts of the spans that lie inside the text."""
    return merge_spans(Span(max(span.start, 0), min(span.end, len(text))) for span in spans)


def words_inside(words: Sequence[Word], spans: Iterable[Span]) -> list[bool]:
    """For each word, whether the spans cover at least half of it."""
    covered = offsets_of(spans)
    return [
        2 * len(covered.intersection(range(word.start, word.end))) >= word.end - word.start
        for word in words
    ]


def words_to_learn(words: Sequence[Word], spans: Iterable[Span]) -> list[bool]:
    """`words_inside`, and the word under any span that is too short to have one.

    In text without spaces, a "word" may be a whole sentence.
    """
    merged = merge_spans(spans)
    marks = words_inside(words, merged)
    for span in merged:
        first = bisect_right(words, span.start, key=lambda word: word.end)
        touched = range(first, bisect_left(words, span.end, key=lambda word: word.start))
        if touched and not any(marks[index] for index in touched):
            shared = [
                min(words[i].end, span.end) - max(words[i].start, span.start) for i in touched
            ]
            marks[first + shared.index(max(shared))] = True
    return marks


def from_utf16(text: str, offset: int) -> int:
    """An offset in UTF-16 units as one in code points. Past the end, it stays as far past it."""
    units = text.encode("utf-16-le")
    inside = len(units[: 2 * offset].decode("utf-16-le", errors="ignore"))
    return inside + max(0, offset - len(units) // 2)
