"""`offspan tune`: calibrate a model, set its thresholds for a target, and store word lists."""

import argparse
import json
import shlex
from collections.abc import Mapping
from typing import Any

from offspan.cli import table_options
from offspan.cli.predicting import add_list_options, add_opening_options, opened_model
from offspan.errors import as_path
from offspan.inference.folder import check_new_folder
from offspan.output.highlights import visible
from offspan.output.progress import comment_progress
from offspan.output.terminal import messages, print_table
from offspan.reading.options import column
from offspan.review.tuning import tune

_COLUMNS = {
    "precision": "Precision",
    "recall": "Recall",
    "false_alarm_rate": "False alarms",
    "flagged": "Flagged",
}
_BY_GROUP = ("precision", "recall", "false_alarm_rate")


def print_tuning(report: Mapping[str, Any]) -> None:
    """Print a table for each task that was tuned, and the size of the lists."""
    for name, task in report["tasks"].items():
        points = {point["threshold"]: ("", point) for point in task["operating_points"]}
        points |= {task[key]["threshold"]: (key, task[key]) for key in ("before", "chosen")}
        if not report["target"]:
            points[task["threshold"]] = ("kept", task["chosen"])
        rows = [
            [f"{threshold:.4f}", *(_percent(point[key]) for key in _COLUMNS), mark]
            for threshold, (mark, point) in sorted(points.items())
        ]
        error = task["calibration_error"]
        print_table(
            f"Task {name}: {task['comments']:,} comments, of which {task['abusive']:,} are abusive",
            ["Threshold", *_COLUMNS.values(), ""],
            rows,
            f"In percent, with 95% intervals, where {100 * task['base_rate']:.3g}% of the traffic "
            f"is abusive.\nCalibration error: {error['before']:.3f} before, and "
            f"{error['after']:.3f} after in cross-validation.",
        )
        if groups := task.get("by"):
            rows = [
                [visible(group), f"{point['comments']:,}", *(_percent(point[k]) for k in _BY_GROUP)]
                for group, point in groups.items()
            ]
            header = ["Group", "Comments", *(_COLUMNS[key] for key in _BY_GROUP)]
            print_table(
                f"Each group at the threshold {task['threshold']:.4f}", header, rows, "In percent."
            )
    for name, count in report["always_flag"].items():
        print(f"Terms that always flag {visible(name)}: {count:,}")
    if report["never_flag"]:
        print(f"Terms that never flag: {report['never_flag']:,}")


def _percent(estimate: Mapping[str, float] | None) -> str:
    if estimate is None:
        return "-"
    value, low, high = (100 * estimate[key] for key in ("value", "low", "high"))
    digits = int(high < 10 or low > 95)  # so that the table fits in 80 columns
    return f"{value:.1f} ({low:.{digits}f}-{high:.{digits}f})"


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_intermixed_args(arguments)
    reading = table_options.reading_arguments(options)
    check_new_folder(options.output)
    model = opened_model(options, "model_clean_labels")
    with comment_progress("Scoring") as progress:
        tuned = tune(
            model,
            options.comments,
            min_precision=options.min_precision,
            min_recall=options.min_recall,
            false_alarm_rate=options.false_alarm_rate,
            base_rate=options.base_rate,
            by=options.by,
            always_flag=options.always_flag,
            never_flag=options.never_flag,
            replace_lists=options.replace_lists,
            task=options.task,
            progress=progress,
            **reading,
        )
    tuned.save(options.output)
    console, report = messages(), tuned.report
    for line in tuned.reading_notes:
        console.print(line)
    if options.json:
        print(json.dumps(report))
    else:
        print_tuning(report)
    step = shlex.join(["offspan", "explain", str(options.output), "--text", "A comment"])
    console.print(f"{options.output} has the fingerprint {report['fingerprint']}. Next:\n  {step}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan tune",
        description="Calibrate a model's probabilities, set its thresholds for a target, and store "
        "word lists. This saves a new model, and needs no refit.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="base, a model folder, or a Hugging Face classifier")
    add(
        "comments",
        nargs="?",
        metavar="LABELLED_FILE",
        help="labelled comments; those that MODEL has trained on are left out",
    )
    add("--output", type=as_path, required=True, metavar="NEW_MODEL", help="a folder to create")
    add("--task", action="append", help="tune only this task; may be repeated")
    add("--json", action="store_true", help="print one JSON object, not tables")
    group = parser.add_argument_group(
        "thresholds", "With no target, the same comments are flagged."
    )
    targets = group.add_mutually_exclusive_group()
    for place, name, meaning in (
        (targets, "min_precision", "the least share of the flagged comments that is abusive"),
        (targets, "min_recall", "the least share of the abuse that is flagged"),
        (targets, "false_alarm_rate", "the highest share of the clean comments that is flagged"),
        (group, "base_rate", "the share of abuse in your traffic; by default, that in the file"),
    ):
        spellings = (f"--{name}", f"--{name.replace('_', '-')}")
        place.add_argument(*spellings, type=float, metavar="SHARE", help=meaning)
    group.add_argument(
        "--by",
        type=column,
        metavar="COLUMN",
        help="the target must hold in each group of rows that share a value, such as a language",
    )
    add_list_options(lists := parser.add_argument_group("word lists"))
    lists.add_argument(
        "--replace_lists",
        "--replace-lists",
        action="store_true",
        help="drop the terms that MODEL has stored; by default, new ones are added to them",
    )
    opening = parser.add_argument_group("opening MODEL")
    opening.add_argument("--device", help="cpu, cuda, cuda:1 or mps; by default a GPU if any")
    add_opening_options(opening, "model_clean_labels")
    table_options.add_label_options(
        table_options.add_column_options(parser, "reading LABELLED_FILE")
    )
    return parser
