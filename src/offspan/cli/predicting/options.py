"""The options of `label` and `explain`."""

import argparse
from pathlib import Path
from typing import get_args

from offspan.cli.predicting.delivery import FORMATS
from offspan.cli.table_options import add_column_options
from offspan.schema import Offsets


def prediction_parser(command: str, description: str) -> argparse.ArgumentParser:
    """A parser with the model, input and output arguments."""
    parser = argparse.ArgumentParser(prog=f"offspan {command}", description=description)
    parser.add_argument(
        "model", metavar="MODEL", help="a run's model/ folder, or a Hugging Face classifier"
    )
    parser.add_argument(
        "input",
        nargs="?",
        metavar="INPUT",
        help="CSV, TSV, JSON Lines, XLSX, Parquet, or a comment on each line; - for standard input",
    )
    parser.add_argument("--text", action="append", help="a comment; may be repeated")
    _add_output_options(parser.add_argument_group("output"))
    _add_model_options(parser.add_argument_group("model"))
    add_column_options(parser, "reading INPUT")
    return parser


def _add_output_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--output", type=Path, metavar="FILE", help="write here, in the format of its suffix"
    )
    group.add_argument(
        "--format", choices=FORMATS, help="by default text on a terminal, and jsonl elsewhere"
    )
    group.add_argument(
        "--highlight", dest="format", action="store_const", const="text", help="as --format text"
    )
    group.add_argument(
        "--offsets",
        choices=get_args(Offsets),
        default="code-points",
        help="what offsets count; JavaScript and Java need utf-16",
    )


def _add_model_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--threshold", type=float, metavar="P", help="flag at this probability, for every task"
    )
    group.add_argument("--device", help="cpu, cuda, cuda:1 or mps; by default a GPU if any")
    group.add_argument(
        "--precision",
        choices=("float32", "bfloat16", "auto"),
        default="float32",
        help="auto is bfloat16 where the hardware has it",
    )
    group.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="CLASS_OR_PACKAGE",
        help="let the model import its own parts from here; may be repeated",
    )
    group.add_argument(
        "--clean_labels",
        "--clean-labels",
        metavar="'[ok, spam]'",
        help="which labels of a Hugging Face classifier are clean",
    )
