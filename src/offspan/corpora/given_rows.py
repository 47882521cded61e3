"""The unlabelled comments that a Python caller gives, read as the rows of a file would be."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from offspan.corpora.columns import Layout
from offspan.corpora.input_records import checked_row, record_rows
from offspan.corpora.inputs import read_input
from offspan.errors import as_path, require
from offspan.schema import Comment, InputRow, Result
from offspan.tables.frames import records_in_memory
from offspan.tables.json_values import Value

Comments: TypeAlias = Any
"""A path; a pandas, polars or Arrow table; or an iterable of texts, Comments or Results."""


def given_rows(comments: Comments, layout: Layout, name: str) -> Iterator[InputRow]:
    """The rows, as they are asked for. A wrong file or column is refused at once.

    Args:
        name: What messages call comments that are not in a file.
    """
    if isinstance(comments, str | os.PathLike):
        return read_input(as_path(comments), layout)
    if hasattr(comments, "columns"):
        values = (Value(*each) for each in enumerate(records_in_memory(comments), 1))
        return record_rows(values, name, layout, strings_only=False)
    require(
        isinstance(comments, Iterable) and not isinstance(comments, Mapping | bytes),
        f"{name} is of type {type(comments).__name__}. Pass a path, a list of texts or Comments, "
        "or a pandas, polars or Arrow table.",
    )
    items = comments.to_pylist() if hasattr(comments, "to_pylist") else comments
    return (_row(item, number, name) for number, item in enumerate(items))


def _row(item: object, number: int, source: str) -> InputRow:
    if isinstance(item, InputRow):
        return item
    identifier, text = (
        (item.id, item.text) if isinstance(item, Comment | Result) else (number, item)
    )
    if not isinstance(text, str):
        problem = f"the comment is a {type(text).__name__}. Pass strings, or leave it out."
        return checked_row(source, number + 1, str(identifier), "", {}, problem=problem)
    cells = {"id": str(identifier), "text": text}
    return checked_row(source, number + 1, cells["id"], text, cells)
