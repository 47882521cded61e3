"""`offspan score`: score a file of predictions against a gold file, or compare two."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from offspan.cli import table_options
from offspan.cli.score_reports import OTHER, PREDICTIONS, Report, label_report, span_report
from offspan.cli.score_tables import print_groups, print_report
from offspan.corpora.columns import Column, CommentTable, Layout
from offspan.corpora.scored.files import read_scored_file, repeated_for_annotators
from offspan.corpora.scored.labels import is_comma, pair_comma, pair_labels
from offspan.corpora.scored.spans import pair_spans, wants_spans
from offspan.errors import require
from offspan.output.terminal import messages
from offspan.schema import Task
from offspan.scoring.intervals import RESAMPLES
from offspan.tables import fold_name

# Below these, a bootstrap interval is too narrow to trust.
_ENOUGH_COMMENTS = 30
_ENOUGH_RESAMPLES = 200
_MOST_RESAMPLES = 1_000_000


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_intermixed_args(arguments)
    require(
        0 <= options.resamples <= _MOST_RESAMPLES,
        f"--resamples must be from 1 to {_MOST_RESAMPLES:,}, or 0 for no intervals.",
    )
    gold = read_scored_file(options.gold, table_options.layout_of(options))
    paths = {PREDICTIONS: options.predictions, OTHER: options.other}
    files = {name: read_scored_file(path, Layout()) for name, path in paths.items() if path}
    tasks, rows, score = _scorer(gold, files, options)
    groups = {} if options.by is None else _groups(gold, files[PREDICTIONS], options.by, rows)
    report = score(rows, options.resamples if len(rows) > 1 else 0)
    by_group = {
        name: score(members, options.resamples if len(members) >= _ENOUGH_COMMENTS else 0)
        for name, members in groups.items()
    }
    if options.json:
        by = {"by": {name: each.to_dict() for name, each in by_group.items()}} if groups else {}
        print(json.dumps(report.to_dict() | by))
        return
    print_report(report, tasks)
    if by_group:
        print_groups(options.by, by_group, tasks)
    if left_out := len(gold.table.rows) - len(rows):
        messages().print(
            f"Not scored, for no gold answer or a repeated ComMA ID: {left_out:,} rows."
        )
    if tasks and not any(task.clean for task in tasks):
        messages().print("For false alarms, say which labels are clean with --clean_labels.")
    for caution in _cautions(report, by_group, options):
        messages().print(caution)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan score",
        description="Score spans by character F1, ComMA labels by instance and micro F1, or any "
        "other labels, beside trivial baselines and with 95% intervals. Rows are paired by "
        "position. Each file may be offspan's output, or any table that training reads.",
    )
    parser.add_argument("gold", type=Path, metavar="GOLD", help="the right answers")
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a system's answers")
    parser.add_argument(
        "other", type=Path, nargs="?", metavar="OTHER", help="another system's, to compare with"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object, not tables")
    parser.add_argument(
        "--by",
        type=table_options.column,
        metavar="COLUMN",
        help="also score each group of rows that share a value, such as a language",
    )
    parser.add_argument(
        "--resamples",
        type=int,
        default=RESAMPLES,
        metavar="N",
        help="how often to resample the comments for intervals; 0 for none (default: %(default)s)",
    )
    table_options.add_label_options(table_options.add_column_options(parser, "reading GOLD"))
    return parser


def _scorer(
    gold: CommentTable, files: Mapping[str, CommentTable], options: argparse.Namespace
) -> tuple[Sequence[Task], list[int], Callable[[Sequence[int], int], Report]]:
    """The tasks, the rows that count, and what scores any of those rows with so many resamples."""
    rules = table_options.rules_of(options)
    if rules.annotators:
        files = {name: repeated_for_annotators(file, gold) for name, file in files.items()}
    if is_comma(gold) and not gold.layout.labels:
        pairs = {name: pair_comma(gold, file) for name, file in files.items()}
    elif wants_spans(gold, files[PREDICTIONS]):
        spans = {name: pair_spans(gold, file, rules) for name, file in files.items()}
        return (), list(spans[PREDICTIONS]), partial(span_report, spans)
    else:
        pairs = {name: pair_labels(gold, file, rules) for name, file in files.items()}
    return pairs[PREDICTIONS].tasks, sorted(pairs[PREDICTIONS].rows), partial(label_report, pairs)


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


def _cautions(
    report: Report, groups: Mapping[str, Report], options: argparse.Namespace
) -> Iterator[str]:
    """What a reader of the intervals and differences should know."""
    gaps = report.systems[PREDICTIONS].differences.get(OTHER, {}).values()
    if gaps and not any(gap.get(key) for gap in gaps for key in ("difference", "low", "high")):
        yield f"{options.predictions} and {options.other} score the same."
    if not options.resamples:
        return
    if report.comments == 1:
        yield "One comment gives no interval."
    elif report.comments < _ENOUGH_COMMENTS:
        yield f"With fewer than {_ENOUGH_COMMENTS} comments, the intervals are too narrow."
    if any(group.comments < _ENOUGH_COMMENTS for group in groups.values()):
        yield f"A group of fewer than {_ENOUGH_COMMENTS} comments gets no interval."
    if options.resamples < _ENOUGH_RESAMPLES:
        yield f"With fewer than {_ENOUGH_RESAMPLES} resamples, the intervals are rough."
