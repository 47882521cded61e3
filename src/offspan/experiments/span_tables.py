"""The span paper's Tables 5 and 6, with our runs and the baselines among its rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from offspan.experiments import paper_tables, published
from offspan.experiments.grids import GRIDS
from offspan.experiments.jobs import Job
from offspan.experiments.runs import Run, mean_scores
from offspan.output.comparisons import Comparison, Row, Score
from offspan.scoring.baselines import SPAN_BASELINES, strongest_baseline

_PAPER_METHODS = {"lime": "LIME", "ig": "IG"}
_OWN, _FLAGGED, _STRONGEST = "Own method", "Mark flagged", "Strongest baseline"
_METHOD_COLUMNS = (*_PAPER_METHODS.values(), _OWN)
_NOTES = (
    f"The published rows of the grid are from {published.SPAN_PAPER}: means of 5 seeds.",
    f"{_OWN} is a recipe's default explainer, or the way that a baseline marks text.",
    "The trivial baselines were measured on the same comments as the runs.",
    f"{_FLAGGED} marks the whole of each comment that the row's model flags. "
    f"{_STRONGEST} is the best score of that and of the trivial baselines.",
    "For the top word, the random baseline is the chance that any one word lies in a gold span.",
)


@dataclass(frozen=True)
class _Layout:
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
        return Comparison(self.title, paper_tables.LABELS, columns, body, percent=True)


_OVERALL = _Layout(
    "Table 5: character F1 on the test set", {"char_f1": ""}, published.SPANS_OVERALL
)
_BY_LENGTH = _Layout(
    "Table 6: character F1 by length in characters",
    {
        "char_f1_under_30": ", under 30",
        "char_f1_30_to_50": ", 30 to 50",
        "char_f1_over_50": ", over 50",
    },
    published.SPANS_BY_LENGTH,
)
_TOP_WORD = _Layout("How often the top word lies in a gold span", {"top_word_hit": ""}, {})


def span_tables(jobs: Sequence[Job]) -> paper_tables.PaperTables:
    """The tables of these finished jobs."""
    others = [
        paper_tables.published_row({"System": system, "Tier": tier}, [_OWN], [figure / 100])
        for system, (tier, figure) in published.SPANS_OTHERS.items()
    ]
    overall = [*_rows(jobs, _OVERALL), *others]
    tables = {
        "table5": _OVERALL.table(overall),
        "table6": _BY_LENGTH.table(list(_rows(jobs, _BY_LENGTH))),
    }
    if top_word := list(_rows(jobs, _TOP_WORD)):
        tables["top_word"] = _TOP_WORD.table(top_word)
    whole = published.SPAN_TEST_COMMENTS
    differs = any(row.labels.get("Comments", whole) != whole for row in overall)
    caveat = f"Some of our rows are not scored on the paper's {whole} comments." if differs else ""
    bar_names = ("System", "Encoder", "Tier")
    return paper_tables.PaperTables(tables, _NOTES, bar_names, _METHOD_COLUMNS, caveat)


def _rows(jobs: Sequence[Job], layout: _Layout) -> Iterator[Row]:
    baselines: dict[int, tuple[Run, str]] = {}
    for cell in GRIDS["spans"]:
        if figures := layout.figures.get(cell.config):
            labels, shares = paper_tables.paper_labels(cell), (x / 100 for x in figures)
            yield paper_tables.published_row(labels, layout.keys(_PAPER_METHODS), shares)
        if not (own := paper_tables.jobs_under(cell, GRIDS["spans"], jobs)):
            continue
        experiment = own[0].experiment
        method = experiment.methods[0]
        systems = {method: _OWN} if cell.is_recipe else _PAPER_METHODS
        for comments, runs in _by_comments(own, method):
            labels = paper_tables.run_labels(experiment, len(runs), comments)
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
                yield Row(paper_tables.baseline_labels(name, comments, tier), scores)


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


def _by_comments(jobs: Sequence[Job], method: str) -> Iterator[tuple[int, list[Run]]]:
    runs = (job.run() for job in jobs)
    return paper_tables.by_count(runs, lambda run: run.span_counts("test").get(method, 0))
