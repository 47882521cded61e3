"""`offspan score`: score a file of predictions against a gold file, or compare two."""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from offspan.cli import table_options
from offspan.output.score_tables import label_tables
from offspan.output.terminal import messages, print_scores
from offspan.reading.options import column, layout_and_rules
from offspan.review.scores import ScoreOptions, score_predictions
from offspan.schema import Task
from offspan.scoring.intervals import (
    ENOUGH_COMMENTS,
    ENOUGH_RESAMPLES,
    LABEL_HEADLINES,
    RESAMPLES,
    SPAN_HEADLINES,
    WORD_HEADLINES,
)
from offspan.scoring.reports import OTHER, PREDICTIONS, ScoreReport, Scores

_HEADINGS = {"low": "95% low", "high": "95% high", "p_value": "p-value"}
_SMALLEST_P = 0.001  # A table has three decimals, and no p-value is 0.


def main(arguments: list[str]) -> None:
    """Run the command."""
    given = _parser().parse_intermixed_args(arguments)
    layout, rules = layout_and_rules(table_options.reading_arguments(given))
    options = ScoreOptions(layout, rules, given.by, given.join, given.task, given.resamples)
    scored = score_predictions(given.gold, given.predictions, given.other, options)
    if given.json:
        print(json.dumps(scored.to_dict()))
        return
    _print_report(scored.overall, scored.tasks)
    _print_groups(f"By {given.by}", scored.groups, scored.tasks)
    _print_cautions(scored.overall, scored.groups, scored.tasks, given.resamples)


def _print_report(report: ScoreReport, tasks: Sequence[Task]) -> None:
    """Print the scores beside the baselines, then the intervals and the differences."""
    title = f"Comments scored: {report.comments:,}"
    columns = {name: dict(system.scores) for name, system in report.systems.items()}
    for name in report.systems if report.strongest_baseline else ():
        columns[name]["gain_over_strongest"] = report.gain_over_strongest(name)
    columns |= {_spoken(name): dict(scores) for name, scores in report.baselines.items()}
    for name, table in (label_tables(title, columns, tasks) if tasks else {title: columns}).items():
        print_scores(name, table)

    # With one task, instance F1 is the same as micro F1.
    headlines = LABEL_HEADLINES[len(tasks) == 1 :] if tasks else SPAN_HEADLINES
    for name, system in report.systems.items():
        rows = {
            measure: {"score": system.scores[measure], **system.intervals[measure]}
            for measure in headlines
            if measure in system.intervals
        }
        _print_rows(f"Intervals of {name}", rows)
    for rival, gaps in _differences_to_show(report).items():
        rows = {measure: dict(gaps[measure]) for measure in headlines if measure in gaps}
        _print_rows(f"Predictions minus {rival}", rows)


def _print_groups(title: str, groups: Mapping[str, ScoreReport], tasks: Sequence[Task]) -> None:
    """For each task, print tables with a row for each group."""
    names = {group: group for group in groups}
    for task in [*tasks] if tasks else [None]:
        heading = f"{title}, for {task.name}" if task and len(tasks) > 1 else title
        rows = {x: _label_row(y, task) if task else _span_row(y) for x, y in groups.items()}
        _print_rows(heading, rows, names)
        intervals: dict[str, dict[str, Scores]] = {}
        gaps: dict[str, dict[str, Scores]] = {}
        for group, report in groups.items():
            system, (key, measure) = report.systems[PREDICTIONS], _main_measure(report, task)
            if key in system.intervals:
                row = {"score": system.scores[key], **system.intervals[key]}
                intervals.setdefault(f"intervals of {measure}", {})[group] = row
            row = dict(system.differences.get(OTHER, {}).get(key, {}))
            gaps.setdefault(f"{measure} of predictions minus other", {})[group] = row
        for subject, table in (intervals | gaps).items():
            _print_rows(f"{heading}: {subject}", table, names)


def _print_cautions(
    report: ScoreReport, groups: Mapping[str, ScoreReport], tasks: Sequence[Task], resamples: int
) -> None:
    """Print on standard error what a reader of the tables should know."""
    lines = list(_cautions_on_scores(report, tasks))
    if any(_has_one_gold_label(group, task) for group in groups.values() for task in tasks):
        lines.append("A group with only one gold label shows its accuracy in place of macro F1.")
    if resamples:
        lines += _cautions_on_intervals(report, groups, resamples)
    for line in lines:
        messages().print(line)


