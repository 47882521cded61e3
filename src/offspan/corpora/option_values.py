"""Reading the value of a flag that names columns or labels, with each name kept as typed."""

from typing import Any

from offspan.corpora.columns import Column
from offspan.errors import OffspanError, excerpt, require


def column(given: str) -> Column:
    """A column's number, or else its name."""
    return int(given) if given.isascii() and given.isdigit() else given


def columns(flag: str, given: str) -> list[Column]:
    """The columns in `[a, 3]`."""
    return list(map(column, names(flag, given)))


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
