"""The two papers' tables and chart, with our runs and the baselines among the published rows."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from offspan.errors import OffspanError, listing
from offspan.experiments import published
from offspan.experiments.comparing import Run, mean_scores
from offspan.experiments.grids import GRIDS, LANGUAGES, Cell, Experiment, Job
from offspan.output.comparisons import (
    Comparison,
    Row,
    Score,
    as_markdown,
    write_chart,
    write_comparisons_csv,
)
from offspan.output.files import replacing_text, write_text
from offspan.output.score_tables import SAMPLE_NOTE
from offspan.scoring.baselines import SPAN_BASELINES, strongest_baseline
from offspan.scoring.labels import LABEL_BASELINES

MAIN_TABLE, CHART = "table5", "chart.png"
"""In both papers, Table 5 holds the main results."""
_LABELS = ("Language", "System", "Encoder", "Source", "Tier", "Seeds", "Comments")
_PAPER_METHODS = {"lime": "LIME", "ig": "IG"}
_OWN, _FLAGGED, _STRONGEST = "Own method", "Mark flagged", "Strongest baseline"
_METHOD_COLUMNS = (*_PAPER_METHODS.values(), _OWN)
_SPAN_NOTES: Sequence[str] = (
    f"The published rows of the grid are from {published.SPAN_PAPER}: means of 5 seeds.",
    f"{_OWN} is a recipe's default explainer, or the way that a baseline marks text.",
    "The trivial baselines were measured on the same comments as the runs.",
    f"{_FLAGGED} marks the whole of each comment that the row's model flags. "
    f"{_STRONGEST} is the best score of that and of the trivial baselines.",
    "For the top word, the random baseline is the chance that any one word lies in a gold span.",
)
_COMMA_NOTES = (
    f"The published rows of the grid are from {published.COMMA_PAPER}.",
    "Micro-averaged precision and recall equal micro F1, so they are not repeated.",
    "Dev scores are those of the checkpoint that the dev set chose.",
    "A model that trained on the dev set has no dev row.",
    "comma_best is one multilingual model, and the paper has a model for each language.",
    "Majority gives each task's commonest label among the comments that are scored.",
    "A tier counts span labels, of which ComMA has none. Every model learns from comment labels.",
)

_Labels = dict[str, str | int | None]


@dataclass(frozen=True)
class _SpanLayout:
    """A table of span scores.

    Attributes:
        measures: Each measure, with the end of its columns' names.
        figures: The published figures for each config, in percent and in the columns' order.
    """

    title: str
    measures: Mapping[str, str]
    figures: Mapping[str, Sequence[float]]

    def keys(self, systems: Mapping[str, str]) -> dict[str, str]:
        """Each column's key in `metrics.json`, given the name of each `METHOD[/BASELINE]`."""
        return {
            name + end: f"test/{measure}/{system}"
            for measure, end in self.measures.items()
            for system, name in systems.items()
        }

    def table(self, body: Sequence[Row]) -> Comparison:
        columns = [name + end for end in self.measures.values() for name in _METHOD_COLUMNS]
        columns += [_FLAGGED, _STRONGEST]
        return Comparison(self.title, _LABELS, columns, body, percent=True)


_OVERALL = _SpanLayout(
    "Table 5: character F1 on the test set", {"char_f1": ""}, published.SPANS_OVERALL
)
_BY_LENGTH = _SpanLayout(
    "Table 6: character F1 by length in characters",
    {
        "char_f1_under_30": ", under 30",
        "char_f1_30_to_50": ", 30 to 50",
        "char_f1_over_50": ", over 50",
    },
    published.SPANS_BY_LENGTH,
)
_TOP_WORD = _SpanLayout("How often the top word lies in a gold span", {"top_word_hit": ""}, {})


@dataclass(frozen=True)
class _CommaLayout:
    title: str
    stage: str
    measures: Mapping[str, str]
    figures: Mapping[str, Sequence[float]]

    def keys(self, end: str = "") -> dict[str, str]:
        return {name: f"{self.stage}/{key}{end}" for name, key in self.measures.items()}

    def comments(self, run: Run) -> int:
        return max(run.label_counts(self.stage).values(), default=0)


