"""Typed values as the strings that a CSV file would hold."""

import json
import math
import re
from decimal import Decimal

_EXACT_INTEGERS = 2**53


class StringList(str):
    """A list of strings from JSON or Parquet. Like any list, it reads as JSON.

    A comment in a CSV file may look the same, and is a plain `str`.
    """

    def items(self) -> list[str]:
        return list(json.loads(self))


def cell_text(value: object) -> str:
    """A missing value is empty, and a list or an object is JSON."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer() and abs(value) <= _EXACT_INTEGERS:
            return str(int(value))
        case bytes():
            return value.decode(errors="replace")
        case [str(), *_] if all(isinstance(item, str) for item in value):
            return StringList(json.dumps(value, ensure_ascii=False))
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=plain_value)
    return cell_text(value.tolist()) if hasattr(value, "tolist") else str(value)


def plain_value(value: object) -> object:
    """What `json.dumps` should write for a value that JSON has no type for."""
    if hasattr(value, "tolist"):  # pandas keeps lists as NumPy arrays, which have this method.
        return value.tolist()
    # A decimal stays a number, unless a float would change its value.
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    return cell_text(value)


_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


def guard(cell: str) -> str:
    """The cell, after an apostrophe if it could start a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unguard(cell: str) -> str:
    """The cell that `guard` was given."""
    return cell[1:] if cell.startswith("'") and guard(cell[1:]) == cell else cell
