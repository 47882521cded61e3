"""`offspan score`: score a file of predictions against a gold file."""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from offspan.cli import table_options
from offspan.corpora.columns import Column, CommentTable, Layout
from offspan.corpora.scored.files import read_scored_file
from offspan.corpora.scored.labels import LabelPairs, is_comma, pair_comma, pair_labels
from offspan.corpora.scored.spans import SpanPair, pair_spans, wants_spans
from offspan.corpora.tables import fold_name
from offspan.output.tables import label_tables
from offspan.output.terminal import messages, print_scores
from offspan.schema import Task
from offspan.scoring.baselines import mark_at_random, mark_everything
from offspan.scoring.labels import label_scores, trivial_answers
from offspan.scoring.spans import mean_measures, span_measures


@dataclass(frozen=True)
class _Report:
    comments: int
    scores: Mapping[str, float]
    baselines: Mapping[str, Mapping[str, float]]

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return {**fields.pop("scores"), **fields}


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    gold = read_scored_file(options.gold, table_options.layout_of(options))
    predictions = read_scored_file(options.predictions, Layout())
    tasks, rows, score = _scorer(gold, predictions, options)
    report = score(rows)
    groups = {} if options.by is None else _groups(gold, predictions, options.by, rows)
    by_group = {name: score(members) for name, members in groups.items()}
    if options.json:
        by = {"by": {name: each.to_dict() for name, each in by_group.items()}} if groups else {}
        print(json.dumps(report.to_dict() | by))
        return
    _print_report(report, tasks)
    if by_group:
        _print_groups(options.by, by_group, tasks)
    if left_out := len(gold.table.rows) - len(rows):
        messages().print(
            f"Not scored, for no gold answer or a repeated ComMA ID: {left_out:,} rows."
        )
    if tasks and not any(task.clean for task in tasks):
        messages().print("For false alarms, say which labels are clean with --clean_labels.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan score",
        description="Score spans by character F1, ComMA labels by instance and micro F1, or any "
        "other labels, beside trivial baselines. Rows are paired by position. Either file may be "
        "offspan's output, or any table that training reads.",
    )
    parser.add_argument("gold", type=Path, metavar="GOLD", help="the right answers")
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a system's answers")
    parser.add_argument("--json", action="store_true", help="print one JSON object, not tables")
    parser.add_argument(
        "--by",
        type=table_options.column,
        metavar="COLUMN",
        help="also score each group of rows that share a value, such as a language",
    )
    table_options.add_label_options(table_options.add_column_options(parser, "reading GOLD"))
    return parser


def _scorer(
    gold: CommentTable, predictions: CommentTable, options: argparse.Namespace
) -> tuple[Sequence[Task], list[int], Callable[[Sequence[int]], _Report]]:
    """The tasks, the rows that count, and what scores any of those rows."""
    if is_comma(gold) and not gold.layout.labels:
        pairs = pair_comma(gold, predictions)
    elif wants_spans(gold, predictions):
        spans = pair_spans(gold, predictions)
        return (), list(spans), partial(_score_spans, spans)
    else:
        pairs = pair_labels(gold, predictions, table_options.rules_of(options))
    if pairs.warning:
        messages().print(f"warning: {pairs.warning}")
    return pairs.tasks, sorted(pairs.rows), partial(_score_labels, pairs)


def _score_spans(everything: Mapping[int, SpanPair], rows: Sequence[int]) -> _Report:
    pairs = [everything[row] for row in rows]
    scores = mean_measures(span_measures(pair.text, pair.gold, pair.predicted) for pair in pairs)
    baselines = {
        name: mean_measures(span_measures(pair.text, pair.gold, mark(pair.text)) for pair in pairs)
        for name, mark in (("mark_everything", mark_everything), ("random", mark_at_random))
    }
    if clean := [pair for pair in pairs if not pair.gold]:
        scores["clean_marked_share"] = sum(bool(pair.predicted) for pair in clean) / len(clean)
    return _Report(len(pairs), scores, baselines)


def _score_labels(pairs: LabelPairs, rows: Sequence[int]) -> _Report:
    truths, answers = zip(*(pairs.rows[row] for row in rows), strict=True)
    counts = {task.name: Counter(truth.get(task.name) for truth in truths) for task in pairs.tasks}
    baselines = {
        name: label_scores(pairs.tasks, truths, [answer] * len(rows))
        for name, answer in trivial_answers(pairs.tasks, counts).items()
    }
    return _Report(len(rows), label_scores(pairs.tasks, truths, answers), baselines)


def _groups(
    gold: CommentTable, predictions: CommentTable, by: Column, rows: Iterable[int]
) -> dict[str, list[int]]:
    """The rows under each value of a column, whatever its case and spacing."""
    only_predicted = isinstance(by, str) and predictions.table.has(by) and not gold.table.has(by)
    table = predictions if only_predicted else gold
    cells = table.cells(table.index(by))
    groups: dict[str, list[int]] = {}
    for row in rows:
        groups.setdefault(fold_name(cells[row]), []).append(row)
    return {
        cells[members[0]].strip() or "(empty)": members for _, members in sorted(groups.items())
    }


def _print_report(report: _Report, tasks: Sequence[Task]) -> None:
    title = f"Comments scored: {report.comments:,}"
    baselines = {name.replace("_", " "): scores for name, scores in report.baselines.items()}
    systems = {"predictions": report.scores, **baselines}
    for name, columns in (
        label_tables(title, systems, tasks) if tasks else {title: systems}
    ).items():
        print_scores(name, columns)


def _print_groups(by: Column, groups: Mapping[str, _Report], tasks: Sequence[Task]) -> None:
    """For each task, a table with a row for each group."""
    for task in [*tasks] if tasks else [None]:
        columns: dict[str, dict[str, float]] = {}
        for group, report in groups.items():
            for name, score in _group_scores(report, task).items():
                columns.setdefault(name, {})[group] = score
        title = f"By {by}" + (f", for {task.name}" if task and len(tasks) > 1 else "")
        print_scores(title, columns, rows={group: group for group in groups})


def _group_scores(report: _Report, task: Task | None) -> dict[str, float]:
    scores: dict[str, float | None] = {"comments": report.comments}
    if task is None:
        scores["character F1"] = report.scores["char_f1"]
        scores["mark everything"] = report.baselines["mark_everything"]["char_f1"]
        scores["clean marked"] = report.scores.get("clean_marked_share")
    else:
        counts = {x: report.scores.get(f"count/{task.name}/{x}", 0) for x in task.labels}
        scores["comments"] = sum(counts.values())
        scores["macro F1"] = report.scores.get(f"macro_f1/{task.name}")
        scores["majority"] = report.baselines["majority"].get(f"macro_f1/{task.name}")
        if task.clean:
            scores["clean"] = sum(counts[label] for label in task.clean)
            scores["false alarms"] = report.scores.get(f"false_alarm_rate/{task.name}")
            scores["abuse caught"] = report.scores.get(f"detection_rate/{task.name}")
    return {name: score for name, score in scores.items() if score is not None}
