"""The values in a JSON Lines file or a JSON document."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from offspan.tables.contents import NOT_UTF_8, is_damaged, mended
from offspan.tables.table import RowError

EXAMPLE = 'Put one object like {"text": "a comment"} on each line.'

_DECODER = json.JSONDecoder(parse_float=Decimal)  # keeps every digit of an id such as 1040.270
_FAILURES = (ValueError, ArithmeticError, RecursionError)
_SPACE = re.compile(r"\s*")
_OBJECT = re.compile(r'\s*\{\s*["}]')
_DOCUMENT = re.compile(r'\s*(\[\s*)?\{\s*("|$)|\s*\[\s*("|\]?\s*$)')


class Value(NamedTuple):
    """A value and its line, or 0 in a document. With a problem, `content` may be the bare line."""

    line: int
    content: Any
    problem: str | None = None


def starts_an_object(text: str) -> bool:
    """Whether a text starts as a JSON object does."""
    return bool(_OBJECT.match(text))


def starts_json_lines(line: str) -> bool:
    """Whether a file's first line holds an object that does not go on in the next line."""
    return starts_an_object(line) and not line.rstrip().endswith(("{", "[", ","))


def may_start_a_document(line: str) -> bool:
    """Whether a file's first line may start a JSON object, or a list of objects or strings."""
    return bool(line.strip() and _DOCUMENT.match(line))


def parse_lines(lines: Iterable[str]) -> Iterator[Value]:
    """The value on each line that is not blank."""
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        problem = None
        if is_damaged(line):
            line, problem = mended(line), NOT_UTF_8
        try:
            yield Value(number, _DECODER.decode(line), problem)
        except _FAILURES as error:
            yield Value(number, line.rstrip("\r\n"), problem or f"{_cause(error)}. {EXAMPLE}")


def parse_document(text: str, source: str) -> list[Value]:
    """The values of a document. It may have several, as when pages of an API are appended."""
    if is_damaged(text):
        line = next(n for n, line in enumerate(text.split("\n"), 1) if is_damaged(line))
        raise RowError(source, line, NOT_UTF_8)
    values, end = [], 0
    try:
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            content, end = _DECODER.raw_decode(text, start)
            values.append(Value(0, content))
    except _FAILURES as error:
        line = getattr(error, "lineno", 1)
        raise RowError(source, line, f"{_cause(error)}. Export the file again.") from error
    return values


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON at character {error.colno if error.lineno > 1 else error.pos + 1}"
    return "a number is too long, or the nesting too deep"