_DEV = _CommaLayout(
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
_TEST = _CommaLayout(
    "Table 5: results on the test set",
    "test",
    {"Micro F1": "micro_f1", "Instance F1": "instance_f1"},
    published.COMMA_TEST,
)


def write_report(
    paper: str, overrides: Sequence[str], output: Path, jobs: Sequence[Job]
) -> tuple[Mapping[str, Comparison], list[str]]:
    """Write the tables of every finished job, chosen or not. Return them, and their caveats."""
    finished = [job for job in jobs if _is_finished(job)]
    if paper == "spans":
        tables, notes = _span_tables(finished), _SPAN_NOTES
        charted, bar_names = list(_METHOD_COLUMNS), ("System", "Encoder", "Tier")
    else:
        tables = {"table4": _comma_table(finished, _DEV), "table5": _comma_table(finished, _TEST)}
        notes = _COMMA_NOTES
        charted, bar_names = list(_TEST.measures), ("Language", "System", "Encoder")
    caption, whole = "", published.SPAN_TEST_COMMENTS  # Some will see only the chart.
    counts = {row.labels.get("Comments", whole) for row in tables[MAIN_TABLE].rows}
    if any(job.experiment.settings.get("data.sample") for job in finished):
        caption = f"{SAMPLE_NOTE}."
    elif paper == "spans" and counts != {whole}:
        caption = f"Some of our rows are not scored on the paper's {whole} comments."
    caveats = [caption] if caption else []
    if overrides:
        caveats.append(f"Our runs depart from the shipped configs by: {shlex.join(overrides)}")
    wanted = (job for job in jobs if job.experiment.chosen or job.folder.exists())
    if left_out := listing(job.name for job in wanted if job not in finished):
        caveats.append(f"Left out, as failed, unfinished or made with other settings: {left_out}")
    lines = [*caveats, "± is the standard deviation over the seeds.", *notes]
    for name, table in tables.items():
        write_text(output / f"{name}.md", as_markdown([table], lines))
        with replacing_text(output / f"{name}.csv") as stream:
            write_comparisons_csv([table], stream)
    write_chart(output / CHART, replace(tables[MAIN_TABLE], measures=charted), bar_names, caption)
    return tables, caveats


def _is_finished(job: Job) -> bool:
    try:
        return not job.conflict() and not job.commands()
    except (OffspanError, OSError):
        return False


def _span_tables(jobs: Sequence[Job]) -> dict[str, Comparison]:
    others = [
        _published_row({"System": system, "Tier": tier}, [_OWN], [figure / 100])
        for system, (tier, figure) in published.SPANS_OTHERS.items()
    ]
    tables = {
        "table5": _OVERALL.table([*_span_rows(jobs, _OVERALL), *others]),
        "table6": _BY_LENGTH.table(list(_span_rows(jobs, _BY_LENGTH))),
    }
    if top_word := list(_span_rows(jobs, _TOP_WORD)):
        tables["top_word"] = _TOP_WORD.table(top_word)
    return tables


def _span_rows(jobs: Sequence[Job], layout: _SpanLayout) -> Iterator[Row]:
    baselines: dict[int, tuple[Run, str]] = {}
    for cell in GRIDS["spans"]:
        if figures := layout.figures.get(cell.config):
            labels, shares = _paper_labels(cell), (x / 100 for x in figures)
            yield _published_row(labels, layout.keys(_PAPER_METHODS), shares)
        if not (own := _jobs_under(cell, GRIDS["spans"], jobs)):
            continue
        experiment = own[0].experiment
        method = experiment.methods[0]
        systems = {method: _OWN} if cell.is_recipe else _PAPER_METHODS
        for comments, runs in _by_count([job.run() for job in own], partial(_span_count, method)):
            labels = _run_labels(experiment, len(runs), comments)
            if cell.is_recipe:
                labels["System"] = f"{cell.system} ({method})"
            if scores := mean_scores(runs, layout.keys(systems)):
                to_beat = _baselines_to_beat(runs, method) if layout is _OVERALL else {}
                yield Row(labels, scores | to_beat)
            baselines.setdefault(comments, (runs[0], method))
    for comments, (run, method) in baselines.items():
        for name in (each for each in SPAN_BASELINES if each != "mark_flagged"):
            tier = "lexicon-assisted" if name == "lexicon" else "zero-shot"
            if scores := mean_scores([run], layout.keys({f"{method}/{name}": _OWN})):
                yield Row(_baseline_labels(name, comments, tier), scores)


def _span_count(method: str, run: Run) -> int:
    return run.span_counts("test").get(method, 0)


def _baselines_to_beat(runs: Sequence[Run], method: str) -> dict[str, Score]:
    """Runs that were tested before all of today's baselines existed have none."""
    scores = mean_scores(runs, {name: f"test/char_f1/{method}/{name}" for name in SPAN_BASELINES})
    if "mark_flagged" not in scores:
        return {}
    strongest = scores[strongest_baseline({name: score.mean for name, score in scores.items()})]
    return {
        _FLAGGED: scores["mark_flagged"],
        _STRONGEST: Score(strongest.mean, strongest.sd or None),
    }


def _comma_table(jobs: Sequence[Job], layout: _CommaLayout) -> Comparison:
    if layout is _DEV:
        jobs = [job for job in jobs if not job.experiment.settings.get("data.train_on_dev")]
    body = [
        Row({"Language": name, **row.labels}, row.scores)
        for language, name in LANGUAGES.items()
        for row in _comma_rows(jobs, layout, language)
    ]
    return Comparison(layout.title, _LABELS, list(layout.measures), body)


def _comma_rows(jobs: Sequence[Job], layout: _CommaLayout, language: str) -> Iterator[Row]:
    baselines: dict[int, Run] = {}
    for cell in (each for each in GRIDS["comma"] if language in (each.language, *each.also_on)):
        if not cell.is_recipe:
            figures = layout.figures[cell.config]
            yield _published_row(_paper_labels(cell), layout.measures, figures)
        own = _jobs_under(cell, GRIDS["comma"], jobs)
        for comments, runs in _by_count((job.run(language) for job in own), layout.comments):
            labels = _run_labels(own[0].experiment, len(runs), comments)
            yield Row(labels, mean_scores(runs, layout.keys()))
            baselines.setdefault(comments, runs[0])
    for comments, run in baselines.items():
        for name in LABEL_BASELINES:
            scores = mean_scores([run], layout.keys(f"/{name}"))
            yield Row(_baseline_labels(name, comments), scores)
    if (layout, language) == (_TEST, "multi"):
        labels = {"System": "shared task's winner"}
        yield _published_row(labels, layout.measures, published.COMMA_WINNER)


def _published_row(labels: _Labels, measures: Iterable[str], figures: Iterable[float]) -> Row:
    """A row of figures in [0, 1] that others measured."""
    scores = dict(zip(measures, map(Score, figures), strict=True))
    return Row({**labels, "Source": "published"}, scores)


def _paper_labels(cell: Cell) -> _Labels:
    """What the paper ran for a cell."""
    return {"System": cell.system, "Encoder": cell.encoder, "Tier": cell.tier}


def _run_labels(experiment: Experiment, seeds: int, comments: int) -> _Labels:
    """What we ran for a cell."""
    return _paper_labels(experiment.cell) | {
        "Encoder": experiment.encoder,
        "Source": "our recipe" if experiment.cell.is_recipe else "this grid",
        "Tier": experiment.tier,
        "Seeds": seeds,
        "Comments": comments,
    }


def _baseline_labels(name: str, comments: int, tier: str = "zero-shot") -> _Labels:
    """A trivial baseline, as our runs measured it."""
    system = name.replace("_", " ")
    return {"System": system, "Source": "trivial baseline", "Tier": tier, "Comments": comments}


def _jobs_under(cell: Cell, grid: Sequence[Cell], jobs: Sequence[Job]) -> list[Job]:
    """The jobs whose row follows a cell's published one.

    A run with another encoder reproduces no published row, so it follows the last similar one.
    """

    def place(experiment: Experiment) -> Cell:
        if experiment.keeps_encoder:
            return experiment.cell
        return next(each for each in reversed(grid) if each.name_without_encoder == experiment.name)

    return [job for job in jobs if place(job.experiment) == cell]


def _by_count(runs: Iterable[Run], count: Callable[[Run], int]) -> Iterator[tuple[int, list[Run]]]:
    """The runs that were scored on each number of comments, since only those can be averaged."""
    groups: dict[int, list[Run]] = {}
    for run in runs:
        groups.setdefault(count(run), []).append(run)
    return ((comments, alike) for comments, alike in groups.items() if comments)
