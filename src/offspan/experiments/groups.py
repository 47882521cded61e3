"""Averaging the runs that differ only in their seed, and saying what a reader should know."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path

from offspan.errors import listing
from offspan.experiments.runs import Run, mean_scores
from offspan.output.comparisons import Score
from offspan.output.tables import SAMPLE_NOTE
from offspan.runs.folder import CONFIG_FILE
from offspan.runs.settings import differences
from offspan.scoring.baselines import SPAN_BASELINES
from offspan.scoring.labels import LABEL_BASELINES

MEASURES = {
    "labels": {"macro_f1": "Macro F1", "micro_f1": "Micro F1", "instance_f1": "Instance F1"},
    "spans": {
        "char_f1": "Char F1",
        "gain_over_strongest": "Gain",
        "char_precision": "Precision",
        "char_recall": "Recall",
        "marked_share": "Text marked",
        "clean_marked_share": "Clean marked",
        "top_word_hit": "Top word",
    },
}
STAGES = {"test": "test", "val": "validation"}


@dataclass(frozen=True)
class Group:
    """One experiment's label scores, or its span scores by one method, over its runs."""

    name: str
    kind: str
    stage: str
    method: str | None
    comments: int | None
    runs: Sequence[str]
    seeds: Sequence[int | None]
    scores: Mapping[str, Score]
    baselines: Mapping[str, Mapping[str, Score]]


@dataclass(frozen=True)
class _Scoring:
    """What was scored, and on which comments. Runs are averaged only where this agrees."""

    kind: str
    stage: str
    method: str | None
    comments: int | None


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """The groups in the order of their first runs. Test scores replace validation scores."""
    names = _names(runs)
    members: dict[tuple[int, _Scoring], list[Run]] = {}
    for run in runs:
        first = next(place for place, other in enumerate(runs) if _are_alike(run, other))
        for scoring in _scorings(run):
            members.setdefault((first, scoring), []).append(run)
    return [
        _group(_joined([names[run.folder] for run in alike]), scoring, alike)
        for (_, scoring), alike in members.items()
    ]


def notes_on(runs: Sequence[Run], groups: Sequence[Group]) -> list[str]:
    """What the tables do not show."""
    names = _names(runs)
    stages = {run.folder: {scoring.stage for scoring in _scorings(run)} for run in runs}
    scored = [run for run in runs if stages[run.folder]]
    of_runs = {
        "Left out, for having no scores yet": [r for r in runs if not stages[r.folder]],
        "Only validation scores, until `offspan test --config RUN/config.yaml`": [
            run for run in runs if stages[run.folder] == {"val"}
        ],
        "Spans scored only in validation": [r for r in runs if len(stages[r.folder]) > 1],
        "Validated on comments that it trained on": [
            r for r in runs if "val" in stages[r.folder] and _is_set(r, "data.train_on_dev")
        ],
        "The fit has not finished": [run for run in scored if run.is_unfinished],
        f"Not grouped, for having no {CONFIG_FILE}": [
            run for run in scored if run.settings is None
        ],
        SAMPLE_NOTE: [run for run in scored if _is_set(run, "data.sample")],
    }
    notes = {note: [names[run.folder] for run in which] for note, which in of_runs.items()}
    notes["A seed occurs twice, so the spread is too small"] = list(
        dict.fromkeys(group.name for group in groups if len(set(group.seeds)) < len(group.seeds))
    )
    notes["Not compared with every baseline, until `offspan test` runs again"] = list(
        dict.fromkeys(g.name for g in groups if g.method and "gain_over_strongest" not in g.scores)
    )
    notes["The configs differ in"] = differences(*(r.settings for r in scored if r.settings))
    legend = []
    if any(len(group.runs) > 1 for group in groups):
        legend.append("± is the standard deviation over the runs.")
    if any("gain_over_strongest" in group.scores for group in groups):
        legend.append("Gain is Char F1 minus that of the strongest baseline.")
    return legend + [f"{note}: {listing(items)}." for note, items in notes.items() if items]


def _is_set(run: Run, setting: str) -> bool:
    return bool(run.settings and run.settings.get(setting))


def _are_alike(run: Run, other: Run) -> bool:
    return run is other or (run.settings is not None and run.settings == other.settings)


def _scorings(run: Run) -> Iterator[_Scoring]:
    if stage := next((each for each in STAGES if f"{each}/macro_f1" in run.metrics), None):
        yield _Scoring("labels", stage, None, max(run.label_counts(stage).values(), default=None))
    if stage := next(filter(run.span_counts, STAGES), None):
        yield from (_Scoring("spans", stage, *each) for each in run.span_counts(stage).items())


def _group(name: str, scoring: _Scoring, runs: Sequence[Run]) -> Group:
    measures = list(MEASURES[scoring.kind])
    if scoring.kind == "labels" and len(runs[0].label_counts(scoring.stage)) == 1:
        measures.remove("instance_f1")  # With one task, it is the same as micro F1.

    def scores(baseline: str | None = None) -> dict[str, Score]:
        end = "".join(f"/{part}" for part in (scoring.method, baseline) if part)
        return mean_scores(runs, {each: f"{scoring.stage}/{each}{end}" for each in measures})

    baselines = SPAN_BASELINES if scoring.method else LABEL_BASELINES
    return Group(
        name,
        **vars(scoring),
        runs=[str(run.folder) for run in runs],
        seeds=[run.seed for run in runs],
        scores=scores(),
        baselines={each: found for each in baselines if (found := scores(each))},
    )


def _names(runs: Sequence[Run]) -> dict[Path, str]:
    """Each folder's name, or its path where another has the same name."""
    names = {run.folder: run.folder.resolve().name for run in runs}
    uses = Counter(names.values())
    return {folder: name if uses[name] == 1 else str(folder) for folder, name in names.items()}


def _joined(names: Sequence[str]) -> str:
    """Several names as the shell would shorten them: `seed{1,2}`."""
    if len(names) == 1:
        return names[0]
    start = commonprefix(names).rstrip("0123456789")  # noqa: RUF071 (by characters, on purpose)
    return f"{start}{{{','.join(name.removeprefix(start) for name in names)}}}"
