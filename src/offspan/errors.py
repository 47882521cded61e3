"""The error for a problem that the user can fix, and the checks of arguments that raise it."""

import logging
import math
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any

CHECK_PATH = "Check the path, its permissions and the free disk space."
_EXCERPT, _NAME, _NAMES = 40, 100, 12
_FULL_INSTALL = (
    "The slim install has no training libraries. For them, run `pip uninstall offspan-slim`, and "
    "then `pip install` offspan's own folder or git URL."
)


class OffspanError(Exception):
    """Bad input or settings. The message names the cause and the fix, and needs no traceback."""

    def __reduce__(self) -> tuple[object, ...]:
        # By default, unpickling passes the message to `__init__`, which a subclass may not take.
        return _with_message, (type(self), self.args), vars(self)


def _with_message(kind: type[OffspanError], args: tuple[object, ...]) -> OffspanError:
    error = kind.__new__(kind)
    error.args = args
    return error


def require(condition: bool, message: str) -> None:
    """Raise an `OffspanError` unless a setting or an input meets the condition."""
    if not condition:
        raise OffspanError(message)


def warn(message: str) -> None:
    """Tell the user of something that was skipped or assumed, through the `offspan` logger."""
    logging.getLogger("offspan").warning(message)


def require_number(
    name: str,
    value: object,
    least: float = -math.inf,
    most: float = math.inf,
    *,
    whole: bool = False,
    hint: str = "",
) -> None:
    """Raise an `OffspanError` unless a setting is a finite number within these bounds."""
    kind = Integral if whole else Real
    number: Any = value if isinstance(value, kind) and not isinstance(value, bool) else math.nan
    # An int can be too large for a float, and a float32 cannot be compared with the largest one.
    finite = abs(number) < math.inf and int(abs(number)) <= sys.float_info.max
    if not (finite and least <= number <= most):
        above = f" of at least {least:g}" if least > -math.inf else ""
        bounds = f" between {least:g} and {most:g}" if most < math.inf else above
        wanted = f"a {'whole ' * whole}number{bounds}"
        raise OffspanError(f"{name} is {value!r:.{_EXCERPT}}. It must be {wanted}. {hint}".rstrip())


def require_one_of(name: str, value: object, choices: Collection[str]) -> None:
    """Raise an `OffspanError` unless a setting is one of these names."""
    if not (isinstance(value, str) and value in choices):
        raise OffspanError(f"{name} is {value!r:.{_EXCERPT}}. Choose from {', '.join(choices)}.")


def as_path(given: object) -> Path:
    """An argument that must be a path. A leading `~` is a home folder, if there is such a user."""
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise OffspanError(f"Expected a path, but got {given!r:.{_EXCERPT}}.")
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib would raise)


def as_names(setting: str, given: str | Iterable[str]) -> list[str]:
    """An argument that must be one name or several."""
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    require(all(isinstance(name, str) for name in names), f"{setting} must be one or more names.")
    return names


@contextmanager
def naming_missing_libraries(fix: str = _FULL_INSTALL) -> Iterator[None]:
    """Say what to install when a block or a function needs a library that is not installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "offspan").partition(".")[0]
        if library == "offspan":
            raise
        raise OffspanError(f"This needs {library}, which is not installed. {fix}") from error


@contextmanager
def reporting_file_errors() -> Iterator[None]:
    """Turn what the operating system refuses in a block or a function into an `OffspanError`."""
    try:
        yield
    except (BrokenPipeError, OffspanError):
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise OffspanError(f"{place}{error.strerror or first_line(error)}. {CHECK_PATH}") from error


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote in ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def excerpt(text: str) -> str:
    """A user's text in quotes, short enough for a message."""
    return repr(text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…")


def path_listing(paths: Iterable[object]) -> str:
    """Paths joined by commas. They are never shortened, since their ends tell them apart."""
    return ", ".join(map(str, paths))


def listing(items: Iterable[str]) -> str:
    """Names joined by commas, short enough for a message."""
    names = [name if len(name) <= _NAME else f"{name[:_NAME]}…" for name in items]
    more = [f"and {len(names) - _NAMES:,} more"] if len(names) > _NAMES else []
    return ", ".join([*names[:_NAMES], *more])


def diverged(step: int) -> OffspanError:
    """The error for a loss or weights that are not finite."""
    return OffspanError(
        f"The loss is not finite by step {step}. Earlier checkpoints are kept. "
        "Resume with --trainer.precision 32-true, or lower --model.learning_rate in a new run."
    )
