"""The embedded sample: small stand-ins for the corpora, for the demo and the tests.

A language model wrote and labelled every comment, so the sample is model-labelled, and no
speaker of these languages has checked it. It repeats a few mild insults so that a small encoder
learns them quickly. Scores on it show that the code runs; they are not results.
"""

import json
import re
from importlib import resources
from typing import Literal, get_args

from offspan.errors import OffspanError
from offspan.schema import Comment, Span

Split = Literal["train", "val", "test"]

_LANGUAGES = ("meitei", "bangla", "hindi", "multi")
_COMMA_TASKS = ("aggression", "gender", "communal")
_MARKED = re.compile(r"\[\[(.+?)\]\]")


def tamil_sample(split: Split) -> list[Comment]:
    """Tamil-English comments with labels and spans. An id is the row number within the split."""
    comments = []
    for number, row in enumerate(_rows("sample_tamil.jsonl", split)):
        text, spans = _unmark(row["text"])
        label = "OFF" if spans else "NOT"
        comments.append(Comment(str(number), text, {"offensive": label}, {"offensive": spans}))
    return comments


def comma_sample(language: str, split: Split) -> list[Comment]:
    """Comments with ComMA's three labels and no spans.

    Args:
        language: `meitei`, `bangla`, `hindi`, or `multi` for all three. A comment has the same
            id under `multi` as under its own language.
    """
    _check_choice("language", language, _LANGUAGES)
    return [
        Comment(f"{split}-{number}", row["text"], {task: row[task] for task in _COMMA_TASKS})
        for number, row in enumerate(_rows("sample_comma.jsonl", split))
        if language in (row["language"], "multi")
    ]


def _rows(file_name: str, split: Split) -> list[dict[str, str]]:
    _check_choice("split", split, get_args(Split))
    with resources.files("offspan.corpora").joinpath(file_name).open(encoding="utf-8") as lines:
        return [row for row in map(json.loads, lines) if row["split"] == split]


def _unmark(marked: str) -> tuple[str, tuple[Span, ...]]:
    """The text without its `[[double brackets]]`, and the spans that they enclosed."""
    text = ""
    spans = []
    for index, piece in enumerate(_MARKED.split(marked)):
        if index % 2:  # `split` alternates between the text outside and inside the brackets
            spans.append(Span(len(text), len(text) + len(piece)))
        text += piece
    return text, tuple(spans)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise OffspanError(f"The sample has no {name} {value!r}. Choose from {', '.join(choices)}.")
