"""Where the results of `label` and `explain` go, and in which format."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from offspan.errors import require, warn
from offspan.output.files import is_terminal, replacing_text
from offspan.output.jsonl import write_outcomes
from offspan.schema import Offsets, Outcome, Task

FORMATS = ("jsonl", "text", "csv", "tsv", "html", "semeval", "label-studio")

_BY_SUFFIX = {"": "jsonl", ".json": "jsonl", ".ndjson": "jsonl", ".htm": "html", ".txt": "semeval"}
_BY_SUFFIX |= {f".{name}": name for name in ("jsonl", "csv", "tsv", "html")}
_TABLES = ("csv", "tsv")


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
        tasks: Sequence[Task],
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
                from offspan.output.review import write_review_page

                write_review_page(outcomes, stream, tasks, self.title, method, keep_order)
            case "label-studio":
                from offspan.output.label_studio import save_config_beside, write_tasks

                write_tasks(outcomes, stream, self.offsets, self.keep_columns)
                save_config_beside(self.file, tasks, self.with_spans)
            case table:
                from offspan.output.spreadsheet import write_spreadsheet

                write_spreadsheet(
                    outcomes,
                    stream,
                    tasks,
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
