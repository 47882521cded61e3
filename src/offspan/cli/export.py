"""`offspan export`: write a model whose encoder runs on onnxruntime."""

import argparse
from pathlib import Path

import offspan
from offspan.cli import table_options
from offspan.cli.predicting import add_opening_options, opened_model
from offspan.errors import OffspanError, require
from offspan.inference.exporting import Agreement
from offspan.inference.folder import check_new_folder
from offspan.output.terminal import messages
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_input


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    check_new_folder(options.output)  # before the model is loaded, which takes a while
    texts = _texts(options)
    model = opened_model(options)
    with messages().status("Exporting"):
        found = offspan.export(model, options.output, options.int8, check_on=texts)
    megabytes = sum(file.stat().st_size for file in options.output.iterdir()) / 1e6
    print(f"Wrote {options.output} ({megabytes:,.1f} MB).")
    print(*_report(found, options.check_on or "the embedded sample"), sep="\n")


def _texts(options: argparse.Namespace) -> list[str] | None:
    layout = table_options.layout_of(options)
    if options.check_on is None:
        require(
            layout == Layout(),
            "The column flags describe the file of --check_on. Name one, or leave them out.",
        )
        return None
    rows = list(read_input(options.check_on, layout))
    if error := next((row.error for row in rows if row.error), None):
        raise OffspanError(error)
    return [row.text for row in rows]


def _report(found: Agreement, source: object) -> list[str]:
    lines = [
        f"Against the original, on {found.comments:,} comments of {source}:",
        f"  labels         {found.same_labels:.2%} the same",
        f"  probabilities  differ by {found.mean_difference:.2g} on average, "
        f"and by {found.largest_difference:.2g} at most",
    ]
    if found.word_difference is not None:
        lines.append(f"  word scores    differ by {found.word_difference:.2g} at most")
    if found.span_f1 is not None:
        lines.append(f"  spans          character F1 {found.span_f1:.2%}")
    return lines


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan export",
        description="Write a model folder that runs on onnxruntime, without torch, and compare "
        "its answers with the original's.",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="base, a model folder, or a Hugging Face classifier"
    )
    parser.add_argument(
        "--output", type=Path, required=True, metavar="NEW_MODEL", help="a new folder"
    )
    parser.add_argument(
        "--int8", action="store_true", help="round the weights, for a smaller and faster model"
    )
    parser.add_argument(
        "--check_on",
        "--check-on",
        type=Path,
        metavar="FILE",
        help="compare the two models on these comments; by default on the embedded sample",
    )
    add_opening_options(parser.add_argument_group("model"))
    parser.set_defaults(device="cpu")
    table_options.add_column_options(parser, "reading FILE")
    return parser
