"""Finding the records in nested JSON: inside a wrapping object, under their IDs, or as replies."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from offspan.errors import excerpt, require, warn
from offspan.tables.contents import NOT_UTF_8, is_damaged, mended
from offspan.tables.records import (
    REPLY_KEYS,
    Record,
    flatten,
    is_collection,
    is_in_an_error,
    is_string_list,
    text_names,
)
from offspan.tables.table import RowError, fold_name

EXAMPLE = 'Put one object like {"text": "a comment"} on each line.'
KEY_COLUMN = "record_key"
"""The column that holds the key of each record, where an object has records as its values."""

# An object with one of these marks a place in a text. The words that it quotes are no new text.
_OFFSET_KEYS = frozenset({"start", "start_offset", "begin", "offset", "indices", "value", "span"})
_ENVELOPE_KEYS = frozenset({"data", "items", "result", "results", "payload", "response", "records"})
# A list under one of these may be the pieces of one text, as in YouTube's and Twitch's chats.
_PIECE_KEYS = frozenset({"text", "content", "body", "message", "runs", "fragments", "parts"})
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


def find_records(
    values: Iterable[Value], is_record: Callable[[Sequence[str]], bool], source: str
) -> Iterator[Record]:
    """The records in each value. A value that holds none is a record itself, so it is not lost.

    Args:
        is_record: Judges an object by the folded names of its columns that hold text.
    """
    finder, count = _Finder(is_record, source), 0
    for value in values:
        try:
            records = finder.records(value)
        except RecursionError:
            problem = "the nesting is too deep. Remove what is not needed."
            records = [Record(value.line, None, {}, problem=problem)]
        for record in records:
            count += 1
            # In a document, a record's place stands for its line.
            yield record if record.line else record._replace(line=count)
    if finder.skipped:
        warn(
            f"{source}: objects that lack the text column, and were skipped: {finder.skipped:,}. "
            f"The first is {finder.first_skipped}."
        )


def text_paths(value: Any, prefix: str = "") -> Iterator[str]:
    """The names by which the texts in a value can be asked for, with repeats."""
    if isinstance(value, list):
        for item in value:
            yield from text_paths(item, prefix)
    elif _is_keyed(value) and _are_alike(value):
        yield from text_paths(list(value.values()))
    elif isinstance(value, dict):
        columns = flatten(value)
        yield from (prefix + name for name in text_names(columns))
        for name, inner in columns.items():
            yield from text_paths(inner, f"{prefix}{name}.")


class _Finder:
    def __init__(self, is_record: Callable[[Sequence[str]], bool], source: str) -> None:
        self._is_record = lru_cache(1024)(lambda names: is_record(list(map(fold_name, names))))
        self._is_unnamed = is_record(["text"])  # or else the user has said where the texts are
        self._source = source
        self._line = 0
        self._known_lists = {"text_entities"}  # There Telegram repeats the text, in pieces.
        self.skipped = 0
        self.first_skipped = ""

    def records(self, value: Value) -> list[Record]:
        """The records in one of the file's values."""
        self._line, content = value.line, value.content
        if value.problem:
            return [self._as_it_is(content)._replace(problem=value.problem)]
        if isinstance(content, dict):
            texts = _flat_texts(tuple(content), tuple(map(type, content.values())))
            if texts and value.line:
                return [Record.of(value.line, content, content, texts)]
            if self._is_envelope(content):
                # With no columns, its status is no comment, and the user is asked for the path.
                return self._inside(content, "", False) or [Record(value.line, content, {})]
        if value.line or not isinstance(content, list):
            return self._inside(content, "") or [self._as_it_is(content)]
        items = [{"text": item} if isinstance(item, str) else item for item in content]
        found = [self._inside(item, "") for item in items]
        pairs = list(zip(items, found, strict=True))
        if any(records and records[0].given is not item for item, records in pairs):
            return self._gathered(items, found)
        return [record for item, records in pairs for record in records or [self._as_it_is(item)]]

    def _inside(self, value: Any, path: str, may_be_one: bool = True) -> list[Record]:
        """The records in a value. `path` leads to it, and a user may name it before a column."""
        if isinstance(value, list):
            key = fold_name(path[:-1])
            if is_string_list(value) and (is_collection(key) or key in _ENVELOPE_KEYS):
                return [self._as_it_is({"text": text}) for text in value]
            records = self._gathered(value, [self._inside(item, path) for item in value])
            if records and self._is_unnamed and key.rpartition(".")[2] in _PIECE_KEYS:
                self._refuse_pieces(records[0], path)
            return records
        if not isinstance(value, dict):
            return []
        if self._is_unnamed and path and is_in_an_error(path):
            return []
        is_envelope = self._is_envelope(value, in_a_list=True)
        if may_be_one and not is_envelope and (records := self._with_replies(value, path)):
            return records
        keyed = _is_keyed(value) and not is_envelope and (may_be_one or _are_alike(value))
        found = [self._inside(inner, f"{path}{key}.", keyed) for key, inner in value.items()]
        for (key, inner), records in zip(value.items(), found, strict=True):
            if records and records[0].given is inner:
                records[0].cells[KEY_COLUMN] = mended(str(key))
        if keyed:
            return self._gathered(list(value.values()), found)
        return [record for records in found for record in records]

    def _refuse_pieces(self, first: Record, path: str) -> None:
        """Only IDs tell a list of comments from the pieces of one."""
        place = f"{self._source}, row {self._line}" if self._line else self._source
        name = next(filter(lambda x: self._is_record((x,)), first.texts), "text")
        require(
            any(fold_name(key).endswith("id") for key in first.cells if "." not in key),
            f"{place}: a list of texts with no IDs may be one comment in pieces. Join them "
            f"into one string. If each is whole, name {path + name!r} as the text column.",
        )

    def _is_envelope(self, fields: Mapping[str, Any], in_a_list: bool = False) -> bool:
        """Whether an object is an API's answer, in which `message` is a status such as `OK`."""
        # Any list may be the comments, unless the object is one of many.
        is_one_of_many = in_a_list or self._line
        if is_one_of_many and not (_may_wrap(tuple(fields)) or type(fields.get("body")) is dict):
            return False
        columns = {fold_name(name): value for name, value in flatten(fields).items()}
        wrapped = {n: x for n, x in columns.items() if n.partition(".")[0] in _ENVELOPE_KEYS}
        keys = ("message", "body") if wrapped else ("message",)
        statuses = {n for n in text_names(columns) if n.rpartition(".")[2] in keys}
        others = {n: x for n, x in columns.items() if n in wrapped or n not in statuses}
        if self._is_record(tuple(n for n in text_names(others) if "." not in n)):
            return False
        answers = (x for x in fields.values() if isinstance(x, dict) and _may_wrap(tuple(x)))
        if any(self._is_envelope(answer, in_a_list) for answer in answers):
            return True
        if others == columns:
            return False
        inner = wrapped if is_one_of_many else others
        if any(self._is_record((name.rpartition(".")[2],)) for name in text_paths(wrapped)):
            return True
        has_list = any(isinstance(x, list) for n, x in inner.items() if n not in REPLY_KEYS)
        is_doubtful = has_list or any(x in (None, {}) for x in wrapped.values())
        return is_doubtful and not in_a_list and self._is_unnamed

    def _with_replies(self, fields: Mapping[str, Any], path: str) -> list[Record]:
        """An object and then its replies, if it is a record."""
        columns = flatten(fields)
        if not self._is_record(names := text_names(columns)):
            if not path or not self._is_record(names := tuple(path + name for name in names)):
                return []
            columns = {path + name: value for name, value in columns.items()}
        replies = []
        for name, inner in list(columns.items()):
            if not isinstance(inner, (list, dict)):
                continue
            if name.rpartition(".")[2] in REPLY_KEYS and not is_string_list(inner):
                if found := self._inside(_like_their_thread(fields) or inner, path):
                    replies += found
                    del columns[name]
                elif any(text_paths(inner)):
                    self._skip(inner if isinstance(inner, list) else [inner])
            elif inner and isinstance(inner, list) and name not in self._known_lists:
                self._warn_of_texts(name, inner)
        return [Record.of(self._line, fields, columns, names), *replies]

    def _warn_of_texts(self, name: str, items: list[Any]) -> None:
        """Say once that a record has a list of further texts, which are not read as comments."""
        fate = "skipped"
        match items[0]:
            case str() if is_collection(name):
                fix = "To read those, put them in a file of their own."
            case str(token) if " " in token.strip() and self._is_record((name,)):
                fate = "joined into one comment"
                fix = "If each is a comment, give each an object of its own."
            case dict(first) if _OFFSET_KEYS.isdisjoint(first) and (
                texts := [each for each in text_names(first) if self._is_record((each,))]
            ):
                fix = f"To read those instead, name {excerpt(f'{name}.{texts[0]}')} as the text."
            case _:
                return
        self._known_lists.add(name)
        warn(f"{self._source}: the texts in the list {excerpt(name)} are {fate}. {fix}")

    def _gathered(self, items: Sequence[Any], found: Sequence[list[Record]]) -> list[Record]:
        """The records of some items. If there are any, the items without one are counted."""
        records = [record for each in found for record in each]
        lacking = [item for item, each in zip(items, found, strict=True) if item and not each]
        if records and lacking:
            self._skip(lacking)
        return records

    def _skip(self, items: Sequence[Any]) -> None:
        self.first_skipped = self.first_skipped or excerpt(str(items[0]))
        self.skipped += len(items)

    def _as_it_is(self, content: Any) -> Record:
        if not isinstance(content, dict):
            return Record(self._line, content, {}, problem=f"not a JSON object. {EXAMPLE}")
        columns = flatten(content)
        return Record.of(self._line, content, columns, text_names(columns))


