"""Results as JSON Lines."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO

from offspan.output.files import replacing_text
from offspan.output.kept_columns import name_beside
from offspan.schema import InputRow, Offsets, Outcome, Result
from offspan.tables.cells import plain_value

# What `json` leaves raw although it can drive a terminal, split a line, reorder the text around
# it, or fail to encode: DEL and C1 controls, line separators, bidi controls, lone surrogates.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_OUR_KEYS = frozenset(
    {"id", "text", "labels", "scores", "decided_by", "spans", "words", "offsets", "error"}
)
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=plain_value).encode


def write_outcomes(
    outcomes: Iterable[Outcome], stream: TextIO, offsets: Offsets, keep_columns: bool = False
) -> None:
    """Write one line for each row: its result, or its id and its error.

    Args:
        keep_columns: Add the row's own fields after those.
    """
    for row, result in outcomes:
        fields = result.to_dict(offsets) if result else {"id": row.id, "error": row.error}
        stream.write(_line_with_columns(fields, row) if keep_columns else _line(fields))


def save_results(results: Iterable[Result], path: Path) -> None:
    """Write a file of results, which appears only once it is whole."""
    with replacing_text(path) as stream:
        stream.writelines(_line(result.to_dict()) for result in results)


def _line_with_columns(fields: dict[str, Any], row: InputRow) -> str:
    try:
        return _line(fields | _columns(row.record or row.cells, fields))
    except RecursionError:  # The nesting was only just shallow enough to be read.
        return _line(fields | _columns(row.cells, fields))


def _columns(given: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """The input's fields, less an `id` or a `text` that the result already holds."""
    return {
        name_beside(name, _OUR_KEYS, given): value
        for name, value in given.items()
        if name not in ("id", "text") or name not in ours or value != ours[name]
    }


def _line(fields: Mapping[str, Any]) -> str:
    line = _encode(fields)
    if not line.isascii() or "\x7f" in line:
        line = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
    return line + "\n"
