"""What `label` and `explain` share: their flags, and the objects that those describe."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import offspan
from offspan.cli import table_options
from offspan.errors import as_path, require, warn
from offspan.output.files import check_output
from offspan.output.progress import comment_progress
from offspan.output.results import FORMATS, ResultWriter
from offspan.reading.columns import Layout
from offspan.reading.inputs import given_rows, read_input
from offspan.reading.options import names
from offspan.schema import InputRow, ListName, Offsets
from offspan.tables.formats import workbook_of

if TYPE_CHECKING:
    from offspan.predictor import Predictor


def prediction_parser(command: str, description: str) -> argparse.ArgumentParser:
    """A parser with the model, input and output arguments."""
    parser = argparse.ArgumentParser(prog=f"offspan {command}", description=description)
    parser.add_argument(
        "model", metavar="MODEL", help="base, a model folder, or a Hugging Face classifier"
    )
    parser.add_argument(
        "input",
        nargs="?",
        metavar="INPUT",
        help="CSV, TSV, JSON Lines, XLSX, Parquet, or a comment on each line; - for standard input",
    )
    parser.add_argument("--text", action="append", help="a comment; may be repeated")
    _add_output_options(parser.add_argument_group("output"))
    add_model_options(parser.add_argument_group("model"))
    table_options.add_column_options(parser, "reading INPUT")
    return parser


def result_writer(
    options: argparse.Namespace, with_spans: bool = False, with_words: bool = False
) -> ResultWriter:
    """The output that the flags ask for, unless it would destroy the input or the model."""
    from offspan.inference.folder import model_path  # here, so that --help needs no NumPy

    source = _source(options)
    lists = filter(None, (getattr(options, name, None) for name in get_args(ListName)))
    reads: list[Path | int] = [
        model_path(options.model),
        *(workbook_of(as_path(x))[0] for x in lists),
    ]
    output: Path | int | None = options.output
    # A program that calls `main` may have replaced the standard streams with objects in memory.
    with suppress(OSError, ValueError):
        if not options.text:
            reads.append(workbook_of(source)[0] if source else sys.stdin.fileno())
    with suppress(OSError, ValueError):
        output = output or sys.stdout.fileno()
    if output is not None:
        check_output(output, reads)
    return ResultWriter(
        options.output,
        options.format,
        options.offsets,
        with_spans,
        with_words,
        options.keep_columns,
        title=f"Comments in {source.name}" if source else "Comments",
    )


def rows_of(options: argparse.Namespace) -> Iterable[InputRow]:
    """The comments of `--text`, of INPUT or of standard input."""
    layout = table_options.layout_of(options)
    if options.text:
        require(not options.input, "Give an INPUT file or --text, not both.")
        if layout != Layout() or options.keep_columns:
            warn("--text has no columns and no header, so the flags for those have no effect.")
        return given_rows(options.text, layout, "--text")
    require(
        bool(options.input) or not sys.stdin.isatty(),
        "There is nothing to read. Give an INPUT file or --text.",
    )
    return read_input(_source(options), layout)


def load_model(options: argparse.Namespace) -> "Predictor":
    """The model. This can take seconds, so check the other flags first."""
    return opened_model(
        options,
        threshold=options.threshold,
        precision=options.precision,
        always_flag=options.always_flag,
        never_flag=options.never_flag,
    )


def opened_model(
    options: argparse.Namespace, clean: str = "clean_labels", **settings: Any
) -> "Predictor":
    """The model, by `--device` and the flags of `add_opening_options`. `settings` go to `load`."""
    labels = getattr(options, clean)
    return offspan.load(
        options.model,
        options.device,
        allow=options.allow,
        clean_labels=None if labels is None else names(f"--{clean}", labels),
        sigmoid=options.sigmoid,
        **settings,
    )


@contextmanager
def running(options: argparse.Namespace, writer: ResultWriter) -> Iterator[Callable[[int], None]]:
    """Set this process up for a loaded model, and yield what moves the progress bar."""
    with ExitStack() as stack:
        if "torch" in sys.modules:  # Only a model that needs torch has imported it.
            from offspan.encoder.devices import steady_memory

            stack.enter_context(steady_memory(options.precision))
        shown = not (options.text or writer.goes_to_a_terminal())
        yield stack.enter_context(comment_progress("Labelling", shown))


def _source(options: argparse.Namespace) -> Path | None:
    return None if options.input in (None, "-") else Path(options.input)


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
        "--keep_columns",
        "--keep-columns",
        action="store_true",
        help="repeat the input's other fields in JSON Lines, as CSV does",
    )
    group.add_argument(
        "--offsets",
        choices=get_args(Offsets),
        default="code-points",
        help="what offsets count; JavaScript and Java need utf-16",
    )


def add_model_options(group: argparse._ArgumentGroup) -> None:
    """Add the flags that say how to load a model."""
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
    add_list_options(group)
    add_opening_options(group)


def add_opening_options(group: argparse._ArgumentGroup, clean: str = "clean_labels") -> None:
    """Add the flags that a model with outside parts, or someone else's classifier, may need.

    Args:
        clean: The flag for the classifier's clean labels, where a file's have the usual one.
    """
    group.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="CLASS_OR_PACKAGE",
        help="let the model import its own parts from here; may be repeated",
    )
    group.add_argument(
        f"--{clean}",
        f"--{clean.replace('_', '-')}",
        metavar="'[ok, spam]'",
        help="which labels of a Hugging Face classifier are clean",
    )
    group.add_argument(
        "--sigmoid",
        action="store_true",
        help="read each output of a Hugging Face classifier as a yes-or-no task",
    )


def add_list_options(group: argparse._ArgumentGroup) -> None:
    """Add the flags for the two word lists."""
    for name, effect in (("always", "flag a comment"), ("never", "are hidden from the model")):
        group.add_argument(
            f"--{name}_flag",
            f"--{name}-flag",
            action=OneFile,
            metavar="FILE",
            help=f"words and phrases that {effect}, one on each line",
        )


class OneFile(argparse.Action):
    """By default a repeated flag would drop the first list in silence."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) not in (None, values):
            parser.error(f"{option_string} takes one file. Join the lists.")
        setattr(namespace, self.dest, values)