@lru_cache(maxsize=1024)
def _flat_texts(names: tuple[Any, ...], types: tuple[type, ...]) -> tuple[str, ...]:
    """The keys that hold text, if nothing is nested. Most objects are flat, so this saves time."""
    if any(issubclass(kind, (list, dict)) for kind in types) or not is_string_list(list(names)):
        return ()
    return tuple(name for name, kind in zip(names, types, strict=True) if issubclass(kind, str))


@lru_cache(maxsize=1024)
def _may_wrap(names: tuple[Any, ...]) -> bool:
    keys = {fold_name(str(name)) for name in names}
    return "id" not in keys and not keys.isdisjoint(_ENVELOPE_KEYS)


def _is_keyed(value: Any) -> bool:
    """Whether all of an object's values are objects, as when records stand under their IDs."""
    return (
        isinstance(value, dict)
        and len(value) > 1
        and all(isinstance(inner, dict) for inner in value.values())
    )


def _are_alike(keyed: Mapping[str, Any]) -> bool:
    return bool(set.intersection(*map(set, keyed.values())))


def _like_their_thread(fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The replies in a YouTube thread, shaped so that they have the thread's columns."""
    match fields:
        case {"snippet": {"topLevelComment": _}, "replies": {"comments": list(replies)}}:
            return [
                {"id": reply.get("id"), "snippet": {"topLevelComment": reply}}
                for reply in replies
                if isinstance(reply, dict)
            ]
    return []
