"""ComMA's form of labels, in which one cell such as `(OAG,GEN,NCOM)` holds three tasks."""

import re
from dataclasses import replace

from offspan.reading.columns import CommentTable
from offspan.schema import Task
from offspan.tables import RowError, Table, fold_name
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX

# In the order of the labels in a triple such as `(OAG,GEN,NCOM)`.
TASKS = (
    Task("aggression", ("NAG", "CAG", "OAG"), clean=("NAG",)),
    Task("gender", ("NGEN", "GEN"), clean=("NGEN",)),
    Task("communal", ("NCOM", "COM"), clean=("NCOM",)),
)
_TRIPLE = re.compile(r"\s*\(?\s*[NCO]AG\s*,", re.IGNORECASE)


def has_triples(table: Table) -> bool:
    """Whether a table has ComMA's column of labels."""
    return table.has("Labels") and bool(_TRIPLE.match(table.rows[0].cells[table.column("Labels")]))


def without_triples(table: CommentTable) -> CommentTable:
    """A table of triples with a column for each task. Any other table stays as it is."""
    given, names = table.table, tuple(task.name for task in TASKS)
    wanted = table.layout.labels or names
    if not has_triples(given) or any(map(given.has, names)):
        return table
    if not all(fold_name(str(column)) in names for column in wanted):
        return table
    labels = comma_labels(given)
    longer = given.with_columns({name: [row[name] for row in labels] for name in names})
    return replace(table, table=longer).with_layout(labels=wanted)


def comma_labels(table: Table, predicted: bool = False) -> list[dict[str, str]]:
    """Each row's labels, from a column for each task or else from its triple, if it has either.

    Args:
        predicted: Take a model's answers where the table has those and labels too.
    """
    prefixes = (PREDICTED_PREFIX, LABEL_PREFIX, "") if predicted else (LABEL_PREFIX, "")
    forms = [*([prefix + task.name for task in TASKS] for prefix in prefixes), ["Labels"]]
    columns = next((list(map(table.column, x)) for x in forms if all(map(table.has, x))), [])
    triples = ((",".join(row.cells[i] for i in columns), row.line) for row in table.rows)
    return [_labels(triple, table.source, line) if columns else {} for triple, line in triples]


def _labels(triple: str, source: str, line: int) -> dict[str, str]:
    parts = triple.strip().removeprefix("(").removesuffix(")").split(",")
    if len(parts) != len(TASKS):
        problem = f"{triple[:40]!r} is not three labels. Write them like (OAG,GEN,NCOM)."
        raise RowError(source, line, problem)
    for task, part in zip(TASKS, parts, strict=True):
        if part.strip().upper() not in task.labels:
            problem = f"unknown {task.name} label {part[:40]!r}. Use {' or '.join(task.labels)}."
            raise RowError(source, line, problem)
    return {task.name: part.strip().upper() for task, part in zip(TASKS, parts, strict=True)}
