"""Objects whose keys are the columns, as in JSON and Parquet. Nested keys are joined by dots."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, Self

from offspan.tables.cells import cell_text
from offspan.tables.contents import check_unpacked, is_damaged, mended
from offspan.tables.table import Row, Table, fold_name

LABEL_PREFIX = "labels."
"""An object under `labels`, as in a result, gives a column for each of its tasks."""
MAX_NESTED_COLUMNS = 200
"""An object whose keys are IDs would otherwise add columns without end."""
REPLY_KEYS = ("replies", "children")
COLLECTION_KEYS = ("replies", "comments", "tweets", "texts")
"""Under these keys, a list of strings is several texts. Elsewhere it is one text's tokens."""


class Record(NamedTuple):
    """An object that is one row of a table.

    Attributes:
        given: The object as it stands in the file, or the line if it holds none.
        cells: Its values as text, under their dotted names.
        texts: The names of the columns that hold text.
    """

    line: int
    given: Any
    cells: dict[str, str]
    texts: tuple[str, ...] = ()
    problem: str | None = None

    @classmethod
    def of(cls, line: int, given: Any, columns: Mapping[str, Any], texts: tuple[str, ...]) -> Self:
        """The record with these values. Half of a character, as in a cut emoji, becomes U+FFFD."""
        cells = {name: x if type(x) is str else cell_text(x) for name, x in columns.items()}
        if is_damaged("".join(cells) + "".join(cells.values())):
            cells = {mended(name): mended(cell) for name, cell in cells.items()}
        return cls(line, given, cells, texts, _clash(tuple(columns)))


def flatten(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """An object's values under their dotted names. Lists and replies are not opened."""
    if not prefix and isinstance(annotations := fields.get("annotations"), list):
        match fields:
            case {"data": dict(data)}:  # a Label Studio task
                fields = {"id": fields.get("id"), **data, "annotations": annotations}
    columns: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, dict) and key not in REPLY_KEYS and (value or key == "labels"):
            columns |= flatten(value, f"{prefix}{key}.")
        else:
            columns[f"{prefix}{key}"] = _rich_text(value) if key == "text" else value
    return columns


def _rich_text(value: Any) -> Any:
    """A text that is a list of plain and formatted pieces, as Telegram's, in one string."""
    if not isinstance(value, list) or is_string_list(value):
        return value
    pieces: list[Any] = [x.get("text") if isinstance(x, dict) and "type" in x else x for x in value]
    return "".join(pieces) if is_string_list(pieces) else value


def text_names(columns: Mapping[str, Any]) -> tuple[str, ...]:
    """The names of the columns that hold one text, as a string or as a list of tokens."""
    return tuple(
        name
        for name, value in columns.items()
        if isinstance(value, str) or (is_string_list(value) and not is_collection(name))
    )


def is_string_list(value: object) -> bool:
    """Whether a value is a list of one or more strings."""
    return isinstance(value, list) and bool(value) and all(isinstance(x, str) for x in value)


def is_in_an_error(name: str) -> bool:
    """Whether a dotted name leads into an API's error, whose `message` is no comment."""
    return not {"error", "errors"}.isdisjoint(fold_name(name).split(".")[:-1])


def is_collection(name: str) -> bool:
    """Whether a list of strings under this name is several texts."""
    return fold_name(name).rpartition(".")[2] in COLLECTION_KEYS


@lru_cache(maxsize=1024)
def _clash(names: tuple[str, ...]) -> str | None:
    """The problem of a record in which two keys would name the same column, if it has it."""
    keys = [fold_name(name) for name in names if "." not in name]
    if len(set(keys)) < len(keys):
        return "several keys differ only in case or spacing. Keep one."
    return None


def record_table(records: Iterable[Record], source: str) -> Table:
    """A column for each key that any record has. A record without the key has an empty cell."""
    shapes: dict[tuple[str, ...], tuple[str, ...]] = {}  # so that rows share their names
    filled = []
    for record in records:
        keys, cells = tuple(record.cells), tuple(record.cells.values())
        if record.problem or "".join(cells).strip():
            filled.append((shapes.setdefault(keys, keys), Row(record.line, cells, record.problem)))
    names = _column_names(Counter(shape for shape, _ in filled))
    check_unpacked(source, cells=len(filled) * len(names))
    rows = []
    for shape, row in filled:
        if shape != names:
            given = dict(zip(map(fold_name, shape), row.cells, strict=True))
            row = Row(row.line, tuple(given.get(fold_name(n), "") for n in names), row.problem)
        rows.append(row)
    return Table(source, names, rows)


def with_path(table: Table, path: str) -> Table:
    """The table with a column for a dotted path that leads into the JSON in one of its columns.

    A path through a list gives a list: `annotators.label` is the label of each annotator.
    """
    parts = path.split(".")
    ends = [end for end in range(1, len(parts)) if table.has(".".join(parts[:end]))]
    if table.has(path) or not ends:
        return table
    column, keys = table.column(".".join(parts[: ends[-1]])), parts[ends[-1] :]
    cells = [_follow_cell(row.cells[column], keys) for row in table.rows]
    return table.with_columns({path: cells}) if any(cells) else table


def _column_names(shapes: Counter[tuple[str, ...]]) -> tuple[str, ...]:
    """Every key in its first spelling, and of the nested ones those that most rows have."""
    names: dict[str, str] = {}
    nested: Counter[str] = Counter()
    for shape, count in shapes.items():
        for name in shape:
            names.setdefault(key := fold_name(name), name)
            if "." in key:
                nested[key] += count
    rare = {key for key, _ in nested.most_common()[MAX_NESTED_COLUMNS:]}
    return tuple(name for key, name in names.items() if key not in rare)


def _follow_cell(cell: str, keys: list[str]) -> str:
    with suppress(ValueError, RecursionError):
        return cell_text(_follow(json.loads(cell), keys))
    return ""


def _follow(value: Any, keys: list[str]) -> Any:
    if not keys:
        return value
    if isinstance(value, list):
        return [found for item in value if (found := _follow(item, keys)) is not None] or None
    fields = {fold_name(k): v for k, v in value.items()} if isinstance(value, dict) else {}
    return _follow(fields.get(fold_name(keys[0])), keys[1:])
