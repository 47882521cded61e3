"""Reading runs from their folders, and tabulating them over seeds: `offspan.compare`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from os.path import commonprefix
from pathlib import Path
from typing import Any

from offspan.errors import (
    OffspanError,
    as_path,
    listing,
    path_listing,
    reporting_file_errors,
    require,
)
from offspan.output.comparisons import Comparison, Row, Score, as_markdown, write_comparisons_csv
from offspan.output.files import check_output, replacing_text
from offspan.output.run_folder import CONFIG_FILE, RunFolder
from offspan.output.score_tables import SAMPLE_NOTE
from offspan.scoring.baselines import SPAN_BASELINES
from offspan.scoring.labels import LABEL_BASELINES
from offspan.training.api import PathLike
from offspan.training.settings import Settings, differences, settings_of

_MEASURES = {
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
_STAGES = {"test": "test", "val": "validation"}
_TITLES = {"labels": "Comment labels", "spans": "Spans"}
_LABELS = ("Run", "Method", "Runs", "Comments")
_FLAGGED = "mark_flagged"


@dataclass(frozen=True)
class Run:
    """What a folder says about its run.

    Attributes:
        settings: `None` if there is no config, as when `test` was given a `--run_dir` of its own.
    """

    folder: Path
    metrics: Mapping[str, float]
    settings: Settings | None
    seed: int | None

    @classmethod
    def read(cls, folder: Path) -> "Run":
        """The run in a folder. What is missing is left empty, and what is damaged is an error."""
        files = RunFolder(folder)
        metrics = files.read_metrics()
        if not files.config.exists():
            return cls(folder, metrics, None, None)
        config = files.read_config()
        return cls(folder, metrics, settings_of(config), config["seed_everything"])

    @property
    def is_unfinished(self) -> bool:
        files = RunFolder(self.folder)
        return files.checkpoints.is_dir() and not files.is_finished()

    def label_counts(self, stage: str) -> Counter[str]:
        """How many comments each task's labels were scored on."""
        counts: Counter[str] = Counter()
        for key, count in self._under(f"{stage}/count/").items():
            counts[key.partition("/")[0]] += round(count)
        return counts

    def span_counts(self, stage: str) -> dict[str, int]:
        """How many comments each `[TASK/]METHOD` with a character F1 was scored on."""
        return {
            system: round(count)
            for method, count in self._under(f"{stage}/comments/").items()
            for system in self._under(f"{stage}/char_f1/")
            if f"/{system}".endswith(f"/{method}")
        }

    def _under(self, prefix: str) -> dict[str, float]:
        return {k.removeprefix(prefix): v for k, v in self.metrics.items() if k.startswith(prefix)}


@dataclass(frozen=True)
class _Scoring:
    """What was scored, and on which comments. Runs are averaged only where this agrees."""

    kind: str
    stage: str
    method: str | None
    comments: int | None


@dataclass(frozen=True)
class Group(_Scoring):
    """One experiment's label scores, or its span scores by one method, over its runs."""

    name: str
    runs: Sequence[str]
    seeds: Sequence[int | None]
    scores: Mapping[str, Score]
    baselines: Mapping[str, Mapping[str, Score]]


@dataclass(frozen=True)
class ComparedRuns:
    """The scores of each experiment, and what a reader of them should know."""

    groups: Sequence[Group]
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        """The object that `compare --json` prints."""
        return {"rows": list(map(asdict, self.groups)), "notes": list(self.notes)}

    def tables(self) -> list[Comparison]:
        """A table for each kind of score. Test and validation scores never share one."""
        tables = []
        for stage, stage_name in _STAGES.items():
            for kind, title in _TITLES.items():
                groups = [x for x in self.groups if (x.stage, x.kind) == (stage, kind)]
                if rows := list(_rows(groups)):
                    measures = list(_MEASURES[kind].values())
                    tables.append(Comparison(f"{title}, {stage_name}", _LABELS, measures, rows))
        return tables


@reporting_file_errors()
def compare(
    runs: PathLike | Iterable[PathLike], *, output: PathLike | None = None
) -> dict[str, Any]:
    """Tabulate the scores of runs, beside those of the trivial baselines.

    Runs that differ only in their seed, logging or hardware are one row.

    Args:
        runs: The folders of the runs.
        output: Also write the tables to this `.md` or `.csv` file.

    Returns:
        What `offspan compare --json` prints: `rows`, and `notes` on what they do not show. A row's
        `scores` give the `mean` and `sd` of each measure, and so does each of its `baselines`.

    Example:
        >>> row, *_ = offspan.compare(["runs/seed1", "runs/seed2"])["rows"]
        >>> row["name"], row["kind"], list(row["scores"]["macro_f1"])
        ('seed{1,2}', 'labels', ['mean', 'sd'])
    """
    return compare_runs(runs, output).to_dict()


