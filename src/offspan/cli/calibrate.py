"""`offspan calibrate`: fit a model's decoder to comments with gold spans."""

import argparse
import json
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rich.progress import track

from offspan.cli import table_options
from offspan.errors import as_path
from offspan.inference.folder import check_new_folder
from offspan.output.terminal import messages, print_scores
from offspan.predictor import load
from offspan.review.calibrating import FEWEST_COMMENTS, calibrate

_SHOWN = (
    "char_f1",
    "char_precision",
    "char_recall",
    "marked_share",
    "clean_marked_share",
    "top_word_hit",
)


def main(arguments: list[str]) -> None:
    """Run the command."""
    options, console = _parser().parse_args(arguments), messages()
    target = as_path(options.output)
    check_new_folder(target)
    bar = partial(track, console=console, transient=True, disable=not console.is_terminal)
    model = calibrate(
        load(options.model, options.device, allow=options.allow),
        options.spans,
        method=options.method,
        task=options.task,
        limit=options.limit,
        progress=partial(bar, description="Explaining"),
        **table_options.reading_arguments(options),
    )
    model.save(target)
    report = model.report
    for line in model.reading_notes:
        console.print(line)
    if options.json:
        print(json.dumps(report))
    else:
        columns = {
            key.replace("_", " "): {name: x for name, x in report[key].items() if name in _SHOWN}
            for key in ("before", "after", report["strongest_baseline"], "random")
        }
        title = f"Spans by {report['method']}, cross-validated on {report['comments']:,} comments"
        print_scores(title, columns)
    for line in _verdict(report, target):
        console.print(line)
    # The default method stays, since the gain is only over this method's own decoder.
    other = [] if report["method"] == model.methods.default else ["--method", report["method"]]
    step = shlex.join(["offspan", "explain", str(target), *other, "--text", "A comment"])
    console.print(f"Next:\n  {step}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan calibrate",
        description="Learn from gold spans how a model's word scores become spans, and save that "
        f"as a new model. It needs {FEWEST_COMMENTS} comments; a few hundred are better.",
    )
    parser.add_argument("model", metavar="MODEL", help="a model folder")
    parser.add_argument("spans", type=Path, metavar="SPAN_FILE", help="comments with gold spans")
    parser.add_argument(
        "--output", type=Path, required=True, metavar="NEW_MODEL", help="a folder to create"
    )
    parser.add_argument("--method", help="the one to calibrate; by default, the model's own")
    parser.add_argument("--task", help="the task that the spans belong to, if there are several")
    parser.add_argument("--limit", type=int, metavar="N", help="use only this many comments")
    parser.add_argument("--json", action="store_true", help="print one JSON object, not a table")
    parser.add_argument("--device", help="cpu, cuda, cuda:1 or mps; by default a GPU if any")
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="CLASS_OR_PACKAGE",
        help="let the model import its own parts from here; may be repeated",
    )
    table_options.add_span_options(table_options.add_column_options(parser, "reading SPAN_FILE"))
    return parser


def _verdict(report: Mapping[str, Any], target: Path) -> Iterator[str]:
    gain, baseline = report["gain"], report["strongest_baseline"]
    change = f"{gain['char_f1']:+.3f} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f})"
    if gain["char_f1"] <= 0:
        yield f"No gain: character F1 changes by {change}. {target} is a plain copy."
    else:
        doubt = " That may be chance; more comments would tell." * (gain["low"] <= 0)
        yield f"With the decoder {report['decoder']}, character F1 changes by {change}.{doubt}"
    if max(report[key]["char_f1"] for key in ("before", "after")) <= report[baseline]["char_f1"]:
        yield f"The baseline '{baseline.replace('_', ' ')}' scores at least as well here."
    if report["all_spans"]:
        yield "Every comment has a span, so they were scored as with `explain --all`."
