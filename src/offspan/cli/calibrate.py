"""`offspan calibrate`: fit a model's decoder to a few hundred comments with spans."""

import argparse
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rich.progress import track

from offspan.cli import table_options
from offspan.corpora.own.span_reading import read_span_comments
from offspan.corpora.tamil import OFFENSIVE
from offspan.corpora.tamil_splits import validation_lot
from offspan.errors import listing, require
from offspan.output.terminal import messages, print_scores
from offspan.schema import Comment, Span, Task
from offspan.scoring.baselines import mark_everything
from offspan.scoring.intervals import mean_interval
from offspan.scoring.spans import char_f1, mean_measures, span_measures
from offspan.tables import fold_name
from offspan.text.fingerprints import fingerprint

if TYPE_CHECKING:
    from offspan.explain.calibration import Calibration

FEWEST_COMMENTS, FEWEST_MARKED = 50, 25
_SHOWN = ("char_f1", "char_precision", "char_recall", "marked_share", "clean_marked_share")


def main(arguments: list[str]) -> None:
    """Run the command. Plain mistakes are refused before the model is loaded."""
    options = _parser().parse_args(arguments)
    source, target = options.model.expanduser(), options.output.expanduser()
    require(
        not (target.exists() or target.is_symlink())
        and source.resolve() not in target.resolve().parents,
        f"{target} exists or lies inside the model. Give --output a new folder.",
    )
    comments = _read(options)

    from offspan.explain.calibration import calibrate  # imports torch
    from offspan.explain.methods import Part
    from offspan.explain.readings import read
    from offspan.predictor import load

    model = load(source.absolute(), options.device, allow=options.allow)
    classifier, methods = model.classifier, model.methods
    name = options.method or methods.default
    method, task = methods.choose(name), _task(model.tasks, options.task)
    require(name in methods.by_name, f"--method must be one of {listing(methods.by_name)}.")
    comments = [replace(c, spans={task.name: next(iter(c.spans.values()))}) for c in comments]
    # If some have no gold span, telling the model which do would give the answer away.
    all_spans = all(comment.spans[task.name] for comment in comments)
    readings = track(
        read(classifier, comments, token_scores=method.uses_token_head),
        f"Explaining with {name}",
        console=messages(),
        transient=True,
        disable=not messages().is_terminal,
    )
    calibration = calibrate(classifier, method, task, readings, all_spans)
    report = _report(comments, task, calibration)
    if report["gain"]["char_f1"] > 0:
        methods = methods.with_calibrated(name, task, Part("learned", asdict(calibration.decoder)))
    model.methods = methods
    model.save(target)
    if options.json:
        print(json.dumps(report))
    else:
        systems = {
            key.replace("_", " "): report[key] for key in ("before", "after", "mark_everything")
        }
        print_scores(f"Spans by {name}, cross-validated on {len(comments):,} comments", systems)
    for line in _verdict(report, target, all_spans):
        messages().print(line)
    # The default stays, since the gain is over this method's own decoder only.
    other = [] if name == methods.default else ["--method", name]
    step = shlex.join(["offspan", "explain", str(target), *other, "--text", "A comment"])
    messages().print(f"Next:\n  {step}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan calibrate",
        description="Learn from gold spans how a model's word scores become spans, and save that "
        f"as a new model. It needs {FEWEST_COMMENTS} comments; a few hundred are better.",
    )
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run's model/ folder")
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


def _read(options: argparse.Namespace) -> list[Comment]:
    """Each text once, with its last spans. A repeat would be on both sides of a fold."""
    require(
        options.limit is None or options.limit >= FEWEST_COMMENTS,
        f"--limit is {options.limit}. It must be at least {FEWEST_COMMENTS}.",
    )
    task = replace(OFFENSIVE, name=options.task or OFFENSIVE.name)
    layout, rules = table_options.layout_of(options), table_options.rules_of(options)
    given, lines = read_span_comments(options.spans.expanduser(), task, layout, rules)
    distinct = {fingerprint(comment.text): comment for comment in given}.values()
    # Of the Tamil span file, a limit so takes the comments that training has left out.
    comments = sorted(distinct, key=lambda comment: validation_lot(comment.text))[: options.limit]
    marked = sum(bool(comment.spans[task.name]) for comment in comments)
    require(
        len(comments) >= FEWEST_COMMENTS and marked >= FEWEST_MARKED,
        f"{options.spans} gives {len(comments):,} different comments, {marked:,} of them with a "
        f"marked span. Calibrating needs at least {FEWEST_COMMENTS}, {FEWEST_MARKED} of them "
        "with a span; a few hundred are better.",
    )
    for line in lines:
        messages().print(line)
    return comments


def _task(tasks: Sequence[Task], given: str | None) -> Task:
    markable = [task for task in tasks if task.clean]
    require(bool(markable), "No label of this model is known to be clean, so it gives no spans.")
    chosen = [t for t in markable if given is None or fold_name(given) == fold_name(t.name)]
    require(
        len(chosen) == 1,
        f"Say which task the spans belong to with --task: {listing(t.name for t in markable)}.",
    )
    return chosen[0]


def _report(comments: Sequence[Comment], task: Task, calibration: "Calibration") -> dict[str, Any]:
    gold = [comment.spans[task.name] for comment in comments]

    def scores(found: Sequence[Sequence[Span]]) -> dict[str, float]:
        rows = zip(comments, gold, found, strict=True)
        measures = mean_measures(
            span_measures(comment.text, truth, spans)
            | ({} if truth else {"clean_marked_share": float(bool(spans))})
            for comment, truth, spans in rows
        )
        return {name: measures[name] for name in _SHOWN if name in measures}

    gains = [
        char_f1(after, truth) - char_f1(before, truth)
        for truth, before, after in zip(gold, calibration.before, calibration.after, strict=True)
    ]
    return {
        "comments": len(comments),
        "before": scores(calibration.before),
        "after": scores(calibration.after),
        "mark_everything": scores([mark_everything(comment.text) for comment in comments]),
        "gain": {"char_f1": fmean(gains), **asdict(mean_interval(gains))},
    }


def _verdict(report: Mapping[str, Any], target: Path, all_spans: bool) -> list[str]:
    gain, lines = report["gain"], []
    change = f"{gain['char_f1']:+.3f} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f})"
    if gain["char_f1"] <= 0:
        lines.append(f"No gain: character F1 changes by {change}. {target} is a plain copy.")
    else:
        doubt = " That may be chance; more comments would tell." * (gain["low"] <= 0)
        lines.append(f"Character F1 changes by {change}.{doubt}")
    if (
        max(report[key]["char_f1"] for key in ("before", "after"))
        <= report["mark_everything"]["char_f1"]
    ):
        lines.append("Marking everything scores at least as well on these comments.")
    if all_spans:
        lines.append("Every comment has a span, so they were scored as with `explain --all`.")
    return lines
