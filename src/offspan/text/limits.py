"""What a model refuses to read."""

import re

MAX_COMMENT_CHARACTERS = 100_000

_SURROGATE = re.compile("[\ud800-\udfff]")


def text_problem(text: str) -> str | None:
    """What is wrong with a comment, and the fix, as the end of a sentence about it."""
    if len(text) > MAX_COMMENT_CHARACTERS:
        return f"has over {MAX_COMMENT_CHARACTERS:,} characters. Split it."
    if _SURROGATE.search(text):
        return "is not valid Unicode. Pass it as UTF-8."
    return None
