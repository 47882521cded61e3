"""The rows of a score table, for the terminal and the page alike."""

from collections.abc import Mapping

# In the order of a table's rows.
_MEASURE_NAMES = {
    "char_f1": "Character F1",
    "char_f1_under_30": "F1, under 30 characters",
    "char_f1_30_to_50": "F1, 30 to 50 characters",
    "char_f1_over_50": "F1, over 50 characters",
    "char_precision": "Character precision",
    "char_recall": "Character recall",
    "marked_share": "Share of text marked",
    "word_ap": "Word average precision",
    "word_auc": "Word ranking AUC",
    "clean_marked_share": "Clean comments marked",
    "comprehensiveness": "Probability drop if masked",
    "completeness_error": "Completeness error",
    "instance_f1": "Instance F1",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
}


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


def _measure_name(key: str) -> str:
    measure, _, task = key.partition("/")
    name = _MEASURE_NAMES.get(measure, measure)
    return f"{name}, {task}" if task else name


def _measure_rank(key: str) -> int:
    known = list(_MEASURE_NAMES)
    measure = key.partition("/")[0]
    return known.index(measure) if measure in known else len(known)


def _format_score(score: float | None) -> str:
    return "-" if score is None else f"{score:z.3f}"
