"""The error that stands for a problem which the user can fix."""


class OffspanError(Exception):
    """Bad input or settings. The message names the cause and the fix, and needs no traceback."""
