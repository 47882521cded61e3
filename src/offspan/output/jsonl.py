"""Results as JSON Lines."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO

import regex

from offspan.output.files import replacing_text
from offspan.schema import Offsets, Outcome, Result

# What `json` leaves raw although it can drive a terminal, split a line, reorder the text around
# it, or fail to encode: DEL and C1 controls, line separators, bidi controls, lone surrogates.
_UNSAFE = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Cs}]")


def write_outcomes(outcomes: Iterable[Outcome], stream: TextIO, offsets: Offsets) -> None:
    """Write one line for each row: its result, or its id and its error."""
    for row, result in outcomes:
        _write(result.to_dict(offsets) if result else {"id": row.id, "error": row.error}, stream)


def write_results(results: Iterable[Result], stream: TextIO) -> None:
    """Write one line for each result."""
    for result in results:
        _write(result.to_dict(), stream)


def save_results(results: Iterable[Result], path: Path) -> None:
    """Write a file of results, which appears only once it is whole."""
    with replacing_text(path) as stream:
        write_results(results, stream)


def _write(fields: Mapping[str, Any], stream: TextIO) -> None:
    line = json.dumps(fields, ensure_ascii=False)
    stream.write(_UNSAFE.sub(lambda match: f"\\u{ord(match.group()):04x}", line) + "\n")
    stream.flush()  # so that a pipe's reader need not wait
