"""Opening gold data and predictions, and putting their rows in the same order."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from offspan.errors import OffspanError, as_path, excerpt, listing, require, warn
from offspan.reading.columns import ID_NAMES, LABEL_NAMES, CommentTable, Layout, usual_columns
from offspan.reading.inputs import Comments, find_comments, no_comments
from offspan.reading.span_cells import lists_spans
from offspan.reading.span_columns import UNANNOTATED
from offspan.schema import Comment, Result, Span
from offspan.tables import (
    RowError,
    Table,
    TableFile,
    fold_name,
    open_table_file,
    table_in_memory,
)
from offspan.tables.table import PREDICTED_PREFIX
from offspan.text.fingerprints import fingerprint


def read_scored_file(
    file: TableFile, layout: Layout, gold: CommentTable | None = None
) -> CommentTable:
    """Read either side. Labels can be scored without a text, so there need be none.

    Args:
        gold: If it has no header, predictions without one have the same columns.
    """
    if not (table := find_comments(file, layout)):
        named = [fold_name(name) for name in layout.labels or () if isinstance(name, str)]
        usual = (*named, *LABEL_NAMES, *ID_NAMES)

        def is_header(header: Sequence[str]) -> bool:
            is_ours = any(name.startswith(PREDICTED_PREFIX) for name in header)
            return bool(file.values or is_ours or usual_columns(header, usual))

        if found := file.find(is_header) or _semeval_lines(file):
            table = CommentTable(found, layout)
        elif gold and not gold.table.has_header:
            table = CommentTable(file.by_shape(header=False), gold.layout)
        else:
            raise no_comments(file, layout)
    require(
        bool(table.table.checked().rows),
        f"{table.source} has no rows under its header, so there is nothing to score.",
    )
    return table


def repeated_for_annotators(predictions: CommentTable, gold: CommentTable) -> CommentTable:
    """Predictions with a row for each gold row, if they have one for each different gold text."""
    places: dict[str, int] = {}
    keys = map(fingerprint, gold.texts()) if gold.has_text() else gold.ids()
    wanted = [places.setdefault(key, len(places)) for key in keys]
    if len(predictions.table.rows) != len(places):
        return predictions
    rows = [predictions.table.rows[place] for place in wanted]
    return predictions.with_table(rows=rows)


def _semeval_lines(file: TableFile) -> Table | None:
    """SemEval-2021's `index<TAB>[offsets]`, which has no header."""
    table = file.by_shape(header=False)
    match table.rows[0].cells:
        case (index, spans) if index.strip().isdigit() and lists_spans(spans):
            return Table(table.source, ("id", "spans"), table.rows)
    return None


def open_source(source: Comments, name: str, task: str | None = None) -> TableFile:
    """Open a path, or comments in memory, as a table, so that all kinds are read by the same rules.

    Args:
        name: What messages call a source that is not a file.
        task: Of the spans of Comments, keep only this task's, if any Comment has it.
    """
    if isinstance(source, str | os.PathLike):
        return open_table_file(as_path(source))
    if hasattr(source, "columns"):
        return table_in_memory(source, name)
    kind = f"of type {type(source).__name__}"
    if isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        items = list(source)
        require(bool(items), f"{name} is empty, so there is nothing to score.")
        if all(isinstance(item, Comment) for item in items):
            return table_in_memory(_comment_records(items, name, task), name)
        if all(isinstance(item, Result) for item in items):
            return table_in_memory([result.to_dict() for result in items], name)
        if all(isinstance(item, Mapping) for item in items):
            return table_in_memory(items, name)
        kind = f"a list of {listing(sorted({type(item).__name__ for item in items}))}"
    raise OffspanError(
        f"{name} is {kind}. Pass a path, a list of Comments or of Results, "
        "or a pandas, polars or Arrow table."
    )


def _comment_records(
    comments: Sequence[Comment], source: str, task: str | None
) -> list[dict[str, Any]]:
    for row, comment in enumerate(comments, 1):
        if not _is_well_formed(comment):
            example = "labels={'abuse': 'OFF'} and spans={'abuse': (Span(0, 4),)}"
            raise RowError(source, row, f"a Comment takes {example}, with offspan.schema.Span.")
    tasks = {name for comment in comments for name in comment.spans}
    tasks = {task} if task in tasks else tasks
    records = []
    for comment in comments:
        record: dict[str, Any] = {"id": comment.id, "text": comment.text}
        if comment.labels:
            record["labels"] = dict(comment.labels)
        if annotated := tasks.intersection(comment.spans):
            record["spans"] = [[x.start, x.end] for name in annotated for x in comment.spans[name]]
        elif tasks:
            record["spans"] = UNANNOTATED
        records.append(record)
    return records


def _is_well_formed(comment: Comment) -> bool:
    return (
        isinstance(comment.labels, Mapping)
        and isinstance(comment.spans, Mapping)
        and all(isinstance(spans, Sequence) for spans in comment.spans.values())
        and all(isinstance(x, Span) for spans in comment.spans.values() for x in spans)
    )


def joined_by_id(
    gold: CommentTable, predictions: CommentTable, allow_repeats: bool = False
) -> CommentTable:
    """The predictions, with one row for each gold row and in the same order.

    Args:
        allow_repeats: An ID may stand on several rows. Its first prediction then serves them all.
    """
    name = gold.layout.id
    if isinstance(name, str) and predictions.table.has(name):
        predictions = predictions.with_layout(id=name)
    gold_ids = _ids(gold, allow_repeats, f"Name it with {gold.layout.flags}id_column.")
    predicted_ids = _ids(predictions, allow_repeats, "Name it id.")
    by_id = dict(zip(reversed(predicted_ids), reversed(predictions.table.rows), strict=True))
    if missing := [place for place, identifier in enumerate(gold_ids) if identifier not in by_id]:
        raise gold.error(
            missing[0],
            f"the ID {excerpt(gold_ids[missing[0]])} is not in {predictions.source}. "
            f"Give a prediction for every gold ID. Rows without one: {len(missing):,}.",
        )
    if unused := len(by_id.keys() - gold_ids):
        warn(f"{predictions.source}: IDs that are not in the gold, and not scored: {unused:,}.")
    rows = [by_id[identifier] for identifier in gold_ids]
    return predictions.with_table(rows=rows)


def _ids(table: CommentTable, allow_repeats: bool, fix: str) -> list[str]:
    if (column := table.id_column()) is None:
        raise OffspanError(f"{table.source}: found no column of IDs to join by. {fix}")
    ids = [cell.strip() for cell in table.cells(column)]
    first: dict[str, int] = {}
    for row, identifier in enumerate(ids):
        if not identifier:
            raise table.error(row, "the ID is empty. Give every row an ID.")
        if first.setdefault(identifier, row) != row and not allow_repeats:
            problem = (
                f"row {table.table.rows[first[identifier]].line} has the ID {excerpt(identifier)}"
            )
            fix = "Give every row its own ID, or pair the rows by position."
            raise table.error(row, f"{problem} too. {fix}")
    return ids
