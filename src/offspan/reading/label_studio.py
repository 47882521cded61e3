"""Label Studio's full export, in which a task may have several annotations."""

import json
from typing import Any

from offspan.errors import require
from offspan.reading.columns import CommentTable
from offspan.reading.span_cells import parse_list
from offspan.reading.span_columns import UNANNOTATED
from offspan.reading.votes import AnswerRows
from offspan.tables import Row, fold_name
from offspan.tables.records import LABEL_PREFIX

_COLUMN, _SPANS = "annotations", "spans"


def answer_rows(table: CommentTable, predicted: bool = False) -> AnswerRows:
    """A Label Studio export with a row for each annotation. Any other table stays as it is."""
    # Our results for such a file have its annotations beside the model's answers.
    is_result = predicted and bool(table.prefixed_columns())
    if not is_result:
        _refuse_bare_predictions(table)
    if is_result or not _is_label_studio(table):
        return AnswerRows(table, table.ids(), range(len(table.table.rows)))
    answers: list[dict[str, str]] = []
    origins, ground_truths = [], set()
    for origin, cell in enumerate(table.cells(column := table.index(_COLUMN))):
        for annotation in list(filter(_is_finished, parse_list(cell) or ())) or [None]:
            if annotation and annotation.get("ground_truth"):
                ground_truths.add(len(answers))
            answers.append(_cells(annotation["result"]) if annotation else {_SPANS: UNANNOTATED})
            origins.append(origin)
    choices = list(dict.fromkeys(name for cells in answers for name in cells if name != _SPANS))
    has_spans = not choices or any(c[_SPANS] not in ("[]", UNANNOTATED) for c in answers)
    added = [*choices, _SPANS] if has_spans else choices
    rows = []
    for origin, cells in zip(origins, answers, strict=True):
        row = table.table.rows[origin]
        data = (*row.cells[:column], "", *row.cells[column + 1 :])
        rows.append(Row(row.line, (*data, *(cells.get(name, "") for name in added))))
    # A task's data may have a column of the same name, with what was imported.
    replaced = set(map(fold_name, added))
    replaced |= {name.removeprefix(LABEL_PREFIX) for name in replaced}
    names = [f"data.{name}" if fold_name(name) in replaced else name for name in table.table.names]
    longer = table.with_table(names=(*names, *added), rows=rows)
    longer = longer.with_layout(labels=table.layout.labels or tuple(choices) or None)
    return AnswerRows(longer, table.ids(), origins, ground_truths)


def _is_label_studio(table: CommentTable) -> bool:
    """Whether a table has Label Studio's column of annotations."""
    if not table.table.has(_COLUMN):
        return False
    cells = table.cells(table.index(_COLUMN))
    first = next(filter(None, map(parse_list, cells)), None)
    if first is None:
        return all(cell == "[]" for cell in cells) and len(table.table.names) > 2
    return isinstance(first[0], dict) and "result" in first[0]


def _refuse_bare_predictions(table: CommentTable) -> None:
    """In tasks that are yet to be imported, the model's answers could be taken for labels."""

    def has_results(name: str) -> bool:
        cells = table.cells(table.index(name)) if table.table.has(name) else ()
        return any(_is_finished(each) for cell in cells for each in parse_list(cell) or ())

    require(
        not has_results("predictions") or has_results(_COLUMN),
        f"Nobody has annotated the tasks in {table.source}, and predictions are not labels. Submit "
        "some in Label Studio, and export the project as JSON.",
    )


def _is_finished(annotation: Any) -> bool:
    match annotation:
        case {"result": list()}:
            return not annotation.get("was_cancelled")
    return False


def _cells(results: list[Any]) -> dict[str, str]:
    """An annotation's spans, and a column for each question that it has choices for."""
    answers: dict[str, list[Any]] = {_SPANS: []}
    for result in results:
        match result:
            case {"value": {"choices": list(choices)}, "from_name": str(question)} if (
                "start" not in result["value"]
            ):
                answers[LABEL_PREFIX + question] = choices
            case {"value": {"start": _, **rest}} if "choices" not in rest:
                answers[_SPANS].append(result["value"])
    # In offspan's own labelling config, a span's label is the name of its task's question.
    for span in answers[_SPANS]:
        match span:
            case {"labels": [str(task)]} if LABEL_PREFIX + task in answers:
                span["task"] = task
    return {name: json.dumps(answer, ensure_ascii=False) for name, answer in answers.items()}
