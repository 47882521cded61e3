"""Arranging a run's flat scores as tables with a column for each system."""

from collections.abc import Mapping, Sequence

from offspan.output.tables import Columns, label_tables
from offspan.schema import Task
from offspan.scoring.baselines import SPAN_BASELINES
from offspan.scoring.labels import LABEL_BASELINES
from offspan.scoring.spans import SPAN_MEASURES

_SPAN_MEASURES = (
    *SPAN_MEASURES,
    *("gain_over_strongest", "clean_marked_share", "comprehensiveness", "completeness_error"),
)


def score_tables(
    scores: Mapping[str, float], stage: str, tasks: Sequence[Task], methods: Sequence[str]
) -> dict[str, Columns]:
    """Each table under its title: some for the labels, and one for each method's spans."""
    per_task = ["", *(f"/{task.name}" for task in tasks)] if len(tasks) > 1 else [""]

    def columns(measures: Sequence[str], systems: Mapping[str, str]) -> Columns:
        rows = [measure + task for measure in measures for task in per_task]
        found = {
            name: {row: scores[key] for row in rows if (key := f"{stage}/{row}{end}") in scores}
            for name, end in systems.items()
        }
        return {name: column for name, column in found.items() if column}

    name = "validation" if stage == "val" else stage
    own = {key.removeprefix(f"{stage}/"): s for key, s in scores.items() if key.startswith(stage)}
    by_system = {"model": own}
    for baseline in LABEL_BASELINES:
        by_system[baseline.replace("_", " ")] = {
            key.rpartition("/")[0]: score
            for key, score in own.items()
            if key.endswith(f"/{baseline}")
        }
    tables = label_tables(f"Comment labels, {name}", by_system, tasks)
    for method in methods:
        systems = {method: f"/{method}"}
        systems |= {each.replace("_", " "): f"/{method}/{each}" for each in SPAN_BASELINES}
        count = int(scores.get(f"{stage}/comments/{method}", 0))
        tables[f"Spans by {method}, {count} {name} comments"] = columns(_SPAN_MEASURES, systems)
    return {title: table for title, table in tables.items() if table}
