"""Results as Label Studio's pre-annotated tasks, and the labelling config that shows them."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from offspan.errors import warn
from offspan.output.files import write_text
from offspan.schema import InputRow, Offsets, Outcome, Result, Task
from offspan.tables.table import name_beside

# Tags need different names, and a task's name has no hyphen.
_TEXT_TAG, _SPANS_TAG = "comment-text", "marked-words"
_OUR_KEYS = frozenset({"id", "text", "error", "unknown_script"})


def write_tasks(
    outcomes: Iterable[Outcome], stream: TextIO, offsets: Offsets, keep_columns: bool = False
) -> None:
    """Write a JSON list with one task on each line. A row with an error gets no prediction.

    The model's answers go under `predictions` and nowhere else, so they never return as labels.
    """
    stream.write("[")
    for number, (row, result) in enumerate(outcomes):
        marks = {"unknown_script": "true"} if result and result.unknown_script else {}
        task = {
            "data": _data(row, keep_columns) | marks,
            "predictions": [_prediction(result, offsets)] if result else [],
        }
        stream.write(f"{',' if number else ''}\n{json.dumps(task)}")
    stream.write("\n]\n")


def labelling_config(tasks: Sequence[Task], with_spans: bool = True) -> str:
    """The XML of a project that asks each task's question, and lets people mark words for it."""
    view = Element("View")
    if with_spans:
        labels = SubElement(view, "Labels", name=_SPANS_TAG, toName=_TEXT_TAG)
        for task in (task for task in tasks if task.clean):
            SubElement(labels, "Label", value=task.name)
    SubElement(view, "Text", name=_TEXT_TAG, value="$text")
    for task in tasks:
        SubElement(view, "Header", value=task.name)
        settings = {"choice": "single-radio", "required": "true", "showInline": "true"}
        choices = SubElement(view, "Choices", {"name": task.name, "toName": _TEXT_TAG, **settings})
        for label in task.labels:
            SubElement(choices, "Choice", value=label)
    indent(view)
    return tostring(view, "unicode") + "\n"


def save_config_beside(file: Path | None, tasks: Sequence[Task], with_spans: bool) -> None:
    """Write `NAME.config.xml` beside the tasks in `NAME.json`. One that is there is kept."""
    if not (file and file.suffix.lower() == ".json"):
        warn("Label Studio needs a labelling config too. To get it, pass --output NAME.json.")
        return
    path, config = file.with_suffix(".config.xml"), labelling_config(tasks, with_spans)
    if not path.is_file():
        write_text(path, config)
    elif path.read_text("utf-8", "replace") != config:
        warn(f"{path} differs from this model's config, and is kept. For a new one, delete it.")


def certainty(result: Result, tasks: Iterable[str]) -> float:
    """The score by which Label Studio puts doubtful comments first. An unknown script gives 0."""
    if result.unknown_script and not result.decided_by:
        return 0.0
    return min(result.scores[task][result.labels[task]] for task in tasks)


def _data(row: InputRow, keep_columns: bool) -> dict[str, str]:
    ours = {"id": row.id, "text": row.text} | ({"error": row.error} if row.error else {})
    theirs = row.cells if keep_columns else {}
    return ours | {
        name_beside(name, _OUR_KEYS, theirs): cell
        for name, cell in theirs.items()
        if cell != ours.get(name)
    }


def _prediction(result: Result, offsets: Offsets) -> dict[str, Any]:
    answers: list[tuple[str, str, dict[str, Any]]] = [
        (task, "choices", {"choices": [label]}) for task, label in result.labels.items()
    ]
    for span in result.to_dict(offsets).get("spans", ()):
        place = {key: span[key] for key in ("start", "end", "text")}
        answers.append((_SPANS_TAG, "labels", place | {"labels": [span["task"]]}))
    return {
        "model_version": "offspan",
        "score": certainty(result, result.labels),
        "result": [
            {"id": f"r{n}", "from_name": tag, "to_name": _TEXT_TAG, "type": kind, "value": value}
            for n, (tag, kind, value) in enumerate(answers)
        ],
    }
