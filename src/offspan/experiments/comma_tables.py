"""The ComMA paper's Tables 4 and 5, with our runs and the baselines among its rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from offspan.experiments import paper_tables, published
from offspan.experiments.grids import GRIDS, LANGUAGES
from offspan.experiments.jobs import Job
from offspan.experiments.runs import Run, mean_scores
from offspan.output.comparisons import Comparison, Row
from offspan.scoring.labels import LABEL_BASELINES

_NOTES = (
    f"The published rows of the grid are from {published.COMMA_PAPER}.",
    "Micro-averaged precision and recall equal micro F1, so they are not repeated.",
    "Dev scores are those of the checkpoint that the dev set chose.",
    "A model that trained on the dev set has no dev row.",
    "comma_best is one multilingual model, and the paper has a model for each language.",
    "Majority gives each task's commonest label among the comments that are scored.",
    "A tier counts span labels, of which ComMA has none. Every model learns from comment labels.",
)


@dataclass(frozen=True)
class _Layout:
    title: str
    stage: str
    measures: Mapping[str, str]
    figures: Mapping[str, Sequence[float]]

    def keys(self, end: str = "") -> dict[str, str]:
        return {name: f"{self.stage}/{key}{end}" for name, key in self.measures.items()}

    def comments(self, run: Run) -> int:
        return max(run.label_counts(self.stage).values(), default=0)


_DEV = _Layout(
    "Table 4: micro F1 on the dev set",
    "val",
    {
        "Aggression": "micro_f1/aggression",
        "Gender bias": "micro_f1/gender",
        "Communal bias": "micro_f1/communal",
        "Overall": "micro_f1",
    },
    published.COMMA_DEV,
)
_TEST = _Layout(
    "Table 5: results on the test set",
    "test",
    {"Micro F1": "micro_f1", "Instance F1": "instance_f1"},
    published.COMMA_TEST,
)


def comma_tables(jobs: Sequence[Job]) -> paper_tables.PaperTables:
    """The tables of these finished jobs."""
    tables = {"table4": _table(jobs, _DEV), "table5": _table(jobs, _TEST)}
    return paper_tables.PaperTables(
        tables, _NOTES, ("Language", "System", "Encoder"), list(_TEST.measures)
    )


def _table(jobs: Sequence[Job], layout: _Layout) -> Comparison:
    if layout is _DEV:
        jobs = [job for job in jobs if not job.experiment.settings.get("data.train_on_dev")]
    body = [
        Row({"Language": name, **row.labels}, row.scores)
        for language, name in LANGUAGES.items()
        for row in _rows(jobs, layout, language)
    ]
    return Comparison(layout.title, paper_tables.LABELS, list(layout.measures), body)


def _rows(jobs: Sequence[Job], layout: _Layout, language: str) -> Iterator[Row]:
    baselines: dict[int, Run] = {}
    for cell in (each for each in GRIDS["comma"] if language in (each.language, *each.also_on)):
        if not cell.is_recipe:
            figures = layout.figures[cell.config]
            yield paper_tables.published_row(
                paper_tables.paper_labels(cell), layout.measures, figures
            )
        own = paper_tables.jobs_under(cell, GRIDS["comma"], jobs)
        for comments, runs in paper_tables.by_count(
            (job.run(language) for job in own), layout.comments
        ):
            labels = paper_tables.run_labels(own[0].experiment, len(runs), comments)
            yield Row(labels, mean_scores(runs, layout.keys()))
            baselines.setdefault(comments, runs[0])
    for comments, run in baselines.items():
        for name in LABEL_BASELINES:
            scores = mean_scores([run], layout.keys(f"/{name}"))
            yield Row(paper_tables.baseline_labels(name, comments), scores)
    if (layout, language) == (_TEST, "multi"):
        labels = {"System": "shared task's winner"}
        yield paper_tables.published_row(labels, layout.measures, published.COMMA_WINNER)
