"""The tables of `offspan score`."""

from collections.abc import Mapping, Sequence

from offspan.cli.score_reports import OTHER, PREDICTIONS, Report, Scores
from offspan.corpora.columns import Column
from offspan.output.tables import label_tables
from offspan.output.terminal import print_scores
from offspan.schema import Task
from offspan.scoring.intervals import LABEL_HEADLINES, SPAN_HEADLINES

_HEADINGS = {"low": "95% low", "high": "95% high", "p_value": "p-value"}
_SMALLEST_P = 0.001  # a table has three decimals, and no p-value is 0


def print_report(report: Report, tasks: Sequence[Task]) -> None:
    """Print the scores beside the baselines, then the intervals and the differences."""
    title = f"Comments scored: {report.comments:,}"
    columns = {name: system.scores for name, system in report.systems.items()}
    columns |= {name.replace("_", " "): scores for name, scores in report.baselines.items()}
    for name, table in (label_tables(title, columns, tasks) if tasks else {title: columns}).items():
        print_scores(name, table)

    # With one task, instance F1 is micro F1.
    headlines = LABEL_HEADLINES[len(tasks) == 1 :] if tasks else SPAN_HEADLINES
    for name, system in report.systems.items():
        rows = {
            measure: {"score": system.scores[measure], **system.intervals[measure]}
            for measure in headlines
            if measure in system.intervals
        }
        _print_rows(f"Intervals of {name}", rows)
    differences = dict(report.systems[PREDICTIONS].differences)
    if differences.get("majority") == differences.get("always_clean"):
        differences.pop("majority", None)
    for rival, gaps in differences.items():
        rows = {measure: dict(gaps[measure]) for measure in headlines if measure in gaps}
        _print_rows(f"Predictions minus {rival.replace('_', ' ')}", rows)


def print_groups(by: Column, groups: Mapping[str, Report], tasks: Sequence[Task]) -> None:
    """For each task, tables with a row for each group."""
    names = {group: group for group in groups}
    systems = {group: report.systems[PREDICTIONS] for group, report in groups.items()}
    for task in [*tasks] if tasks else [None]:
        title = f"By {by}" + (f", for {task.name}" if task and len(tasks) > 1 else "")
        _print_rows(title, {x: _group_scores(each, task) for x, each in groups.items()}, names)
        key, measure = (f"macro_f1/{task.name}", "macro") if task else ("char_f1", "character")
        intervals = {
            group: {"score": system.scores[key], **system.intervals[key]}
            for group, system in systems.items()
            if key in system.intervals
        }
        _print_rows(f"{title}: intervals of {measure} F1", intervals, names)
        gaps = {x: system.differences.get(OTHER, {}).get(key, {}) for x, system in systems.items()}
        _print_rows(f"{title}: {measure} F1 of predictions minus other", gaps, names)


def _print_rows(
    title: str, rows: Mapping[str, Scores], names: Mapping[str, str] | None = None
) -> None:
    """Print a table that is given row by row, unless it is empty."""
    columns: dict[str, dict[str, float]] = {}
    for row, cells in rows.items():
        for key, value in cells.items():
            shown = max(value, _SMALLEST_P) if key == "p_value" else value
            columns.setdefault(_HEADINGS.get(key, key), {})[row] = shown
    if columns:
        print_scores(title, columns, rows=names)


def _group_scores(report: Report, task: Task | None) -> dict[str, float]:
    ours = report.systems[PREDICTIONS].scores
    scores: dict[str, float | None] = {"comments": report.comments}
    if task is None:
        scores["character F1"] = ours["char_f1"]
        scores["mark everything"] = report.baselines["mark_everything"]["char_f1"]
        scores["clean marked"] = ours.get("clean_marked_share")
    else:
        counts = {x: ours.get(f"count/{task.name}/{x}", 0) for x in task.labels}
        scores["comments"] = sum(counts.values())
        scores["macro F1"] = ours.get(f"macro_f1/{task.name}")
        scores["majority"] = report.baselines["majority"].get(f"macro_f1/{task.name}")
        if task.clean:
            scores["clean"] = sum(counts[label] for label in task.clean)
            scores["false alarms"] = ours.get(f"false_alarm_rate/{task.name}")
            scores["abuse caught"] = ours.get(f"detection_rate/{task.name}")
    return {name: score for name, score in scores.items() if score is not None}
