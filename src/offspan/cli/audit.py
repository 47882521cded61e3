"""`offspan audit`: write a page that shows where a model goes wrong."""

import argparse
import json
from pathlib import Path

from offspan.cli import table_options
from offspan.cli.predicting import OneFile, add_opening_options, opened_model
from offspan.errors import as_path
from offspan.output.audit_page import print_checks
from offspan.output.progress import comment_progress
from offspan.output.terminal import messages
from offspan.predictor import load
from offspan.review.auditing.api import SAMPLE, audit, check_page, input_paths

_DEFAULT_PAGE = Path("audit.html")


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_intermixed_args(arguments)
    reading = table_options.reading_arguments(options)
    page = options.output or (None if options.json else _DEFAULT_PAGE)
    if page:
        given = options.model, options.comments, options.terms, options.against
        check_page(page, input_paths(*given))
    model = opened_model(options, "model_clean_labels", threshold=options.threshold)
    old = None
    if options.against is not None:
        old = load(options.against, options.device, allow=options.allow)
    with comment_progress() as progress:
        found = audit(
            model,
            options.comments,
            terms=options.terms,
            against=old,
            task=options.task,
            sample=options.sample,
            progress=progress,
            **reading,
        )
    for line in found.report["reading"]:
        messages().print(line)
    if page:
        found.save(page)
    if options.json:
        print(json.dumps(found.report))
    else:
        print_checks(found.report)
    if page:
        messages().print(f"The page is {page}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan audit",
        description="Write one page that helps to decide whether to ship a model: its precision "
        "and recall, its calibration, how it withstands disguises, and what causes false alarms.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model folder, or a Hugging Face classifier")
    add(
        "comments",
        metavar="LABELLED_FILE",
        help="comments that the model has not trained on; --against and --terms need no labels",
    )
    add(
        "--terms",
        action=OneFile,
        metavar="FILE",
        help="names or identity terms to compare, one on each line",
    )
    add("--against", metavar="OLD_MODEL", help="also show where this model's flags differ")
    add("--output", type=as_path, metavar="PAGE", help=f"by default {_DEFAULT_PAGE}")
    add("--json", action="store_true", help="print the figures; a page then needs --output")
    add("--task", action="append", help="audit only this task; may be repeated")
    add(
        "--sample",
        type=int,
        default=SAMPLE,
        metavar="N",
        help="the most comments to alter for each measurement (default: %(default)s)",
    )
    group = parser.add_argument_group("opening MODEL", "--device and --allow hold for both models.")
    group.add_argument(
        "--threshold", type=float, metavar="P", help="flag at this probability, for every task"
    )
    group.add_argument("--device", help="cpu, cuda, cuda:1 or mps; by default a GPU if any")
    add_opening_options(group, "model_clean_labels")
    table_options.add_label_options(
        table_options.add_column_options(parser, "reading LABELLED_FILE")
    )
    return parser
