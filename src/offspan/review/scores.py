"""Scoring predictions against gold labels or spans: `offspan.score` and `offspan score`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Unpack

from offspan.errors import (
    listing,
    reporting_file_errors,
    require,
    require_number,
    require_one_of,
    warn,
)
from offspan.reading.columns import Column, CommentTable, Layout
from offspan.reading.gold import read_groups
from offspan.reading.inputs import Comments
from offspan.reading.labels import LabelRules
from offspan.reading.options import ReadingArguments, check_type, layout_and_rules
from offspan.reading.pairing import (
    check_task,
    flagged_rows,
    is_comma,
    pair_comma,
    pair_labels,
    pair_spans,
    wants_spans,
    word_scores,
)
from offspan.reading.scored_files import (
    joined_by_id,
    open_source,
    read_scored_file,
    repeated_for_annotators,
)
from offspan.schema import Task
from offspan.scoring.intervals import ENOUGH_COMMENTS, RESAMPLES
from offspan.scoring.reports import (
    OTHER,
    PREDICTIONS,
    LabelledComments,
    ScoreReport,
    score_labels,
    score_spans,
)
from offspan.scoring.spans import SpanPair
from offspan.tables import TableFile, fold_name

_MOST_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class ScoreOptions:
    """How to read the gold, and what to score. See `score` for the meaning of each."""

    layout: Layout
    rules: LabelRules
    by: Column | None
    join: Literal["position", "id"]
    task: str | None
    resamples: int

    def __post_init__(self) -> None:
        check_type("task", self.task, str | None, "a task's name")
        require(self.task is None or bool(self.task.strip()), "--task is empty. Name a task.")
        require_one_of("join", self.join, ("position", "id"))
        require_number("resamples", self.resamples, whole=True)
        require(
            0 <= self.resamples <= _MOST_RESAMPLES,
            f"--resamples must be from 1 to {_MOST_RESAMPLES:,}, or 0 for no intervals.",
        )


@dataclass(frozen=True)
class ScoredPredictions:
    """The scores on all comments and on each group. There are no `tasks` if spans were scored."""

    overall: ScoreReport
    groups: Mapping[str, ScoreReport]
    tasks: Sequence[Task]

    def to_dict(self) -> dict[str, Any]:
        """The object that `score --json` prints."""
        groups = {name: report.to_dict() for name, report in self.groups.items()}
        return self.overall.to_dict() | ({"by": groups} if groups else {})


@dataclass(frozen=True)
class _Scorer:
    """The gold rows that count, and a function that scores any of them with so many resamples."""

    rows: Sequence[int]
    score: Callable[[Sequence[int], int], ScoreReport]
    tasks: Sequence[Task] = ()


@reporting_file_errors()
def score(
    gold: Comments,
    results: Comments,
    other: Comments | None = None,
    *,
    by: Column | None = None,
    join: Literal["position", "id"] = "position",
    task: str | None = None,
    resamples: int = RESAMPLES,
    **reading: Unpack[ReadingArguments],
) -> dict[str, Any]:
    """Score a system's spans or labels against gold, beside trivial baselines.

    Args:
        gold: The right answers: a path, a list of Comments, or a pandas, polars or Arrow table.
        results: A system's answers: a list of Results, a path or a table.
        other: Another system's answers, to compare with.
        by: Also score each group of rows that share a value in this column.
        join: Pair the rows by their position, or by their IDs.
        task: Score only this task. If the gold has one column of labels, this names it.
        resamples: How often to resample the comments for intervals, or 0 for no intervals.
        reading: How to read the gold, as with the flags `--text_column`, `--label_map` and so on.

    Returns:
        What `score --json` prints: each measure by name, its interval, and the baselines' scores.

    Example:
        >>> offspan.score("test.csv", model.label(texts))["macro_f1"]
    """
    options = ScoreOptions(*layout_and_rules(reading), by, join, task, resamples)
    return score_predictions(gold, results, other, options).to_dict()


def score_predictions(
    gold: Comments, results: Comments, other: Comments | None, options: ScoreOptions
) -> ScoredPredictions:
    """`score`, with its options and its outcome as objects."""
    truths = read_scored_file(open_source(gold, "gold", options.task), options.layout)
    systems = {PREDICTIONS: _read_predictions(open_source(results, "results"), truths, options)}
    if other is not None:
        systems[OTHER] = _read_predictions(open_source(other, "other"), truths, options)
    if not is_comma(truths) and wants_spans(truths, systems[PREDICTIONS]):
        scorer = _span_scorer(truths, systems, options)
    else:
        scorer = _label_scorer(truths, systems, options)
    rows, resamples = scorer.rows, options.resamples
    if is_comma(truths) and (left_out := len(truths.table.rows) - len(rows)):
        warn(f"{truths.source}: rows that are not scored, since they repeat an ID: {left_out:,}.")
    by, sides = options.by, (truths, systems[PREDICTIONS])
    places = {} if by is None else read_groups(by, rows, *sides)
    groups = {name: [rows[place] for place in own] for name, own in places.items()}
    return ScoredPredictions(
        scorer.score(rows, resamples if len(rows) > 1 else 0),
        {
            name: scorer.score(members, resamples if len(members) >= ENOUGH_COMMENTS else 0)
            for name, members in groups.items()
        },
        scorer.tasks,
    )


def _read_predictions(file: TableFile, gold: CommentTable, options: ScoreOptions) -> CommentTable:
    predictions = read_scored_file(file, Layout(), gold)
    check_task(gold, predictions, options.task)
    _warn_of_corrections(predictions)
    if options.join == "id":
        # ComMA's own files repeat some IDs, and so does a file with a row for each annotator.
        return joined_by_id(gold, predictions, is_comma(gold) or bool(options.rules.annotators))
    return repeated_for_annotators(predictions, gold) if options.rules.annotators else predictions


def _span_scorer(
    gold: CommentTable, systems: Mapping[str, CommentTable], options: ScoreOptions
) -> _Scorer:
    pairs = {name: _span_pairs(gold, table, options) for name, table in systems.items()}

    def score_rows(rows: Sequence[int], resamples: int) -> ScoreReport:
        return score_spans({name: [x[row] for row in rows] for name, x in pairs.items()}, resamples)

    return _Scorer(list(pairs[PREDICTIONS]), score_rows)


def _span_pairs(
    gold: CommentTable, predictions: CommentTable, options: ScoreOptions
) -> dict[int, SpanPair]:
    pairs = pair_spans(gold, predictions, options.rules, options.task)
    flagged = flagged_rows(predictions, options.rules, options.task)
    if flagged is None:
        flagged = {row for row, pair in pairs.items() if pair.predicted}
    words = word_scores(predictions, {row: pair.text for row, pair in pairs.items()}, options.task)
    return {
        row: SpanPair(pair.text, pair.gold, pair.predicted, row in flagged, words.get(row))
        for row, pair in pairs.items()
    }


def _label_scorer(
    gold: CommentTable, systems: Mapping[str, CommentTable], options: ScoreOptions
) -> _Scorer:
    if is_comma(gold) and not gold.layout.labels:
        pairs = {name: pair_comma(gold, table) for name, table in systems.items()}
    else:
        pairs = {
            name: pair_labels(gold, table, options.rules, options.task)
            for name, table in systems.items()
        }
    tasks = {name: _chosen(each.tasks, options.task, gold.source) for name, each in pairs.items()}

    def score_rows(rows: Sequence[int], resamples: int) -> ScoreReport:
        labels = {
            name: LabelledComments(tasks[name], *zip(*(x.rows[row] for row in rows), strict=True))
            for name, x in pairs.items()
        }
        return score_labels(labels, resamples)

    names = {task.name for task in tasks[PREDICTIONS]}
    rows = [row for row, (truth, _) in pairs[PREDICTIONS].rows.items() if names & truth.keys()]
    return _Scorer(sorted(rows), score_rows, tasks[PREDICTIONS])


def _chosen(tasks: Sequence[Task], name: str | None, source: str) -> Sequence[Task]:
    if name is None or len(tasks) == 1:
        return tasks
    chosen = [task for task in tasks if fold_name(task.name) == fold_name(name)]
    names = listing(task.name for task in tasks)
    require(bool(chosen), f"{source} has no task {name}. Its tasks are: {names}.")
    return chosen


def _warn_of_corrections(table: CommentTable) -> None:
    columns = [n for n, name in enumerate(table.table.header) if name.startswith("decided_by")]
    if count := sum(any("correction" in r.cells[n] for n in columns) for r in table.table.rows):
        warn(
            f"{table.source}: answers that a moderator's correction gave: {count:,}. They flatter "
            "the scores. Score comments that nobody has corrected."
        )
