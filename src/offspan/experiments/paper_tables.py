"""What the two papers' tables share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from offspan.experiments.grids import Cell
from offspan.experiments.jobs import Job
from offspan.experiments.planning import Experiment
from offspan.experiments.runs import Run
from offspan.output.comparisons import Comparison, Row, Score

LABELS = ("Language", "System", "Encoder", "Source", "Tier", "Seeds", "Comments")

Labels = dict[str, str | int | None]


@dataclass(frozen=True)
class PaperTables:
    """A paper's tables, under the names of their files.

    Attributes:
        bar_names: The columns that name a row in the chart.
        charted: The measures of the main table that the chart shows.
        caveat: What someone who sees only the chart must know.
    """

    tables: Mapping[str, Comparison]
    notes: Sequence[str]
    bar_names: Sequence[str]
    charted: Sequence[str]
    caveat: str = ""


def published_row(labels: Labels, measures: Iterable[str], figures: Iterable[float]) -> Row:
    """A row of figures in [0, 1] that others measured."""
    scores = dict(zip(measures, map(Score, figures), strict=True))
    return Row({**labels, "Source": "published"}, scores)


def paper_labels(cell: Cell) -> Labels:
    """What the paper ran for a cell."""
    return {"System": cell.system, "Encoder": cell.encoder, "Tier": cell.tier}


def run_labels(experiment: Experiment, seeds: int, comments: int) -> Labels:
    """What we ran for a cell."""
    return paper_labels(experiment.cell) | {
        "Encoder": experiment.encoder,
        "Source": "our recipe" if experiment.cell.is_recipe else "this grid",
        "Tier": experiment.tier,
        "Seeds": seeds,
        "Comments": comments,
    }


def baseline_labels(name: str, comments: int, tier: str = "zero-shot") -> Labels:
    """A trivial baseline, as our runs measured it."""
    system = name.replace("_", " ")
    return {"System": system, "Source": "trivial baseline", "Tier": tier, "Comments": comments}


def jobs_under(cell: Cell, grid: Sequence[Cell], jobs: Sequence[Job]) -> list[Job]:
    """The jobs whose row follows a cell's published one.

    A run with another encoder reproduces no published row, so it follows the last similar one.
    """

    def place(experiment: Experiment) -> Cell:
        if experiment.keeps_encoder:
            return experiment.cell
        return next(each for each in reversed(grid) if each.name_without_encoder == experiment.name)

    return [job for job in jobs if place(job.experiment) == cell]


def by_count(runs: Iterable[Run], count: Callable[[Run], int]) -> Iterator[tuple[int, list[Run]]]:
    """The runs that were scored on each number of comments, since only those can be averaged."""
    groups: dict[int, list[Run]] = {}
    for run in runs:
        groups.setdefault(count(run), []).append(run)
    return ((comments, alike) for comments, alike in groups.items() if comments)
