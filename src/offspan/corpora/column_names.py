"""The names that people give to columns of comments, ids, labels and spans."""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex

from offspan.tables import fold_name
from offspan.tables.nesting import KEY_COLUMN

# In each list the first name wins over the others, and two of the others are ambiguous.
TEXT_NAMES = (
    *("text", "comment", "comments", "comment_text", "tweet", "tweets", "tweet_text", "sentence"),
    *("content", "body", "message", "post", "review", "text_original", "free_text"),
    "textoriginal",
)
TOKEN_NAMES = ("tokens", "post_tokens")
ID_NAMES = ("id", "comment_id", "tweet_id", "text_id", "post_id", "message_id", "uid", KEY_COLUMN)
LABEL_NAMES = ("label", "labels", "class", "category", "target", "tag", "verdict", "label_id")
SPAN_NAMES = ("spans", "span", "index_spans", "toxic_spans", "offsets", "entities")
OTHER_NAMES = (*ID_NAMES, *LABEL_NAMES, *SPAN_NAMES)

NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*[KkMm]?\s*")


def text_columns(header: Sequence[str]) -> list[int]:
    """The columns that are named as comments are. Failing that, nested ones; and then tokens."""
    keys = ["" if " " in name else name.rpartition(".")[2] for name in header]
    return (
        usual_columns(header, TEXT_NAMES)
        or usual_columns(keys, TEXT_NAMES)
        or usual_columns(keys, TOKEN_NAMES)
    )


def usual_id_column(header: Sequence[str], text: int | None) -> int | None:
    """The id in the object that holds the text, or else in the nearest object around that."""
    parents = [] if text is None else header[text].split(".")[:-1]
    for depth in range(len(parents), -1, -1):
        prefix = "".join(f"{parent}." for parent in parents[:depth])
        keys = [name.removeprefix(prefix) if name.startswith(prefix) else "" for name in header]
        # With several, as in `post_id, comment_id`, the list's order picks the comment's own.
        ranked = [(ID_NAMES.index(plain_name(keys[i])), i) for i in usual_columns(keys, ID_NAMES)]
        if ranked:
            return min(ranked)[1]
    return None


def usual_columns(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns with the first of these names, or else with any of them."""
    plain = list(map(plain_name, header))
    wanted = names[:1] if names[0] in plain else names
    return [column for column, name in enumerate(plain) if name in wanted]


def task_name(label: str) -> str:
    """The name of the task that asks whether a label applies."""
    return plain_name(label) or label


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`comment_text` for `Comment text`. It is safe in a metric's key and a file's name too."""
    return regex.sub(r"\W+", "_", fold_name(name)).strip("_")
