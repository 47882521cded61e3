"""The span paper's Tables 5 and 6, with our runs and the baselines among its rows."""

from collections.abc import Iterator, Mapping, Sequence

from offspan.cli.comparing.runs import SPAN_BASELINES, Run, mean_scores
from offspan.cli.reproducing import published, rows
from offspan.cli.reproducing.grids import GRIDS
from offspan.cli.reproducing.jobs import Job
from offspan.output.comparisons import Comparison, Row

_PAPER_METHODS = {"lime": "LIME", "ig": "IG"}
_OWN = "Own method"
# Each measure, with the end of its columns' names.
_OVERALL = {"char_f1": ""}
_BY_LENGTH = {
    "char_f1_under_30": ", under 30",
    "char_f1_30_to_50": ", 30 to 50",
    "char_f1_over_50": ", over 50",
}
_NOTES = (
    f"The published rows of the grid are from {published.SPAN_PAPER}: means of 5 seeds.",
    f"{_OWN} is a recipe's default explainer, or the way that a baseline marks text.",
    "The trivial baselines were measured on the same comments as the runs.",
)


def span_report(jobs: Sequence[Job]) -> rows.Report:
    """The tables of these finished jobs."""
    others = [
        rows.published_row({"System": system, "Tier": tier}, [_OWN], [figure / 100])
        for system, (tier, figure) in published.SPANS_OTHERS.items()
    ]
    overall = [*_rows(jobs, _OVERALL, published.SPANS_OVERALL), *others]
    by_length = list(_rows(jobs, _BY_LENGTH, published.SPANS_BY_LENGTH))
    tables = {
        "table5": _table("Table 5: character F1 on the test set", _OVERALL, overall),
        "table6": _table("Table 6: character F1 by length in characters", _BY_LENGTH, by_length),
    }
    whole = published.SPAN_TEST_COMMENTS
    differs = any(row.labels.get("Comments", whole) != whole for row in overall)
    caveat = f"Some of our rows are not scored on the paper's {whole} comments." if differs else ""
    return rows.Report(tables, _NOTES, ("System", "Encoder", "Tier"), caveat)


def _table(title: str, measures: Mapping[str, str], body: Sequence[Row]) -> Comparison:
    columns = [name + end for end in measures.values() for name in (*_PAPER_METHODS.values(), _OWN)]
    return Comparison(title, rows.LABELS, columns, body, percent=True)


def _rows(
    jobs: Sequence[Job], measures: Mapping[str, str], figures: Mapping[str, Sequence[float]]
) -> Iterator[Row]:
    def keys(systems: Mapping[str, str]) -> dict[str, str]:
        return {
            name + end: f"test/{measure}/{system}"
            for measure, end in measures.items()
            for system, name in systems.items()
        }

    baselines: dict[int, tuple[Run, str]] = {}
    for cell in GRIDS["spans"]:
        if not cell.is_recipe:
            shares = (figure / 100 for figure in figures[cell.config])
            yield rows.published_row(rows.paper_labels(cell), keys(_PAPER_METHODS), shares)
        if not (own := rows.jobs_under(cell, GRIDS["spans"], jobs)):
            continue
        experiment = own[0].experiment
        method = experiment.methods[0]
        systems = {method: _OWN} if cell.is_recipe else _PAPER_METHODS
        for comments, runs in _by_comments(own, method):
            labels = rows.run_labels(experiment, len(runs), comments)
            if cell.is_recipe:
                labels["System"] = f"{cell.system} ({method})"
            yield Row(labels, mean_scores(runs, keys(systems)))
            baselines.setdefault(comments, (runs[0], method))
    for comments, (run, method) in baselines.items():
        for name in SPAN_BASELINES:
            tier = "lexicon-assisted" if name == "lexicon" else "zero-shot"
            scores = mean_scores([run], keys({f"{method}/{name}": _OWN}))
            yield Row(rows.baseline_labels(name, comments, tier), scores)


def _by_comments(jobs: Sequence[Job], method: str) -> Iterator[tuple[int, list[Run]]]:
    runs = (job.run() for job in jobs)
    return rows.by_count(runs, lambda run: run.span_counts("test").get(method, 0))
