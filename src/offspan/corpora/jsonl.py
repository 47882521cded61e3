"""Reading JSON Lines: comments to label, and results to score."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

from offspan.corpora.tables import RowError, fold_name
from offspan.errors import OffspanError
from offspan.schema import Comment, Span
from offspan.text.offsets import merge_spans

MAX_LINE_CHARACTERS = 1_000_000

_SURROGATE = re.compile("[\ud800-\udfff]")
_EXAMPLE = 'Put one object like {"text": "a comment"} on each line.'


@dataclass(frozen=True)
class Record:
    """The object on one line. `number` counts objects from 0, and `line` lines from 1."""

    source: str
    line: int
    number: int
    fields: Mapping[str, Any]

    def comment(self) -> Comment:
        """The record's id and text."""
        text, identifier = self._get("text"), self._get("id")
        if not isinstance(text, str):
            raise self._error(f'"text" is missing or not a string. {_EXAMPLE}')
        if isinstance(identifier, bool | list | dict):
            raise self._error('"id" is not a string or a number. Make it one, or leave it out.')
        comment = Comment(str(self.number if identifier is None else identifier), text)
        if half := _SURROGATE.search(comment.id + comment.text):
            escape = ascii(half.group()).strip("'")
            raise self._error(f"{escape} is half of a character. Complete it or remove it.")
        return comment

    def labels(self) -> dict[str, str]:
        """A result's label for each task."""
        labels = self._get("labels") or {}
        if not isinstance(labels, dict) or not all(isinstance(v, str) for v in labels.values()):
            raise self._error('"labels" must look like {"offensive": "OFF"}.')
        return {fold_name(task): label for task, label in labels.items()}

    def spans(self) -> tuple[Span, ...]:
        """The characters that a result marks, for any task."""
        spans = self._get("spans")
        if not isinstance(spans, list):
            raise self._error('there is no list of "spans". `offspan explain --all` writes one.')
        return merge_spans(map(self._span, spans))

    def _span(self, span: object) -> Span:
        match span:
            case {"start": int(start), "end": int(end)} if 0 <= start <= end:
                return Span(start, end)
        raise self._error('a span must look like {"start": 6, "end": 11}, with 0 <= start <= end.')

    def _get(self, name: str) -> Any:
        values = [value for key, value in self.fields.items() if fold_name(key) == name]
        if len(values) > 1:
            raise self._error(f'several keys spell "{name}". Keep one.')
        return values[0] if values else None

    def _error(self, problem: str) -> RowError:
        return RowError(self.source, self.line, problem)


def read_comments(path: Path | None) -> Iterator[Comment]:
    """Stream the comments of a UTF-8 file, or of standard input for `None`."""
    source = "standard input" if path is None else str(path)
    try:
        if path is None:
            yield from _stream_comments(sys.stdin.buffer, source)
        else:
            with path.open("rb") as stream:
                yield from _stream_comments(stream, source)
    except OSError as error:
        raise OffspanError(f"Cannot read {source}: {error.strerror}. Check the path.") from error


def parse_records(lines: Iterable[str], source: str) -> Iterator[Record]:
    """The object on each line that is not blank."""
    number = 0
    for line, content in enumerate(lines, 1):
        if len(content.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
            problem = f"the line has over {MAX_LINE_CHARACTERS:,} characters. {_EXAMPLE}"
            raise RowError(source, line, problem)
        if content.strip():
            yield Record(source, line, number, _parse_object(content, source, line))
            number += 1


def _stream_comments(stream: BinaryIO, source: str) -> Iterator[Comment]:
    # Bytes that are not UTF-8 become surrogates, so that the error can name their line.
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    try:
        lines = iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), "")
        yield from (record.comment() for record in parse_records(lines, source))
    finally:
        text.detach()  # or it would close standard input


def _parse_object(content: str, source: str, line: int) -> dict[str, Any]:
    if _SURROGATE.search(content):
        raise RowError(source, line, "the text is not UTF-8. Save the file as UTF-8.")
    try:
        # `Decimal` keeps every digit of an id such as 1040.270.
        fields = json.loads(content, parse_float=Decimal)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON at character {error.pos + 1}. {_EXAMPLE}"
        raise RowError(source, line, problem) from error
    except (ValueError, ArithmeticError, RecursionError) as error:
        problem = f"a number is too long, or the nesting too deep. {_EXAMPLE}"
        raise RowError(source, line, problem) from error
    if not isinstance(fields, dict):
        raise RowError(source, line, f"not a JSON object. {_EXAMPLE}")
    return fields
