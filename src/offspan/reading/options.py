"""The flags that say how to read a table, as keyword arguments with Python values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from offspan.errors import OffspanError, excerpt, listing, require
from offspan.reading.columns import Column, Layout
from offspan.reading.labels import LabelRules
from offspan.tables.cells import cell_text

Label = str | int


class ReadingArguments(TypedDict, total=False):
    """Each means what the flag of the same name means. A column is a name, or a number from 1."""

    text_column: Column | None
    id_column: Column | None
    header: bool | None
    label_columns: Column | Sequence[Column] | None
    span_column: Column | Sequence[Column] | None
    clean_labels: Label | Sequence[Label] | Mapping[str, Label | Sequence[Label]] | None
    label_map: Mapping[Any, Any] | None
    span_types: str | Sequence[str] | None
    label_cutoff: float | None
    annotators: Literal["vote"] | None


def layout_and_rules(arguments: ReadingArguments, flags: str = "--") -> tuple[Layout, LabelRules]:
    """What the arguments describe, for messages whose flags start so. Wrong ones are refused."""
    known = ReadingArguments.__annotations__
    unknown = [name for name in arguments if name not in known]
    require(not unknown, f"There is no argument {listing(unknown)}. Check its spelling.")
    given: dict[str, Any] = dict.fromkeys(known) | arguments
    for name in ("text_column", "id_column"):
        check_type(name, given[name], str | int | None, "a column's name or number")
    check_type("header", given["header"], bool | None, "True or False")
    check_type("label_map", given["label_map"], Mapping | None, "a dictionary")
    check_type("label_cutoff", given["label_cutoff"], int | float | None, "a number")
    labels, clean, types = given["label_columns"], given["clean_labels"], given["span_types"]
    spans = [] if given["span_column"] is None else _items("span_column", given["span_column"])
    layout = Layout(
        text=given["text_column"],
        labels=None if labels is None else tuple(_items("label_columns", labels)),
        id=given["id_column"],
        spans=tuple(spans) if spans[1:] else next(iter(spans), None),
        header=given["header"],
        flags=flags,
    )
    if isinstance(clean, Mapping):
        clean = {str(task): _names("clean_labels", each) for task, each in clean.items()}
    elif clean is not None:
        clean = _names("clean_labels", clean)
    rules = LabelRules(
        renames=_renames(given["label_map"] or {}),
        clean=clean,
        flags=flags,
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


def column(given: str) -> Column:
    """A column's number, or else its name."""
    return int(given) if given.isascii() and given.isdigit() else given


def columns(flag: str, given: str) -> list[Column]:
    """The columns in `[a, 3]`."""
    return list(map(column, names(flag, given)))


def span_columns(flag: str, given: str) -> Column | list[Column]:
    """One column, whose name may have a comma, or those in `[a, 3]`."""
    return columns(flag, given) if given.lstrip().startswith("[") else column(given)


def names(flag: str, given: str) -> list[str]:
    """The names in `[a, b]`, in `a, b`, or one name."""
    return _strings(flag, _parse(flag, given if given.lstrip().startswith("[") else f"[{given}]"))


def clean_labels(flag: str, given: str) -> list[str] | dict[str, list[str]]:
    """Names, for all tasks or under each task's name."""
    if not given.lstrip().startswith("{"):
        return names(flag, given)
    return {task: _strings(flag, labels) for task, labels in _mapping(flag, given).items()}


def label_map(flag: str, given: str) -> dict[str, Any]:
    """New names under the old ones, for all tasks or under each task's name."""
    renames = _mapping(flag, given)
    for old, new in renames.items():
        require(
            all(
                isinstance(each, str) for each in (new.values() if isinstance(new, dict) else [new])
            )
            and not (new == "" and ":" in old),
            f"{flag} gives no new label for {excerpt(old)}. Write it like "
            "'{old: new, odd: null}', with a space after each colon.",
        )
    return renames


def _parse(flag: str, given: str) -> Any:
    import yaml  # here, so that a command without such a flag starts sooner

    try:
        # This loader gives only strings. Others read the labels OFF and no as false, and 010 as 8.
        return yaml.load(given, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise OffspanError(
            f"Cannot read {flag} {excerpt(given)}. Close its brackets, and put quotes around it."
        ) from error


def _mapping(flag: str, given: str) -> dict[str, Any]:
    parsed = _parse(flag, given)
    require(isinstance(parsed, dict), f"{flag} must look like '{{a: b, c: d}}'.")
    return dict(parsed)


def _strings(flag: str, parsed: Any) -> list[str]:
    items = parsed if isinstance(parsed, list) else [parsed]
    require(all(isinstance(item, str) for item in items), f"{flag} must look like '[a, b]'.")
    return items
