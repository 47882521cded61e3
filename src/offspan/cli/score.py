"""`offspan score`: score a file of predictions against a gold file, or compare two."""

import argparse
import json
from pathlib import Path

from offspan.cli import table_options
from offspan.output.score_reports import print_cautions, print_groups, print_report
from offspan.review.scores import ScoreOptions, score_predictions
from offspan.scoring.intervals import RESAMPLES


def main(arguments: list[str]) -> None:
    """Run the command."""
    given = _parser().parse_intermixed_args(arguments)
    layout, rules = table_options.layout_of(given), table_options.rules_of(given)
    options = ScoreOptions(layout, rules, given.by, given.join, given.task, given.resamples)
    scored = score_predictions(given.gold, given.predictions, given.other, options)
    if given.json:
        print(json.dumps(scored.to_dict()))
        return
    print_report(scored.overall, scored.tasks)
    print_groups(f"By {given.by}", scored.groups, scored.tasks)
    print_cautions(scored.overall, scored.groups, scored.tasks, given.resamples)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan score",
        description="Score spans by character F1, ComMA labels by instance and micro F1, or any "
        "other labels, beside trivial baselines and with 95% intervals. Each file may be "
        "offspan's output, or any table that training reads.",
    )
    add = parser.add_argument
    add("gold", type=Path, metavar="GOLD", help="the right answers")
    add("predictions", type=Path, metavar="PREDICTIONS", help="a system's answers")
    add("other", type=Path, nargs="?", metavar="OTHER", help="another system's, to compare with")
    add("--json", action="store_true", help="print one JSON object, not tables")
    add(
        "--join",
        type=str.lower,
        choices=["position", "id"],
        default="position",
        help="how to pair gold rows with predictions (default: %(default)s)",
    )
    add(
        "--task",
        metavar="NAME",
        help="score only this task; if GOLD has one column of labels, this names it",
    )
    add(
        "--by",
        type=table_options.column,
        metavar="COLUMN",
        help="also score each group of rows that share a value, such as a language",
    )
    add(
        "--resamples",
        type=int,
        default=RESAMPLES,
        metavar="N",
        help="how often to resample the comments for intervals; 0 for none (default: %(default)s)",
    )
    table_options.add_label_options(table_options.add_column_options(parser, "reading GOLD"))
    return parser
