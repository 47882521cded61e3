"""What `label` and `explain` share: their input and their output."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from offspan.corpora.jsonl import read_comments
from offspan.errors import require
from offspan.output.jsonl import save_results, write_results
from offspan.output.terminal import print_highlighted
from offspan.schema import Comment, Result


def prediction_parser(command: str, description: str) -> argparse.ArgumentParser:
    """A parser with the model, input and output arguments."""
    parser = argparse.ArgumentParser(prog=f"offspan {command}", description=description)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run's model/ folder")
    parser.add_argument(
        "input",
        nargs="?",
        metavar="INPUT",
        help='JSON Lines with a "text" and, if you like, an "id"; - for standard input',
    )
    parser.add_argument("--text", action="append", help="a comment; may be repeated")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--output", type=Path, metavar="FILE", help="write JSON Lines here")
    output.add_argument("--highlight", action="store_true", help="print for people, not as JSON")
    return parser


def given_comments(options: argparse.Namespace) -> Iterator[Comment]:
    """The comments to work on. Plain mistakes are refused now, before a model is loaded."""
    require(not (options.input and options.text), "Give an INPUT file or --text, not both.")
    require(
        bool(options.input or options.text) or not sys.stdin.isatty(),
        "There is nothing to read. Give an INPUT file or --text.",
    )
    source = None if options.input in (None, "-") else Path(options.input)
    if options.output:
        _check_output(options.output, source)
    if options.text:
        return (Comment(str(row), text) for row, text in enumerate(options.text))
    comments = read_comments(source)
    return chain(list(islice(comments, 1)), comments)


def deliver(results: Iterable[Result], options: argparse.Namespace) -> None:
    """Write the results where the options say."""
    if options.output:
        save_results(results, options.output.resolve())
    elif options.highlight:
        print_highlighted(results)
    else:
        # JSON Lines is UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        write_results(results, sys.stdout)


def _check_output(output: Path, source: Path | None) -> None:
    if output.exists():
        require(output.is_file(), f"--output {output} is not a plain file. Name one.")
        require(
            not (source and source.exists() and output.samefile(source)),
            f"--output {output} would replace the input. Name another file.",
        )
