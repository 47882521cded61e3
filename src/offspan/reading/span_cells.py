"""The ways in which a cell lists spans: offsets, pairs, triples, objects and phrases."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import regex

from offspan.errors import OffspanError, excerpt, require
from offspan.reading.labels import label_key
from offspan.schema import Span
from offspan.tables import fold_name
from offspan.text.offsets import from_utf16, merge_spans, spans_from_offsets

_FORMS = (
    'Write offsets like [4, 5, 6], pairs like [[4, 7]], [{"start": 4, "end": 7}], phrases of the '
    'text like ["get lost"], or [].'
)
_TYPE_KEYS = ("labels", "label", "type", "tag")
_PHRASE_SEPARATORS = re.compile(r"[|;,\n]")
# These scripts put no space between words, so a phrase may start or end at any of their letters.
_LETTER_OF_A_WORD = regex.compile(
    r"(?V1)[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]{2}"
)


class MissingPhraseError(OffspanError):
    """A span is given as a phrase, which its text does not have."""


class SpanTypes:
    """Decides which spans count by their type, and counts the types that it meets.

    Args:
        wanted: The types that count. `None` counts every type that is not `unwanted`.
    """

    def __init__(self, wanted: Iterable[str] | None = None, unwanted: Iterable[str] = ()) -> None:
        self.seen: Counter[str] = Counter()
        self._wanted = None if wanted is None else set(map(label_key, wanted))
        self._unwanted = set(map(label_key, unwanted))

    def admit(self, types: Sequence[str]) -> bool:
        """Whether a span with these types counts. One without a type always does."""
        self.seen.update(types)
        return not types or any(map(self.counts, types))

    def counts(self, name: str) -> bool:
        key = label_key(name)
        return key not in self._unwanted if self._wanted is None else key in self._wanted


def parse_spans(
    cell: str,
    text: str,
    task: str | None = None,
    types: SpanTypes | None = None,
    utf16: bool = False,
) -> tuple[Span, ...]:
    """The spans that a cell lists, in code points. They may end past the text.

    Args:
        task: Leave out the spans that name another task than this.
        types: Leave out the spans whose type does not count.
        utf16: Pairs of offsets count UTF-16 units, in which an emoji takes two.
    """
    listed = parse_list(cell)
    items: list[Any] = _bare_phrases(cell, text) if listed is None else listed
    if all(type(item) is int and item >= 0 for item in items):
        return spans_from_offsets(items)
    wanted = (
        item
        for item in items
        if (task is None or _task_of(item) in (None, fold_name(task)))
        and (types is None or types.admit(_types_of(item)))
    )
    return merge_spans(span for item in wanted for span in _spans(item, text, utf16))


def parse_list(cell: str) -> list[Any] | None:
    """The items of a cell that holds a list, as JSON or as pandas writes it."""
    if cell.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                items = parse(cell.strip())
                return items if isinstance(items, list) else None
    return None


def names_task(cell: str, task: str) -> bool:
    """Whether a span of the cell says that it belongs to this task, as offspan's output does."""
    return "task" in cell and fold_name(task) in map(_task_of, parse_list(cell) or ())


def lists_spans(cell: str) -> bool:
    """Whether a cell is a list of offsets in some form, rather than a comment or labels."""
    items = parse_list(cell)
    return items is not None and all(
        not item.keys().isdisjoint({"start", "start_offset", "value"})
        if isinstance(item, dict)
        else isinstance(item, int | list | tuple)
        for item in items
    )


def lists_phrases(cell: str, text: str) -> bool:
    """Whether a cell is a list of phrases of the text."""
    items = parse_list(cell) or [None]
    return all(isinstance(item, str) and _find_phrase(item, text) for item in items)


def _task_of(item: Any) -> str | None:
    return fold_name(str(item["task"])) if isinstance(item, dict) and "task" in item else None


def _types_of(item: Any) -> list[str]:
    match item:
        case [_, _, str(name)]:
            return [name]
        case {"value": dict(value)}:
            return _types_of(value)
        case dict():
            given: Any = next((item[key] for key in _TYPE_KEYS if item.get(key) is not None), [])
            return list(map(str, given if isinstance(given, list) else [given]))
    return []


def _spans(item: Any, text: str, utf16: bool = False) -> Iterator[Span]:
    match item:
        case int(offset) if not isinstance(offset, bool):
            yield _checked(offset, offset + 1)
        case [int(start), int(end)] | [int(start), int(end), str()]:
            yield _located(_checked(start, end), utf16, None, text)
        case {"start_offset": int(start), "end_offset": int(end)}:
            yield _located(_checked(start, end), utf16, None, text)
        case {"value": dict(value)}:
            yield from _spans(value, text)
        case {"start": int(start), "end": int(end)}:
            yield _located(_checked(start, end), False, item.get("text"), text)
        case {"text": str(phrase)} if item.keys().isdisjoint({"start", "start_offset"}):
            yield from _spans(phrase, text)
        case str(phrase):
            if not (found := _find_phrase(phrase, text)) and phrase.strip():
                raise MissingPhraseError(
                    f"{excerpt(phrase)} is not a span, and not a phrase of the text. Copy the "
                    "phrase from the text, or give its offsets."
                )
            yield from found
        case _:
            raise OffspanError(f"{excerpt(str(item))} is not a span. {_FORMS}")


def _checked(start: int, end: int) -> Span:
    require(0 <= start <= end, f"a span runs from {start} to {end}. It needs 0 <= start <= end.")
    return Span(start, end)


def _located(span: Span, utf16: bool, quoted: object, text: str) -> Span:
    """A span in code points. Where its text is quoted, that decides what the offsets count."""
    if not (utf16 or isinstance(quoted, str)):
        return span
    converted = Span(from_utf16(text, span.start), from_utf16(text, span.end))
    readings = (converted, span) if utf16 else (span, converted)
    if not isinstance(quoted, str):
        return readings[0]
    for reading in readings:
        if _words(text[reading.start : reading.end]) == _words(quoted):
            return reading
    found = text[readings[0].start : readings[0].end]
    raise OffspanError(
        f"a span quotes {excerpt(quoted)}, but the text has {excerpt(found)} from {span.start} to "
        f"{span.end}. Export the spans again with the text that they were marked in."
    )


def _words(text: str) -> list[str]:
    return text.replace("\\n", "\n").split()  # Label Studio writes a line break as \n.


def _bare_phrases(cell: str, text: str) -> list[str]:
    """The phrases of a cell that is not a list, as someone would type them in a spreadsheet."""
    whole = _find_phrase(cell, text)
    phrases = [cell] if whole else list(filter(str.strip, _PHRASE_SEPARATORS.split(cell)))
    is_phrases = not cell.lstrip().startswith("[") and not re.fullmatch(r"[\d\s,;|:-]+", cell)
    require(is_phrases or not cell.strip(), f"{excerpt(cell)} is not a list of spans. {_FORMS}")
    return phrases


def _find_phrase(phrase: str, text: str) -> list[Span]:
    """Each place where a phrase stands as whole words, or else each place inside longer words."""
    if not (words := phrase.split()):
        return []
    pattern = r"\s+".join(map(re.escape, words))
    places = [Span(*match.span()) for match in re.finditer(pattern, text, re.IGNORECASE)]
    whole = [
        span
        for span in places
        if not any(
            edge and _LETTER_OF_A_WORD.match(text, edge - 1) for edge in (span.start, span.end)
        )
    ]
    # One letter inside a word is a tag or a label that was taken for a phrase.
    return whole or (places if len(phrase.strip()) > 1 else [])
