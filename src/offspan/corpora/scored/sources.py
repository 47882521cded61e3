"""Opening gold or predictions that are given as a path, as records or as a data frame."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from offspan.corpora.annotations.span_columns import UNANNOTATED
from offspan.errors import OffspanError, as_path, listing, require
from offspan.schema import Comment, Result, Span
from offspan.tables import RowError, TableFile, open_table_file, table_in_memory

Source: TypeAlias = Any
"""A path; a pandas, polars or Arrow table; or a list of Comments, Results or dictionaries."""


def open_source(source: Source, name: str, task: str | None = None) -> TableFile:
    """Open a source as a table, so that all kinds are read by the same rules.

    Args:
        name: What messages call a source that is not a file.
        task: Of the spans of Comments, keep only this task's, if any Comment has it.
    """
    if isinstance(source, str | os.PathLike):
        return open_table_file(as_path(source))
    if hasattr(source, "columns"):
        return table_in_memory(source, name)
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
        raise _wrong_kind(name, f"of type {type(source).__name__}")
    items = list(source)
    require(bool(items), f"{name} is empty, so there is nothing to score.")
    if all(isinstance(item, Comment) for item in items):
        return table_in_memory(_comment_records(items, name, task), name)
    if all(isinstance(item, Result) for item in items):
        return table_in_memory([result.to_dict() for result in items], name)
    if all(isinstance(item, Mapping) for item in items):
        return table_in_memory(items, name)
    raise _wrong_kind(name, f"a list of {listing(sorted({type(x).__name__ for x in items}))}")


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


def _wrong_kind(name: str, kind: str) -> OffspanError:
    return OffspanError(
        f"{name} is {kind}. Pass a path, a list of Comments or of Results, "
        "or a pandas, polars or Arrow table."
    )