def compare_runs(
    runs: PathLike | Iterable[PathLike], output: PathLike | None = None
) -> ComparedRuns:
    """`compare`, with its outcome as an object."""
    given = runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    folders = list(map(as_path, given))
    require(bool(folders), "There are no runs to compare. Pass the folder of at least one.")
    file = None if output is None else as_path(output)
    if file:
        require(
            file.suffix.lower() in (".md", ".csv") and not file.is_dir(),
            f"`offspan compare` cannot write {file}. Name a .md or .csv file, or pass --json.",
        )
        check_output(file, folders)
    found = _read_runs(folders)
    groups = _group_runs(found)
    require(
        bool(groups),
        f"There are no scores in {path_listing(run.folder for run in found)}. "
        "A run has some after its first validation.",
    )
    compared = ComparedRuns(groups, _notes_on(found, groups))
    if file:
        with replacing_text(file) as stream:
            if file.suffix.lower() == ".md":
                stream.write(as_markdown(compared.tables(), compared.notes))
            else:
                write_comparisons_csv(compared.tables(), stream)
    return compared


def mean_scores(runs: Sequence[Run], keys: Mapping[str, str]) -> dict[str, Score]:
    """For each name, the mean and spread of its metric. One that some run lacks is left out."""
    return {
        name: Score.of([run.metrics[key] for run in runs])
        for name, key in keys.items()
        if runs and all(key in run.metrics for run in runs)
    }


def _read_runs(folders: Iterable[Path]) -> list[Run]:
    """The run in each folder. A folder that is named twice counts once."""
    runs: dict[Path, Run] = {}
    for folder in folders:
        require(folder.exists(), f"There is no folder {folder}. Pass the --run_dir of a run.")
        if not _is_run(folder):
            raise OffspanError(f"{folder} is not a run's folder. {_fix(folder)}")
        runs.setdefault(folder.resolve(), Run.read(folder))
    return list(runs.values())


def _is_run(folder: Path) -> bool:
    files = RunFolder(folder)
    return files.config.is_file() or files.metrics.is_file()


def _fix(folder: Path) -> str:
    if folder.is_dir() and (inner := sorted(filter(_is_run, folder.iterdir()))):
        return f"Name the runs inside it, such as {inner[0]}."
    if _is_run(folder.parent):
        return f"Did you mean {folder.parent}?"
    files = RunFolder(folder)
    return f"Pass a --run_dir, which holds {files.config.name} and {files.metrics.name}."


def _group_runs(runs: Sequence[Run]) -> list[Group]:
    """The groups in the order of their first runs. Test scores replace validation scores."""
    names, settings = _names(runs), [run.settings for run in runs]
    members: dict[tuple[int, _Scoring], list[Run]] = {}
    for run in runs:
        first = runs.index(run) if run.settings is None else settings.index(run.settings)
        for scoring in _scorings(run):
            members.setdefault((first, scoring), []).append(run)
    return [
        _group(_joined([names[run.folder] for run in alike]), scoring, alike)
        for (_, scoring), alike in members.items()
    ]


def _notes_on(runs: Sequence[Run], groups: Sequence[Group]) -> list[str]:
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


def _scorings(run: Run) -> Iterator[_Scoring]:
    if stage := next((each for each in _STAGES if f"{each}/macro_f1" in run.metrics), None):
        yield _Scoring("labels", stage, None, max(run.label_counts(stage).values(), default=None))
    if stage := next(filter(run.span_counts, _STAGES), None):
        yield from (_Scoring("spans", stage, *each) for each in run.span_counts(stage).items())


def _group(name: str, scoring: _Scoring, runs: Sequence[Run]) -> Group:
    measures = list(_MEASURES[scoring.kind])
    if scoring.kind == "labels" and len(runs[0].label_counts(scoring.stage)) == 1:
        measures.remove("instance_f1")  # With one task, it is the same as micro F1.

    def scores(baseline: str | None = None) -> dict[str, Score]:
        end = "".join(f"/{part}" for part in (scoring.method, baseline) if part)
        return mean_scores(runs, {each: f"{scoring.stage}/{each}{end}" for each in measures})

    baselines = SPAN_BASELINES if scoring.method else LABEL_BASELINES
    return Group(
        **vars(scoring),
        name=name,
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


def _rows(groups: Sequence[Group]) -> Iterator[Row]:
    """The groups that were scored on the same comments, and under them their baselines."""
    blocks: dict[object, list[Group]] = {}
    for group in groups:
        means = (round(s.mean, 5) for x in _shared_baselines(group).values() for s in x.values())
        blocks.setdefault((group.comments, *means), []).append(group)
    for block in blocks.values():
        # This baseline depends on a model's labels, so it follows that model's methods.
        for _, run in groupby(block, key=lambda x: (x.name, x.baselines.get(_FLAGGED))):
            methods = list(run)
            for group in methods:
                labels = {"Run": group.name, "Method": group.method, "Runs": len(group.runs)}
                yield _row(group, labels, group.scores)
            if flagged := methods[0].baselines.get(_FLAGGED):
                yield _row(methods[0], {"Run": "(mark flagged)"}, flagged)
        for name, scores in _shared_baselines(block[0]).items():
            # These baselines have no seed, so a spread of 0 would say nothing.
            steady = {key: Score(score.mean, score.sd or None) for key, score in scores.items()}
            yield _row(block[0], {"Run": f"({name.replace('_', ' ')})"}, steady)


def _shared_baselines(group: Group) -> dict[str, Mapping[str, Score]]:
    """The baselines that are the same for every model."""
    return {name: scores for name, scores in group.baselines.items() if name != _FLAGGED}


def _row(group: Group, labels: Mapping[str, str | int | None], scores: Mapping[str, Score]) -> Row:
    named = {_MEASURES[group.kind][key]: score for key, score in scores.items()}
    return Row({**labels, "Comments": group.comments}, named)
