"""`offspan suggest`: pick the unlabelled comments that are most worth labelling."""

import argparse
import sys
from pathlib import Path

from offspan.cli import table_options
from offspan.cli.predicting import load_model, prediction_parser, result_writer, rows_of, running
from offspan.errors import require_number
from offspan.output.files import check_output
from offspan.review.suggesting import suggest
from offspan.tables.formats import workbook_of


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_intermixed_args(arguments)
    require_number("--count", options.count, least=1, whole=True)
    writer = result_writer(options, with_spans=True)
    if options.output:
        check_output(options.output, [workbook_of(path)[0] for path in options.exclude])
    rows, layout = rows_of(options), table_options.layout_of(options)
    model = load_model(options)
    with running(options, writer) as on_progress:
        found = suggest(
            model,
            rows,
            options.count,
            exclude=options.exclude,
            task=options.task,
            method=options.method,
            on_progress=on_progress,
            text_column=layout.text,
            id_column=layout.id,
            header=layout.header,
        )
    found.write(writer)
    excluded = f" --exclude ruled out {found.counts.excluded:,}." if options.exclude else ""
    print(
        f"Chose {len(found.rows):,} of {found.counts.rows:,} comments.{excluded}", file=sys.stderr
    )


def _parser() -> argparse.ArgumentParser:
    parser = prediction_parser(
        "suggest", "Pick the comments of INPUT that are most worth labelling, and explain them."
    )
    choice = parser.add_argument_group("choosing")
    choice.add_argument("--count", type=int, default=500, metavar="N", help="by default 500")
    choice.add_argument(
        "--exclude",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="comments that are labelled already; may be repeated",
    )
    choice.add_argument("--task", action="append", help="choose only for this; may be repeated")
    choice.add_argument("--method", help="the one that gives the spans; by default the model's own")
    return parser
