"""The scores of one or more systems, with baselines, intervals and paired differences."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from offspan.schema import Task
from offspan.scoring.baselines import baseline_measures, strongest_baseline
from offspan.scoring.intervals import (
    LABEL_HEADLINES,
    RESAMPLES,
    SPAN_HEADLINES,
    Bootstrap,
    bootstrap_labels,
    bootstrap_spans,
)
from offspan.scoring.labels import label_scores, trivial_answers
from offspan.scoring.spans import SpanPair, clean_marked_share, mean_measures

PREDICTIONS, OTHER = "predictions", "other"
"""The names of the systems that `offspan score` compares."""

Scores = Mapping[str, float]


@dataclass(frozen=True)
class LabelledComments:
    """Each comment's gold labels and one system's predicted labels, both by task name."""

    tasks: Sequence[Task]
    gold: Sequence[Mapping[str, str]]
    predicted: Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class SystemScores:
    """What one system scored.

    Attributes:
        intervals: Each headline score's `low` and `high`.
        differences: By rival, then by headline score: the `difference`, and if the comments were
            resampled its `low`, `high` and `p_value`. The rivals are the systems after this one,
            and the baselines if the comments were resampled.
    """

    scores: Scores
    intervals: Mapping[str, Scores]
    differences: Mapping[str, Mapping[str, Scores]]

    def to_dict(self) -> dict[str, Any]:
        extras = {"intervals": self.intervals, "differences": self.differences}
        return {**self.scores, **{name: each for name, each in extras.items() if each}}


@dataclass(frozen=True)
class ScoreReport:
    """The scores of some systems and of the baselines, all on the same comments.

    Attributes:
        strongest_baseline: For spans, the baseline with the highest character F1.
    """

    comments: int
    systems: Mapping[str, SystemScores]
    baselines: Mapping[str, Scores]
    strongest_baseline: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The first system's scores at the top level, and each other system under its name."""
        first, *others = self.systems
        fields = self.systems[first].to_dict()
        fields |= {"comments": self.comments, "baselines": self.baselines}
        if self.strongest_baseline:
            fields["strongest_baseline"] = self.strongest_baseline
            fields["gain_over_strongest"] = self.gain_over_strongest(first)
        return fields | {name: self.systems[name].to_dict() for name in others}

    def gain_over_strongest(self, system: str) -> float:
        """A system's character F1 minus that of the strongest baseline."""
        baseline = self.baselines[str(self.strongest_baseline)]
        return self.systems[system].scores["char_f1"] - baseline["char_f1"]


def score_spans(
    systems: Mapping[str, Sequence[SpanPair]],
    resamples: int = RESAMPLES,
    lexicon: Container[str] | None = None,
) -> ScoreReport:
    """Score the spans that each system found in the same comments, of which there must be some.

    Args:
        systems: The `mark_flagged` baseline marks the comments that the first system flags.
        resamples: How often to resample the comments for intervals, or 0 for no intervals.
        lexicon: The words that the `lexicon` baseline marks. Without them it is left out.
    """
    pairs = next(iter(systems.values()))
    baselines = baseline_measures(pairs, lexicon)
    rows = {name: [pair.measures() for pair in each] for name, each in systems.items()} | baselines
    clean = [place for place, pair in enumerate(pairs) if not pair.gold]
    # Without gold spans, F1 is 0 exactly when something is marked.
    scores = {
        name: mean_measures(each) | clean_marked_share([not each[i]["char_f1"] for i in clean])
        for name, each in rows.items()
    }
    bootstrap = bootstrap_spans(rows, resamples) if resamples else None
    return ScoreReport(
        len(pairs),
        _system_scores(list(systems), scores, bootstrap),
        {name: scores[name] for name in baselines},
        strongest_baseline({name: scores[name]["char_f1"] for name in baselines}),
    )


def score_labels(
    systems: Mapping[str, LabelledComments], resamples: int = RESAMPLES
) -> ScoreReport:
    """Score the labels that each system gave to the same comments.

    Each system brings its own copy of the gold labels, since it may spell them differently.
    """
    first = next(iter(systems.values()))
    counts = {t.name: Counter(labels.get(t.name) for labels in first.gold) for t in first.tasks}
    baselines = {
        name: LabelledComments(first.tasks, first.gold, [answer] * len(first.gold))
        for name, answer in trivial_answers(first.tasks, counts).items()
    }
    every = {**systems, **baselines}
    scores = {name: label_scores(x.tasks, x.gold, x.predicted) for name, x in every.items()}
    sides = {name: (each.gold, each.predicted) for name, each in every.items()}
    bootstrap = bootstrap_labels(list(counts), sides, resamples) if resamples else None
    return ScoreReport(
        len(first.gold),
        _system_scores(list(systems), scores, bootstrap),
        {name: scores[name] for name in baselines},
    )


def _system_scores(
    systems: Sequence[str], scores: Mapping[str, Scores], bootstrap: Bootstrap | None
) -> dict[str, SystemScores]:
    """`scores` holds the systems first, and then the baselines."""
    names = list(scores) if bootstrap else systems
    found = {}
    for place, name in enumerate(systems):
        intervals = bootstrap.intervals(name) if bootstrap else {}
        found[name] = SystemScores(
            scores[name],
            {measure: asdict(interval) for measure, interval in intervals.items()},
            {rival: _differences(scores, name, rival, bootstrap) for rival in names[place + 1 :]},
        )
    return found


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
