"""JSON Lines and JSON lists of objects, whose keys are the columns."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from offspan.tables.cells import cell_text
from offspan.tables.contents import check_unpacked
from offspan.tables.table import Row, RowError, Table, fold_name

MAX_LINE_CHARACTERS = 10_000_000
LABEL_PREFIX = "labels."
"""An object under `labels`, as in a result, gives a column for each of its tasks."""
NOT_UTF_8 = "the text is not UTF-8. Save the file as UTF-8."
SURROGATE = re.compile("[\ud800-\udfff]")

_EXAMPLE = 'Put one object like {"text": "a comment"} on each line.'


@dataclass(frozen=True)
class Record:
    """An object and its line, or else why that line holds none."""

    line: int
    fields: Mapping[str, Any]
    problem: str | None = None


def parse_record(content: str, line: int) -> Record:
    """The object on a line that is not blank."""
    problem = None
    if len(content.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
        problem = f"the line has over {MAX_LINE_CHARACTERS:,} characters. {_EXAMPLE}"
    elif SURROGATE.search(content):
        problem = NOT_UTF_8
    else:
        try:
            return _record(_loads(content), line)
        except json.JSONDecodeError as error:
            problem = f"not valid JSON at character {error.pos + 1}. {_EXAMPLE}"
        except (ValueError, ArithmeticError, RecursionError):
            problem = f"a number is too long, or the nesting too deep. {_EXAMPLE}"
    return Record(line, {}, problem)


def parse_lines(lines: Iterable[str]) -> Iterator[Record]:
    """The objects of a JSON Lines file."""
    return (parse_record(each, line) for line, each in enumerate(lines, 1) if each.strip())


def parse_list(text: str, source: str) -> Iterator[Record]:
    """The objects of one JSON list. Their places in it stand for lines."""
    try:
        items = _loads(text)
    except (ValueError, ArithmeticError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise RowError(source, line, "not valid JSON. Export the file again.") from error
    return (_record(item, place) for place, item in enumerate(items, 1))


def record_cells(record: Record) -> tuple[dict[str, str], str | None]:
    """A record's cells under their names as given, or else its problem."""
    try:
        cells = {name: cell_text(value) for name, value in _flatten(record.fields)}
    except RecursionError:
        return {}, "the nesting is too deep. Remove what is not needed."
    if len(set(map(fold_name, cells))) < len(cells):
        return {}, "several keys differ only in case or spacing. Keep one."
    if half := SURROGATE.search("".join([*cells, *cells.values()])):
        escape = ascii(half.group()).strip("'")
        return {}, f"{escape} is half of a character. Complete it or remove it."
    return cells, record.problem


def record_table(records: Iterable[Record], source: str) -> Table:
    """A column for each key that any record has. A record without the key has an empty cell."""
    names: dict[str, str] = {}
    rows: list[Row] = []
    for record in records:
        cells, problem = record_cells(record)
        if problem:
            rows.append(Row(record.line, (), problem))
        elif any(map(str.strip, cells.values())):
            folded = {}
            for name, cell in cells.items():
                folded[key := fold_name(name)] = cell
                names.setdefault(key, name)
            rows.append(Row(record.line, tuple(folded.get(key, "") for key in names)))
            check_unpacked(source, cells=len(rows) * len(names))
    for index, row in enumerate(rows):
        if not row.problem and len(row.cells) < len(names):
            rows[index] = Row(row.line, row.cells + ("",) * (len(names) - len(row.cells)))
    return Table(source, tuple(names.values()), rows)


def _loads(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)  # keeps every digit of an id such as 1040.270


def _record(value: object, line: int) -> Record:
    if isinstance(value, dict):
        return Record(line, value)
    return Record(line, {}, f"not a JSON object. {_EXAMPLE}")


def _flatten(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    match fields:
        case {"data": dict(data), "annotations": list(annotations)}:  # a Label Studio task
            fields = {"id": fields.get("id"), **data, "annotations": annotations}
    for name, value in fields.items():
        if isinstance(value, dict) and fold_name(name) == "labels":
            yield from ((f"{LABEL_PREFIX}{task}", label) for task, label in value.items())
        else:
            yield name, value
