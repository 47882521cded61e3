"""What a model refuses to read."""

import re
from collections.abc import Sequence

MAX_COMMENT_CHARACTERS = 100_000

_SURROGATE = re.compile("[\ud800-\udfff]")


def text_problem(text: str) -> str | None:
    """What is wrong with a comment, and the fix, as the end of a sentence about it."""
    if len(text) > MAX_COMMENT_CHARACTERS:
        return f"has over {MAX_COMMENT_CHARACTERS:,} characters. Split it."
    if _SURROGATE.search(text):
        return "is not valid Unicode. Pass it as UTF-8."
    return None


def can_all_be_read(texts: Sequence[str]) -> bool:
    """Whether all are strings with no `text_problem`. This is much faster than asking for each."""
    try:
        "".join(texts).encode("utf-32")
    except (TypeError, UnicodeEncodeError):
        return False
    return max(map(len, texts), default=0) <= MAX_COMMENT_CHARACTERS
