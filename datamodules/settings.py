"""The forms in which a config gives files and labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offspan.errors import as_path, require

Files = list[Path] | Path | None  # With `Path` first, a config would save a list as one path.
Label = str | int | float | bool  # YAML reads a label such as `no` or `1` as a non-string.


def paths_of(files: Files) -> list[Path]:
    """The files of a setting that may name none, one or several."""
    return list(map(as_path, files if isinstance(files, list) else [files] if files else []))


def listed(setting: Any) -> list[Any]:
    """A setting that may be null, one value or a list."""
    return [] if setting is None else setting if isinstance(setting, list) else [setting]


def by_split(train: Files, val: Files, test: Files) -> dict[str, list[Path]]:
    """The files of each split that has some."""
    files = {"train": train, "val": val, "test": test}
    return {split: paths_of(given) for split, given in files.items() if given}


def names(setting: Any) -> Any:
    """A label setting with each name as a string. YAML makes numbers of some."""
    require(
        not isinstance(setting, bool),
        "In data.label_map, clean_labels and span_types, YAML reads a bare OFF, no, yes or true as "
        "a truth value. Put quotes around it.",
    )
    if isinstance(setting, Mapping):
        return {names(key): names(value) for key, value in setting.items()}
    if isinstance(setting, list):
        return list(map(names, setting))
    return None if setting is None else str(setting)
