"""The ways in which a cell lists spans: offsets, pairs, doccano's triples, and objects."""

import ast
import json
from contextlib import suppress
from typing import Any

from offspan.errors import OffspanError, excerpt, require
from offspan.schema import Span
from offspan.tables import fold_name
from offspan.text.offsets import from_utf16, merge_spans

_FORMS = 'Write offsets like [4, 5, 6], pairs like [[4, 7]], [{"start": 4, "end": 7}], or [].'


def parse_spans(cell: str, text: str, task: str | None = None) -> tuple[Span, ...]:
    """The spans that a cell lists, in code points. They may end past the text.

    Args:
        task: Leave out the spans that name another task than this.
    """
    items = _parse_list(cell) if cell.strip() else []
    if items is None:
        raise OffspanError(f"{excerpt(cell)} is not a list of spans. {_FORMS}")
    wanted = (i for i in items if task is None or _task_of(i) in (None, fold_name(task)))
    return merge_spans(_span(item, text) for item in wanted)


def names_task(cell: str, task: str) -> bool:
    """Whether a span of the cell says that it belongs to this task, as offspan's output does."""
    return "task" in cell and fold_name(task) in map(_task_of, _parse_list(cell) or ())


def lists_spans(cell: str) -> bool:
    """Whether a cell is a list of spans, rather than a comment or a list of labels."""
    items = _parse_list(cell)
    return items is not None and all(
        not item.keys().isdisjoint({"start", "start_offset", "value"})
        if isinstance(item, dict)
        else isinstance(item, int | list | tuple)
        for item in items
    )


def _task_of(item: Any) -> str | None:
    return fold_name(str(item["task"])) if isinstance(item, dict) and "task" in item else None


def _parse_list(cell: str) -> list[Any] | None:
    if cell.lstrip().startswith("["):
        # pandas writes Python's own notation, with round brackets and single quotes.
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                items = parse(cell.strip())
                return items if isinstance(items, list) else None
    return None


def _span(item: Any, text: str) -> Span:
    match item:
        case int(offset) if not isinstance(offset, bool):
            return _checked(offset, offset + 1)
        case [int(start), int(end)] | [int(start), int(end), str()]:
            return _checked(start, end)
        case {"start_offset": int(start), "end_offset": int(end)}:
            return _checked(start, end)
        case {"value": dict(value)}:
            return _span(value, text)
        case {"start": int(start), "end": int(end)}:
            # Label Studio counts as JavaScript does, and names each span's `labels`.
            return _located(_checked(start, end), "labels" in item, item.get("text"), text)
    raise OffspanError(f"{excerpt(str(item))} is not a span. {_FORMS}")


def _checked(start: int, end: int) -> Span:
    require(0 <= start <= end, f"a span runs from {start} to {end}. It needs 0 <= start <= end.")
    return Span(start, end)


def _located(span: Span, utf16: bool, quoted: object, text: str) -> Span:
    """A span in code points. Where its text is quoted, that decides what the offsets count."""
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
    return text.replace("\\n", "\n").split()  # Label Studio spells out a line break
