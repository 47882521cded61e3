"""The error that stands for a problem which the user can fix."""


class OffspanError(Exception):
    """Bad input or settings. The message names the cause and the fix, and needs no traceback."""


def require(condition: bool, message: str) -> None:
    """Raise an `OffspanError` unless a setting or an input meets the condition."""
    if not condition:
        raise OffspanError(message)


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote in ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
