"""The flags that say how to read a table, as keyword arguments with Python values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from offspan.corpora.columns import Column, Layout
from offspan.corpora.labels import LabelRules
from offspan.errors import OffspanError, excerpt, listing, require
from offspan.tables.cells import cell_text

Label = str | int


class ReadingArguments(TypedDict, total=False):
    """Each means what the flag of the same name means. A column is a name, or a number from 1."""

    text_column: Column | None
    id_column: Column | None
    header: bool | None
    label_columns: Column | Sequence[Column] | None
    span_column: Column | None
    clean_labels: Label | Sequence[Label] | Mapping[str, Label | Sequence[Label]] | None
    label_map: Mapping[Any, Any] | None
    span_types: str | Sequence[str] | None
    label_cutoff: float | None
    annotators: Literal["vote"] | None


def layout_and_rules(arguments: ReadingArguments) -> tuple[Layout, LabelRules]:
    """What the arguments describe. A wrong name or type is an `OffspanError`."""
    known = ReadingArguments.__annotations__
    unknown = [name for name in arguments if name not in known]
    require(not unknown, f"There is no argument {listing(unknown)}. Check its spelling.")
    given: dict[str, Any] = dict.fromkeys(known) | arguments
    for name in ("text_column", "id_column", "span_column"):
        check_type(name, given[name], str | int | None, "a column's name or number")
    check_type("header", given["header"], bool | None, "True or False")
    check_type("label_map", given["label_map"], Mapping | None, "a dictionary")
    check_type("label_cutoff", given["label_cutoff"], int | float | None, "a number")
    labels, clean, types = given["label_columns"], given["clean_labels"], given["span_types"]
    layout = Layout(
        text=given["text_column"],
        labels=None if labels is None else tuple(_items("label_columns", labels)),
        id=given["id_column"],
        spans=given["span_column"],
        header=given["header"],
    )
    if isinstance(clean, Mapping):
        clean = {str(task): _names("clean_labels", each) for task, each in clean.items()}
    elif clean is not None:
        clean = _names("clean_labels", clean)
    rules = LabelRules(
        renames=_renames(given["label_map"] or {}),
        clean=clean,
        span_types=None if types is None else _names("span_types", types),
        cutoff=given["label_cutoff"],
        annotators=given["annotators"],
    )
    return layout, rules


def check_type(name: str, value: object, kind: Any, description: str) -> None:
    """Refuse an argument that is not of this type."""
    if not isinstance(value, kind):
        raise OffspanError(f"{name} must be {description}, not {excerpt(str(value))}.")


def _items(name: str, value: Any) -> list[Any]:
    items = list(value) if isinstance(value, list | tuple | set) else [value]
    for item in items:
        check_type(name, item, str | int, "a name, a number or a list of them")
    return items


def _names(name: str, value: Any) -> list[str]:
    return list(map(cell_text, _items(name, value)))


def _renames(given: Mapping[Any, Any], by_task: bool = True) -> dict[str, Any]:
    renames: dict[str, Any] = {}
    for old, new in given.items():
        if by_task and isinstance(new, Mapping):
            renames[str(old)] = _renames(new, by_task=False)
        else:
            check_type("A new label in label_map", new, str | int | None, "a label or None")
            renames[cell_text(old)] = None if new is None else cell_text(new)
    return renames
