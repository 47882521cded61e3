"""`offspan audit`: write a page that shows where a model goes wrong, or gate a new model."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from offspan.cli import table_options
from offspan.cli.predicting import OneFile, add_opening_options, opened_model
from offspan.errors import as_path
from offspan.output.highlights import visible
from offspan.output.progress import comment_progress
from offspan.output.terminal import messages
from offspan.predictor import load
from offspan.reading.options import column
from offspan.review.audit import SAMPLE, audit, check_page, input_paths
from offspan.review.audit_checks import CHECK_NAMES, OUTCOME_NAMES, verdict

_DEFAULT_PAGE = Path("audit.html")
_GROUP_RATES = {"flagged": "flagged", "recall": "recall", "false_alarm_rate": "false alarms"}


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_intermixed_args(arguments)
    reading = table_options.reading_arguments(options)
    page = options.output or (None if options.json else _DEFAULT_PAGE)
    if page:
        given = options.model, options.comments, options.terms, options.against, options.cases
        check_page(page, input_paths(*given))
    model = opened_model(options, "model_clean_labels", threshold=options.threshold)
    old = None
    if options.against is not None:
        old = load(options.against, options.device, allow=options.allow)
    with comment_progress("Auditing") as progress:
        found = audit(
            model,
            options.comments,
            terms=options.terms,
            against=old,
            cases=options.cases,
            by=options.by,
            gate=options.gate,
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
        print(*map(visible, _check_lines(found.report)), sep="\n")
    if options.gate or not options.json:
        reasons = found.report["gate"]["reasons"] if options.gate else []
        lines = map(visible, [verdict(found.report), *(f"  {reason}" for reason in reasons)])
        print(*lines, sep="\n", file=sys.stderr if options.json else sys.stdout, flush=True)
    if page:
        messages().print(f"The page is {page}")
    if options.gate and not found.passed:
        sys.exit(1)


def _check_lines(report: Mapping[str, Any]) -> Iterator[str]:
    for task, found in report["tasks"].items():
        yield f"Task {task}, on {found['comments']:,} comment{'s' * (found['comments'] != 1)}"
        for check in found["checks"]:
            outcome, name = OUTCOME_NAMES[check["outcome"]], CHECK_NAMES[check["name"]]
            yield f"  {outcome:8} {name}. {check['finding']}"
        for group, rates in (found["by"] or {}).items():
            figures = (
                f"{name} {rate['value']:.1%} of {rate['total']:,}"
                for measure, name in _GROUP_RATES.items()
                if (rate := rates.get(measure))
            )
            yield f"  Group {group}: {', '.join(figures)}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan audit",
        description="Write one page that helps to decide whether to ship a model: its precision "
        "and recall, its calibration, how it withstands disguises, and what causes false alarms.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="base, a model folder, or a Hugging Face classifier")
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
    add(
        "--gate",
        action="store_true",
        help="exit with 1 if MODEL should not replace OLD_MODEL: if a case gets the wrong label, "
        "recall or false alarms are clearly worse overall or in a group, a word has stopped "
        "counting, or the comments are too few to tell",
    )
    add("--cases", action=OneFile, metavar="FILE", help="comments that must each get their label")
    add(
        "--by",
        type=column,
        metavar="COLUMN",
        help="also measure each group of rows that share a value, such as a language",
    )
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
