"""The model-labelled sentences and terms that the package holds for training `base`."""

import json
import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

WRITTEN = "written"
FOLDER = Path(__file__).with_name("written_files")
_SLOT = re.compile(r"\{(.+?)\}")


def written_terms(content: str) -> Iterator[dict[str, str]]:
    """A row for each term of a file in which commas part them."""
    return ({"text": term} for line in _lines(content) for term in line.split(", "))


def written_sentences(content: str) -> Iterator[dict[str, str]]:
    """A row with a `text` and its `spans` for each sentence. sentences.txt explains the form.

    Example:
        >>> next(written_sentences("you [fool] | hello"))
        {'text': 'you fool', 'spans': '[[4, 8]]'}
    """
    lists: dict[str, Iterator[str]] = {}
    sizes: dict[str, int] = {}
    for line in _lines(content):
        name, is_list, items = line.partition(" = ")
        if is_list:
            lists[name], sizes[name] = cycle(items.split(", ")), items.count(", ") + 1
            continue
        for sentence in line.split(" | "):
            for _ in range(max((sizes[name] for name in _SLOT.findall(sentence)), default=1)):
                yield _marked(_SLOT.sub(lambda slot: next(lists[slot[1]]), sentence))


def _lines(content: str) -> Iterator[str]:
    return (line for line in content.splitlines() if line and line[0] != "#")


def _marked(sentence: str) -> dict[str, str]:
    text, spans = "", []
    for place, piece in enumerate(re.split(r"[\[\]]", sentence)):
        if place % 2:
            spans.append([len(text), len(text) + len(piece)])
        text += piece
    return {"text": text, "spans": json.dumps(spans)}
