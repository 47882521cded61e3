"""The flags that say how to read a user's table."""

import argparse
from collections.abc import Callable
from typing import cast

from offspan.reading.columns import Layout
from offspan.reading.options import (
    ReadingArguments,
    clean_labels,
    column,
    columns,
    label_map,
    layout_and_rules,
    names,
    span_columns,
)

_PARSERS: dict[str, Callable[[str, str], object]] = {
    "header": lambda flag, given: given == "true",
    "label_columns": columns,
    "span_column": span_columns,
    "clean_labels": clean_labels,
    "label_map": label_map,
    "span_types": names,
}


def add_column_options(parser: argparse.ArgumentParser, title: str) -> argparse._ArgumentGroup:
    """Add the flags for the text, the id and the header, in a group that may take more."""
    group = parser.add_argument_group(title, "A column is a name, or a number from 1.")
    group.add_argument("--text_column", "--text-column", type=column, metavar="COLUMN")
    group.add_argument("--id_column", "--id-column", type=column, metavar="COLUMN")
    group.add_argument(
        "--header", type=str.lower, choices=["true", "false"], help="whether there is a header"
    )
    return group


def add_label_options(group: argparse._ArgumentGroup) -> None:
    """Add the flags for labels and spans, which mean what `--data.*` does in training."""
    group.add_argument("--label_columns", "--label-columns", metavar="'[C, D]'")
    group.add_argument("--clean_labels", "--clean-labels", metavar="'[ok, spam]'")
    group.add_argument("--label_map", "--label-map", metavar="'{old: new, unsure: null}'")
    add_span_options(group)


def add_span_options(group: argparse._ArgumentGroup) -> None:
    """Add those of the flags that concern a file of spans."""
    group.add_argument(
        "--span_column", "--span-column", metavar="COLUMN", help="or several, as '[C, D]'"
    )
    group.add_argument(
        "--span_types", "--span-types", metavar="'[insult]'", help="the types of span that count"
    )
    group.add_argument(
        "--label_cutoff",
        "--label-cutoff",
        type=float,
        metavar="NUMBER",
        help="a fractional label or mask at or above this is abusive",
    )
    group.add_argument(
        "--annotators",
        type=str.lower,
        choices=["vote"],
        help="rows with the same text are annotators, and the majority wins",
    )


def reading_arguments(options: argparse.Namespace) -> ReadingArguments:
    """The flags that were given, as the keyword arguments of the library's functions."""
    given = {name: getattr(options, name, None) for name in ReadingArguments.__annotations__}
    for name, parse in _PARSERS.items():
        if (text := given[name]) is not None:
            given[name] = parse(f"--{name}", text)
    return cast(ReadingArguments, given)


def layout_of(options: argparse.Namespace) -> Layout:
    """The layout that the flags describe."""
    return layout_and_rules(reading_arguments(options))[0]
