"""What `offspan score` finds: scores, baselines, intervals and paired differences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from offspan.corpora.scored.labels import LabelPairs
from offspan.corpora.scored.spans import SpanPair
from offspan.scoring.baselines import mark_at_random, mark_everything
from offspan.scoring.intervals import (
    LABEL_HEADLINES,
    SPAN_HEADLINES,
    Bootstrap,
    bootstrap_labels,
    bootstrap_spans,
)
from offspan.scoring.labels import label_scores, trivial_answers
from offspan.scoring.spans import mean_measures, span_measures

PREDICTIONS, OTHER = "predictions", "other"


Scores = Mapping[str, float]


@dataclass(frozen=True)
class System:
    """What one file of predictions scored.

    Attributes:
        intervals: Each headline score's `low` and `high`.
        differences: By rival, then by headline score: the `difference`, and if the comments were
            resampled its `low`, `high` and `p_value`.
    """

    scores: Scores
    intervals: Mapping[str, Scores] = field(default_factory=dict)
    differences: Mapping[str, Mapping[str, Scores]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        extras = {"intervals": self.intervals, "differences": self.differences}
        return {**self.scores, **{name: each for name, each in extras.items() if each}}


@dataclass(frozen=True)
class Report:
    """The scores of `PREDICTIONS`, and of `OTHER` if there is one, on some comments."""

    comments: int
    systems: Mapping[str, System]
    baselines: Mapping[str, Scores]

    def to_dict(self) -> dict[str, Any]:
        other = {OTHER: self.systems[OTHER].to_dict()} if OTHER in self.systems else {}
        shared = {"comments": self.comments, "baselines": self.baselines}
        return self.systems[PREDICTIONS].to_dict() | shared | other


def span_report(
    files: Mapping[str, Mapping[int, SpanPair]], rows: Sequence[int], resamples: int
) -> Report:
    """Score these rows of each system's spans."""
    pairs = {system: [every[row] for row in rows] for system, every in files.items()}
    measures = {
        system: [span_measures(pair.text, pair.gold, pair.predicted) for pair in each]
        for system, each in pairs.items()
    }
    gold = [(pair.text, pair.gold) for pair in pairs[PREDICTIONS]]
    measures["mark_everything"] = [span_measures(x, spans, mark_everything(x)) for x, spans in gold]
    scores = {system: mean_measures(each) for system, each in measures.items()}
    scores["random"] = mean_measures(
        span_measures(x, spans, mark_at_random(x)) for x, spans in gold
    )
    for system, each in pairs.items():
        if marked := [bool(pair.predicted) for pair in each if not pair.gold]:
            scores[system]["clean_marked_share"] = sum(marked) / len(marked)
    bootstrap = bootstrap_spans(measures, resamples) if resamples else None
    return _report(len(rows), scores, list(measures), bootstrap)


def label_report(files: Mapping[str, LabelPairs], rows: Sequence[int], resamples: int) -> Report:
    """Score these rows of each system's labels."""
    # Each file keeps its own copy of the gold labels, whose spelling it may have changed.
    labels = {
        system: ([pairs.rows[row][0] for row in rows], [pairs.rows[row][1] for row in rows])
        for system, pairs in files.items()
    }
    tasks, truths = files[PREDICTIONS].tasks, labels[PREDICTIONS][0]
    counts = {task.name: Counter(truth.get(task.name) for truth in truths) for task in tasks}
    for name, answer in trivial_answers(tasks, counts).items():
        labels[name] = truths, [answer] * len(rows)
    scores = {
        name: label_scores(files[name].tasks if name in files else tasks, *sides)
        for name, sides in labels.items()
    }
    bootstrap = bootstrap_labels(list(counts), labels, resamples) if resamples else None
    return _report(len(rows), scores, list(labels), bootstrap)


def _report(
    comments: int,
    scores: Mapping[str, Scores],
    compared: Sequence[str],
    bootstrap: Bootstrap | None,
) -> Report:
    systems = {}
    for name in (PREDICTIONS, OTHER):
        if name not in scores:
            continue
        rivals = [x for x in compared if x not in (name, PREDICTIONS) and (bootstrap or x == OTHER)]
        intervals = bootstrap.intervals(name) if bootstrap else {}
        systems[name] = System(
            scores[name],
            {measure: asdict(interval) for measure, interval in intervals.items()},
            {rival: _differences(scores, name, rival, bootstrap) for rival in rivals},
        )
    baselines = {name: each for name, each in scores.items() if name not in systems}
    return Report(comments, systems, baselines)


def _differences(
    scores: Mapping[str, Scores], system: str, rival: str, bootstrap: Bootstrap | None
) -> dict[str, Scores]:
    comparisons = bootstrap.compare(system, rival) if bootstrap else {}
    return {
        measure: {
            "difference": score - scores[rival][measure],
            **(asdict(comparisons[measure]) if measure in comparisons else {}),
        }
        for measure, score in scores[system].items()
        if measure.partition("/")[0] in SPAN_HEADLINES + LABEL_HEADLINES
        and measure in scores[rival]
    }
