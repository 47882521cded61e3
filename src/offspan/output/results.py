"""Writing the results of `label` and `explain`: as JSON Lines, or in the format that is chosen."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TextIO

from offspan.errors import require, warn
from offspan.output.files import is_terminal, replacing_text
from offspan.schema import InputRow, Offsets, Outcome, Result, Task
from offspan.tables.cells import plain_value
from offspan.tables.table import name_beside

FORMATS = ("jsonl", "text", "csv", "tsv", "html", "semeval", "label-studio")

_BY_SUFFIX = {"": "jsonl", ".json": "jsonl", ".ndjson": "jsonl", ".htm": "html", ".txt": "semeval"}
_BY_SUFFIX |= {f".{name}": name for name in ("jsonl", "csv", "tsv", "html")}
_TABLES = ("csv", "tsv")
# What `json` leaves raw although it can drive a terminal, split a line, reorder the text around
# it, or fail to encode: DEL and C1 controls, line separators, bidi controls, lone surrogates.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_OUR_KEYS = frozenset(
    {"id", "text", "labels", "scores", "spans", "words", "offsets", "error"}
    | {"decided_by", "unknown_script"}
)
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=plain_value).encode


class Labeller(Protocol):
    """What an output needs to know of the model. A `Predictor` is one."""

    @property
    def tasks(self) -> Sequence[Task]: ...
    @property
    def fingerprint(self) -> str: ...


@dataclass(frozen=True)
class ResultWriter:
    """Writes results in one format. It warns of a setting that the format has no place for.

    Attributes:
        file: `None` is standard output.
        format: By default, that of the file's suffix. Without a file, `text` on a terminal
            unless another setting needs `jsonl`.
        with_spans: Whether the results have spans.
        with_words: Whether they have word scores.
        keep_columns: Whether JSON repeats the input's columns, as a table always does.
        title: The heading of a page.
    """

    file: Path | None = None
    format: str | None = None
    offsets: Offsets = "code-points"
    with_spans: bool = False
    with_words: bool = False
    keep_columns: bool = False
    title: str = "Comments"

    def __post_init__(self) -> None:
        chosen = self.chosen_format
        require(
            chosen in FORMATS and (self.with_spans or chosen != "semeval"),
            f"This command cannot write {self.file or chosen}. Name a .jsonl, .csv or .html file, "
            "or pass --format jsonl, text, csv or html.",
        )
        for flag, formats in self._formats_by_flag().items():
            if chosen not in formats:
                warn(f"{flag} has no effect on {chosen} output. Leave it out, or write jsonl.")
        require(
            chosen not in _TABLES or not self.goes_to_a_terminal(),
            "CSV keeps a comment's escape codes, which a terminal would obey. Pass --output FILE.",
        )

    @property
    def chosen_format(self) -> str | None:
        if self.format:
            return self.format
        if self.file:
            return _BY_SUFFIX.get(self.file.suffix.lower())
        return "text" if sys.stdout.isatty() and not self._formats_by_flag() else "jsonl"

    def goes_to_a_terminal(self) -> bool:
        return is_terminal(self.file) if self.file else sys.stdout.isatty()

    def open(self) -> AbstractContextManager[TextIO]:
        """The stream for `write`. A file appears only if the block succeeds."""
        if self.file:
            return replacing_text(self.file)
        # Every format is UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        return nullcontext(sys.stdout)

    def write(
        self,
        outcomes: Iterable[Outcome],
        stream: TextIO,
        model: Labeller,
        method: str | None = None,
        keep_order: bool = False,
    ) -> None:
        """Write each row's result or error.

        Args:
            method: A page says what the marks of this method mean.
            keep_order: A page shows the worst comments first, unless this is set.
        """
        # Each format is imported where it is used, so that JSON Lines starts quickly.
        match self.chosen_format:
            case "jsonl":
                write_outcomes(outcomes, stream, self.offsets, self.keep_columns)
            case "text":
                from offspan.output.terminal import print_highlighted

                print_highlighted(outcomes, stream)
            case "semeval":
                from offspan.output.submissions import write_semeval_lines

                write_semeval_lines(outcomes, stream, self.offsets)
            case "html":
                from offspan.output.review_page import write_review_page

                write_review_page(
                    outcomes, stream, model.tasks, model.fingerprint, self.title, method, keep_order
                )
            case "label-studio":
                from offspan.output.label_studio import save_config_beside, write_tasks

                write_tasks(outcomes, stream, self.offsets, self.keep_columns)
                save_config_beside(self.file, model.tasks, self.with_spans)
            case table:
                from offspan.output.spreadsheet import write_spreadsheet

                write_spreadsheet(
                    outcomes,
                    stream,
                    model.tasks,
                    with_spans=self.with_spans,
                    offsets=self.offsets,
                    separator="\t" if table == "tsv" else ",",
                )

    def _formats_by_flag(self) -> dict[str, tuple[str, ...]]:
        """For each setting in use, the formats that it has an effect on."""
        formats: dict[str, tuple[str, ...]] = {}
        if self.with_words:
            formats["--words"] = ("jsonl",)
        if self.keep_columns:
            formats["--keep_columns"] = ("jsonl", "label-studio", *_TABLES)
        if self.offsets != "code-points":
            only_with_spans = ("label-studio", *_TABLES) if self.with_spans else ()
            formats["--offsets"] = ("jsonl", "semeval", *only_with_spans)
        return formats


def write_outcomes(
    outcomes: Iterable[Outcome], stream: TextIO, offsets: Offsets, keep_columns: bool = False
) -> None:
    """Write one line of JSON for each row: its result, or its id and its error.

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