def _cautions_on_scores(report: ScoreReport, tasks: Sequence[Task]) -> Iterator[str]:
    if tasks and not any(task.clean for task in tasks):
        yield "For false alarms, say which labels are clean with --clean_labels."
    if report.strongest_baseline and report.gain_over_strongest(PREDICTIONS) <= 0:
        name = _spoken(report.strongest_baseline)
        yield f"The predictions do not beat the strongest baseline, which is {name}."
    gaps = report.systems[PREDICTIONS].differences.get(OTHER, {}).values()
    if gaps and not any(gap.get(key) for gap in gaps for key in ("difference", "low", "high")):
        yield "The predictions and the other score the same."


def _cautions_on_intervals(
    report: ScoreReport, groups: Mapping[str, ScoreReport], resamples: int
) -> Iterator[str]:
    if report.comments == 1:
        yield "One comment gives no interval."
    elif report.comments < ENOUGH_COMMENTS:
        yield f"With fewer than {ENOUGH_COMMENTS} comments, the intervals are too narrow."
    if any(group.comments < ENOUGH_COMMENTS for group in groups.values()):
        yield f"A group of fewer than {ENOUGH_COMMENTS} comments gets no interval."
    if resamples < ENOUGH_RESAMPLES:
        yield f"With fewer than {ENOUGH_RESAMPLES} resamples, the intervals are rough."


def _differences_to_show(report: ScoreReport) -> dict[str, Mapping[str, Scores]]:
    """By the rival's name in a title. A win over a weaker span baseline would only mislead."""
    differences = report.systems[PREDICTIONS].differences
    if not (strongest := report.strongest_baseline):
        repeated = differences.get("majority") == differences.get("always_clean")
        shown = (name for name in differences if not (repeated and name == "majority"))
        return {_spoken(name): differences[name] for name in shown}
    of_words = {k: v for k, v in differences.get("random", {}).items() if k in WORD_HEADLINES}
    return {
        OTHER: differences.get(OTHER, {}),
        f"{_spoken(strongest)}, the strongest baseline": differences.get(strongest, {}),
        "a random word": of_words,
    }


def _main_measure(report: ScoreReport, task: Task | None) -> tuple[str, str]:
    """The key and the name of the score that sums up a group."""
    if task is None:
        return "char_f1", "character F1"
    if _has_one_gold_label(report, task):
        return f"micro_f1/{task.name}", "accuracy"
    return f"macro_f1/{task.name}", "macro F1"


def _has_one_gold_label(report: ScoreReport, task: Task) -> bool:
    return sum(map(bool, _gold_counts(report, task).values())) == 1


def _gold_counts(report: ScoreReport, task: Task) -> dict[str, float]:
    scores = report.systems[PREDICTIONS].scores
    return {label: scores.get(f"count/{task.name}/{label}", 0) for label in task.labels}


def _span_row(report: ScoreReport) -> dict[str, float | None]:
    scores = report.systems[PREDICTIONS].scores
    return {
        "comments": report.comments,
        "character F1": scores["char_f1"],
        "strongest baseline": report.baselines[str(report.strongest_baseline)]["char_f1"],
        "clean marked": scores.get("clean_marked_share"),
        "top word": scores.get("top_word_hit"),
        "random word": report.baselines["random"].get("top_word_hit"),
    }


def _label_row(report: ScoreReport, task: Task) -> dict[str, float | None]:
    scores, counts = report.systems[PREDICTIONS].scores, _gold_counts(report, task)
    row: dict[str, float | None] = {"comments": sum(counts.values())}
    row |= dict.fromkeys(("accuracy", "macro F1", "majority"))
    key, measure = _main_measure(report, task)
    row[measure] = scores.get(key)
    # Where all comments have the same label, the majority baseline is always right.
    if not _has_one_gold_label(report, task):
        row["majority"] = report.baselines["majority"].get(key)
    if task.clean:
        row["clean"] = sum(counts[label] for label in task.clean)
        row["false alarms"] = scores.get(f"false_alarm_rate/{task.name}")
        row["abuse caught"] = scores.get(f"detection_rate/{task.name}")
    return row


def _print_rows(
    title: str,
    rows: Mapping[str, Mapping[str, float | None]],
    names: Mapping[str, str] | None = None,
) -> None:
    """Print a table that is given row by row, without its empty columns."""
    columns: dict[str, dict[str, float]] = {}
    for row, cells in rows.items():
        for key, value in cells.items():
            column = columns.setdefault(_HEADINGS.get(key, key), {})
            if value is not None:
                column[row] = max(value, _SMALLEST_P) if key == "p_value" else value
    if filled := {name: column for name, column in columns.items() if column}:
        print_scores(title, filled, rows=names)


def _spoken(name: str) -> str:
    return name.replace("_", " ")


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
        type=column,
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
