"""The rows of a score table, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence

from offspan.schema import Task

Columns = dict[str, dict[str, float]]

SAMPLE_NOTE = "On the embedded, model-labelled sample: a check that it runs, not a result"

# In the order of a table's rows.
_MEASURE_NAMES = {
    "char_f1": "Character F1",
    "char_f1_in_use": "F1 in use, flagged comments only",
    "gain_over_strongest": "F1 minus strongest baseline",
    "char_f1_under_30": "F1, under 30 characters",
    "char_f1_30_to_50": "F1, 30 to 50 characters",
    "char_f1_over_50": "F1, over 50 characters",
    "char_macro_f1": "Character macro F1",
    "char_precision": "Character precision",
    "char_recall": "Character recall",
    "marked_share": "Share of text marked",
    "top_word_hit": "Top word in a gold span",
    "word_ap": "Word average precision",
    "word_auc": "Word ranking AUC",
    "clean_marked_share": "Clean comments marked",
    "comprehensiveness": "Probability drop if masked",
    "completeness_error": "Completeness error",
    "instance_f1": "Instance F1",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "false_alarm_rate": "False alarms",
    "detection_rate": "Abuse caught",
    "threshold": "Threshold",
}
_LABEL_ROW = "label:"


def label_tables(
    title: str, systems: Mapping[str, Mapping[str, float]], tasks: Sequence[Task]
) -> dict[str, Columns]:
    """Under their titles, a summary of the label scores and tables by label and by source.

    Args:
        systems: The flat scores of the model, which comes first, and of the baselines.
    """
    rows = {} if len(tasks) == 1 else {m: m for m in ("instance_f1", "micro_f1", "macro_f1")}
    for measure in ("micro_f1", "macro_f1", "false_alarm_rate", "detection_rate", "threshold"):
        keys = [f"{measure}/{task.name}" for task in tasks]
        rows |= {measure: keys[0]} if len(tasks) == 1 else {key: key for key in keys}
    tables = {title: {name: _pick(scores, rows) for name, scores in systems.items()}}
    model, majority = next(iter(systems.values())), systems.get("majority", {})
    tables |= {f"Each label of {task.name}": _each_label(task, model, majority) for task in tasks}
    tables |= {f"Each source of {task.name}": _each_source(task, model) for task in tasks}
    filled = {name: {s: c for s, c in table.items() if c} for name, table in tables.items()}
    return {name: table for name, table in filled.items() if table}


def score_rows(
    columns: Mapping[str, Mapping[str, float]], rows: Mapping[str, str] | None = None
) -> list[list[str]]:
    """The body of a score table: each measure's name, then its value for each system.

    Args:
        columns: The measures of each system.
        rows: The measures to show, in order, with their names. By default all of them.
            A measure that no system has is left out.
    """
    present = dict.fromkeys(measure for scores in columns.values() for measure in scores)
    if rows is None:
        rows = {measure: _measure_name(measure) for measure in sorted(present, key=_measure_rank)}
    return [
        [name, *(_format_score(scores.get(measure)) for scores in columns.values())]
        for measure, name in rows.items()
        if measure in present
    ]


def _each_label(task: Task, model: Mapping[str, float], majority: Mapping[str, float]) -> Columns:
    def column(scores: Mapping[str, float], measure: str) -> dict[str, float]:
        keys = {_LABEL_ROW + label: f"{measure}/{task.name}/{label}" for label in task.labels}
        return _pick(scores, keys)

    return {
        "comments": {row: round(count) for row, count in column(model, "count").items()},
        "precision": column(model, "precision"),
        "recall": column(model, "recall"),
        "majority precision": column(majority, "precision"),
        "majority recall": column(majority, "recall"),
    }


def _each_source(task: Task, scores: Mapping[str, float]) -> Columns:
    sources = dict.fromkeys(key.split("/")[1] for key in scores if key.startswith("source/"))

    def column(measure: str, system: str = "") -> dict[str, float]:
        end = f"{measure}/{task.name}{system}"
        return _pick(scores, {_LABEL_ROW + name: f"source/{name}/{end}" for name in sources})

    return {
        "comments": {row: round(count) for row, count in column("comments").items()},
        "macro F1": column("macro_f1"),
        "majority macro F1": column("macro_f1", "/majority"),
        "false alarms": column("false_alarm_rate"),
        "abuse caught": column("detection_rate"),
    }


def _pick(scores: Mapping[str, float], keys: Mapping[str, str]) -> dict[str, float]:
    return {row: scores[key] for row, key in keys.items() if key in scores}


def _measure_name(key: str) -> str:
    if key.startswith(_LABEL_ROW):
        return key.removeprefix(_LABEL_ROW)
    measure, _, task = key.partition("/")
    name = _MEASURE_NAMES.get(measure, measure)
    return f"{name}, {task}" if task else name


def _measure_rank(key: str) -> int:
    known = list(_MEASURE_NAMES)
    measure = key.partition("/")[0]
    return known.index(measure) if measure in known else len(known)


def _format_score(score: float | None) -> str:
    if isinstance(score, int):
        return f"{score:,}"
    return "-" if score is None else f"{score:z.3f}"
