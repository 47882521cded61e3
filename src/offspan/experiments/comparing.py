"""Tabulating runs, with the mean and the spread over seeds: `offspan.compare`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from offspan.errors import as_path, path_listing, reporting_file_errors, require
from offspan.experiments.groups import MEASURES, STAGES, Group, group_runs, notes_on
from offspan.experiments.runs import read_runs
from offspan.output.comparisons import Comparison, Row, Score, as_markdown, write_comparisons_csv
from offspan.output.files import check_output, replacing_text
from offspan.training.api import PathLike

_TITLES = {"labels": "Comment labels", "spans": "Spans"}
_LABELS = ("Run", "Method", "Runs", "Comments")
_FLAGGED = "mark_flagged"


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
        for stage, stage_name in STAGES.items():
            for kind, title in _TITLES.items():
                groups = [x for x in self.groups if (x.stage, x.kind) == (stage, kind)]
                if rows := list(_rows(groups)):
                    measures = list(MEASURES[kind].values())
                    tables.append(Comparison(f"{title}, {stage_name}", _LABELS, measures, rows))
        return tables


@reporting_file_errors()
def compare(
    runs: PathLike | Iterable[PathLike], *, output: PathLike | None = None
) -> dict[str, Any]:
    """Compare runs, and return what `compare --json` prints.

    Runs that differ only in their seed, logging or hardware are one row.

    Args:
        runs: The folders of the runs.
        output: Also write the tables to this `.md` or `.csv` file.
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
    found = read_runs(folders)
    groups = group_runs(found)
    require(
        bool(groups),
        f"There are no scores in {path_listing(run.folder for run in found)}. "
        "A run has some after its first validation.",
    )
    compared = ComparedRuns(groups, notes_on(found, groups))
    if file:
        with replacing_text(file) as stream:
            if file.suffix.lower() == ".md":
                stream.write(as_markdown(compared.tables(), compared.notes))
            else:
                write_comparisons_csv(compared.tables(), stream)
    return compared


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
    named = {MEASURES[group.kind][key]: score for key, score in scores.items()}
    return Row({**labels, "Comments": group.comments}, named)
