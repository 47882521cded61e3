"""Results as JSON Lines."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import regex

from offspan.output.files import replacing
from offspan.schema import Result

# What `json` leaves raw although it can drive a terminal, split a line, reorder the text around
# it, or fail to encode: DEL and C1 controls, line separators, bidi controls, lone surrogates.
_UNSAFE = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Cs}]")


def write_results(results: Iterable[Result], stream: TextIO) -> None:
    """Write one line for each result, flushed at once so that a pipe's reader need not wait."""
    for result in results:
        line = json.dumps(result.to_dict(), ensure_ascii=False)
        stream.write(_UNSAFE.sub(lambda match: f"\\u{ord(match.group()):04x}", line) + "\n")
        stream.flush()


def save_results(results: Iterable[Result], path: Path) -> None:
    """Write a file of results, which appears only once it is whole."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        write_results(results, stream)
