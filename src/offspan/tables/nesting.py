"""Finding the records in nested JSON: inside a wrapping object, under their IDs, or as replies."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from offspan.errors import excerpt, warn
from offspan.tables.json_values import EXAMPLE, Value
from offspan.tables.records import (
    REPLY_KEYS,
    Record,
    clash,
    flatten,
    is_collection,
    is_string_list,
    text_names,
)
from offspan.tables.table import fold_name

KEY_COLUMN = "record_key"
"""The column that holds the key of each record, where an object has records as its values."""

# An object with one of these marks a place in a text. The words that it quotes are no new text.
_OFFSET_KEYS = frozenset({"start", "start_offset", "begin", "offset", "indices", "value", "span"})
_ENVELOPE_KEYS = ("data", "items", "result", "results")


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
    elif _is_keyed(value) and set.intersection(*map(set, value.values())):
        yield from text_paths(list(value.values()))
    elif isinstance(value, dict):
        columns = flatten(value)
        yield from (prefix + name for name in text_names(columns))
        for name, inner in columns.items():
            yield from text_paths(inner, f"{prefix}{name}.")


class _Finder:
    def __init__(self, is_record: Callable[[Sequence[str]], bool], source: str) -> None:
        self._is_record = lru_cache(1024)(lambda names: is_record(list(map(fold_name, names))))
        self._source = source
        self._line = 0
        self._unread: set[str] = set()
        self.skipped = 0
        self.first_skipped = ""

    def records(self, value: Value) -> list[Record]:
        """The records in one of the file's values."""
        self._line, content = value.line, value.content
        if value.problem:
            return [self._as_it_is(content)._replace(problem=value.problem)]
        if isinstance(content, dict):
            names = tuple(content)
            if texts := _flat_texts(names, tuple(map(type, content.values()))):
                return [Record(value.line, content, content, texts, clash(names))]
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
            if is_string_list(value) and is_collection(path[:-1]):
                return [
                    Record(self._line, {"text": text}, {"text": text}, ("text",)) for text in value
                ]
            return self._gathered(value, [self._inside(item, path) for item in value])
        if not isinstance(value, dict):
            return []
        is_envelope = not path and self._is_envelope(value)
        if may_be_one and not is_envelope and (records := self._with_replies(value, path)):
            return records
        keyed = _is_keyed(value)
        found = [self._inside(inner, f"{path}{key}.", keyed) for key, inner in value.items()]
        for (key, inner), records in zip(value.items(), found, strict=True):
            if records and records[0].given is inner:
                records[0] = records[0]._replace(columns={**records[0].columns, KEY_COLUMN: key})
        if keyed:
            return self._gathered(list(value.values()), found)
        return [record for records in found for record in records]

    def _is_envelope(self, fields: Mapping[str, Any]) -> bool:
        """Whether an object is an API's answer, in which `message` is a status such as `OK`."""
        if "message" not in fields or "id" in fields:
            return False
        others = {key: inner for key, inner in fields.items() if key != "message"}
        wrapped = {key: others[key] for key in _ENVELOPE_KEYS if key in others}
        return not self._is_record(text_names(others)) and any(
            self._is_record((name.rpartition(".")[2],)) for name in text_paths(wrapped)
        )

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
            elif inner and isinstance(inner, list) and name not in self._unread:
                self._warn_of_texts(name, inner)
        return [Record(self._line, fields, columns, names, clash(tuple(columns))), *replies]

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
        self._unread.add(name)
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
        return Record(self._line, content, columns, text_names(columns), clash(tuple(columns)))


@lru_cache(maxsize=1024)
def _flat_texts(names: tuple[Any, ...], types: tuple[type, ...]) -> tuple[str, ...]:
    """The keys that hold text, if nothing is nested. Most objects are flat, so this saves time."""
    if any(issubclass(kind, (list, dict)) for kind in types) or not is_string_list(list(names)):
        return ()
    return tuple(name for name, kind in zip(names, types, strict=True) if issubclass(kind, str))


def _is_keyed(value: Any) -> bool:
    """Whether all of an object's values are objects, as when records stand under their IDs."""
    return (
        isinstance(value, dict)
        and len(value) > 1
        and all(isinstance(inner, dict) for inner in value.values())
    )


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
