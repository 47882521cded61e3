"""Importing a researcher's own explainer, decoder or pooler by its class path."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

from offspan.errors import OffspanError, first_line, require


def is_class_path(name: str) -> bool:
    """Whether a name is like `package.module.Class`, and so none of offspan's own."""
    return "." in name and all(part.isidentifier() for part in name.split("."))


def require_allowed(path: str, allowed: Collection[str]) -> None:
    """Refuse a class that a model folder names, unless the user has named it or its package."""
    require(
        any(path == name or path.startswith(f"{name}.") for name in allowed),
        f"The model uses {path}, which is code from outside offspan. If you trust that package, "
        f"pass --allow {path}, or allow=[{path!r}] to load().",
    )


def build(path: str, method: str, /, *arguments: Any, **settings: Any) -> Any:
    """An instance of the class at `path`, which must have this method."""
    module, _, name = path.rpartition(".")
    try:
        kind = getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise OffspanError(
            f"Cannot import {path}: {first_line(error)}. Install its package, or check the name."
        ) from error
    require(
        isinstance(kind, type) and callable(getattr(kind, method, None)),
        f"{path} is not a class with a `{method}` method. Check the name.",
    )
    try:
        return kind(*arguments, **settings)
    except TypeError as error:
        raise OffspanError(
            f"Cannot make {path}: {first_line(error)}. Check its settings."
        ) from error
