"""The error that stands for a problem which the user can fix."""

import logging
from collections.abc import Iterable

_EXCERPT, _NAME, _NAMES = 40, 100, 12


class OffspanError(Exception):
    """Bad input or settings. The message names the cause and the fix, and needs no traceback."""


def require(condition: bool, message: str) -> None:
    """Raise an `OffspanError` unless a setting or an input meets the condition."""
    if not condition:
        raise OffspanError(message)


def warn(message: str) -> None:
    """Tell the user of something that was skipped or assumed, through the `offspan` logger."""
    logging.getLogger("offspan").warning(message)


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote in ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def excerpt(text: str) -> str:
    """A user's text in quotes, short enough for a message."""
    return repr(text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…")


def listing(items: Iterable[str]) -> str:
    """Names joined by commas, short enough for a message."""
    names = [name if len(name) <= _NAME else f"{name[:_NAME]}…" for name in items]
    more = [f"and {len(names) - _NAMES:,} more"] if len(names) > _NAMES else []
    return ", ".join([*names[:_NAMES], *more])
