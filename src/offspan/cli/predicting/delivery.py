"""Where results go, and in which format."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from offspan.errors import require
from offspan.output.files import replacing_text
from offspan.output.jsonl import write_outcomes
from offspan.output.review import write_review_page
from offspan.output.spreadsheet import write_spreadsheet
from offspan.output.submissions import write_semeval_lines
from offspan.output.terminal import print_highlighted
from offspan.schema import Offsets, Outcome, Task
from offspan.tables.reading import workbook_of

FORMATS = ("jsonl", "text", "csv", "tsv", "html", "semeval")

_BY_SUFFIX = {"": "jsonl", ".json": "jsonl", ".ndjson": "jsonl", ".htm": "html", ".txt": "semeval"}
_BY_SUFFIX |= {f".{name}": name for name in ("jsonl", "csv", "tsv", "html")}


@dataclass(frozen=True)
class Delivery:
    """A format, and a file or else standard output."""

    format: str
    file: Path | None
    offsets: Offsets
    with_spans: bool
    title: str

    @classmethod
    def of(cls, options: argparse.Namespace, source: Path | None, with_spans: bool) -> "Delivery":
        """What the options ask for, if it can be done."""
        file: Path | None = options.output
        if file:
            _check_file(file, source, Path(options.model))
        by_place = "text" if sys.stdout.isatty() else "jsonl"
        chosen = options.format or (_BY_SUFFIX.get(file.suffix.lower()) if file else by_place)
        require(
            chosen is not None and (with_spans or chosen != "semeval"),
            f"`offspan {'explain' if with_spans else 'label'}` cannot write {file or chosen}. "
            "Name a .jsonl, .csv or .html file, or pass --format jsonl, text, csv or html.",
        )
        require(
            file is not None or chosen not in ("csv", "tsv") or not sys.stdout.isatty(),
            "CSV keeps a comment's escape codes, which a terminal would obey. Pass --output FILE.",
        )
        title = f"Comments in {source.name}" if source else "Comments"
        return cls(str(chosen), file, options.offsets, with_spans, title)

    @property
    def goes_to_the_terminal(self) -> bool:
        return not self.file and sys.stdout.isatty()

    def write(self, outcomes: Iterable[Outcome], tasks: Sequence[Task]) -> None:
        with self._stream() as stream:
            match self.format:
                case "jsonl":
                    write_outcomes(outcomes, stream, self.offsets)
                case "text":
                    print_highlighted(outcomes, stream)
                case "semeval":
                    write_semeval_lines(outcomes, stream, self.offsets)
                case "html":
                    write_review_page(outcomes, stream, tasks, self.title)
                case _:
                    write_spreadsheet(
                        outcomes,
                        stream,
                        tasks,
                        with_spans=self.with_spans,
                        offsets=self.offsets,
                        separator="\t" if self.format == "tsv" else ",",
                    )

    @contextmanager
    def _stream(self) -> Iterator[TextIO]:
        if self.file:
            with replacing_text(self.file.resolve()) as stream:
                yield stream
            return
        # Every format is UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        yield sys.stdout


def _check_file(file: Path, source: Path | None, model: Path) -> None:
    if not file.exists():
        return
    require(file.is_file(), f"--output {file} is not a plain file. Name one.")
    require(
        not _is_the_input(file, source), f"--output {file} would replace the input. Name another."
    )
    require(
        file.resolve().parent != model.resolve() or file.suffix not in (".json", ".safetensors"),
        f"--output {file} would replace a file of the model. Name another.",
    )


def _is_the_input(file: Path, source: Path | None) -> bool:
    with suppress(OSError, ValueError):  # no such input, or no real standard input
        given = workbook_of(source)[0].stat() if source else os.fstat(sys.stdin.fileno())
        return os.path.samestat(file.stat(), given)
    return False
