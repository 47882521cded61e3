"""What a model refuses to read."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, TypeVar, get_args

from offspan.errors import OffspanError, require, require_one_of
from offspan.schema import Comment, Result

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


Texts = str | Comment | Iterable[str | Comment]
Errors = Literal["raise", "return"]
Item = TypeVar("Item")
Work = Callable[[Sequence[str], Sequence[str]], Iterable[Result]]
"""Takes some ids and their texts, and gives one result for each."""

COMMENTS_AT_ONCE = 2048  # the more there are to sort by length, the less padding
_CHARACTERS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Chunk:
    """As many of a caller's texts as a model reads at once.

    Attributes:
        start: The place of the first one among all of the caller's texts.
        texts: Those that can be read.
        errors: What is wrong with each of the others, under its place in the chunk.
    """

    start: int
    given: Sequence[str | Comment]
    texts: Sequence[str]
    errors: Mapping[int, str]

    def results(self, work: Work) -> Iterator[Result]:
        """The work's result for each text that can be read, and an error result for the others."""
        ids = [
            each.id if isinstance(each, Comment) else str(row)
            for row, each in enumerate(self.given, self.start)
        ]
        results = work([each for row, each in enumerate(ids) if row not in self.errors], self.texts)
        return self._with_errors(ids, iter(results)) if self.errors else iter(results)

    def _with_errors(self, ids: Sequence[str], results: Iterator[Result]) -> Iterator[Result]:
        for row, (name, text) in enumerate(zip(ids, _texts_of(self.given), strict=True)):
            if error := self.errors.get(row):
                yield Result(name, text if isinstance(text, str) else "", {}, {}, error=error)
            else:
                yield next(results)


def text_chunks(texts: Texts, errors: Errors) -> Iterator[Chunk]:
    """The caller's texts, checked and in order."""
    require_one_of("errors", errors, get_args(Errors))
    given = [texts] if isinstance(texts, str | Comment) else texts
    # Iterating over a dict or a table gives its column names.
    require(
        not (isinstance(given, Mapping) or hasattr(given, "columns")),
        f"A {type(given).__name__} is not a list of texts. Pass its column of comments.",
    )
    if hasattr(given, "to_pylist"):  # The items of an Arrow column are not Python strings.
        given = given.to_pylist()
    require(
        isinstance(given, Iterable) and not isinstance(given, bytes),
        f"Cannot read a {type(given).__name__}. Pass one text, or an iterable of texts.",
    )
    # A call to `_length` for each text would take a tenth of the light model's time.
    size_of: Callable[[Any], int] = _length
    if isinstance(given, list) and set(map(type, given)) == {str}:
        size_of = len
    return _checked(chunks_of(given, COMMENTS_AT_ONCE, size_of, _CHARACTERS_AT_ONCE), errors)


def in_order(chunks: Iterable[Chunk], work: Work) -> Iterator[Result]:
    """One result for each text of each chunk."""
    return chain.from_iterable(chunk.results(work) for chunk in chunks)


def _checked(lists: Iterable[list[str | Comment]], errors: Errors) -> Iterator[Chunk]:
    start = 0
    for given in lists:
        texts, found = _texts_of(given), {}
        if not can_all_be_read(texts):
            problems = enumerate(map(_problem, texts))
            found = {row: f"Comment {start + row} {each}" for row, each in problems if each}
            if errors == "raise":
                raise OffspanError(found[min(found)])
            texts = [text for row, text in enumerate(texts) if row not in found]
        yield Chunk(start, given, texts, found)
        start += len(given)


def _texts_of(given: Iterable[str | Comment]) -> list[str]:
    return [each.text if isinstance(each, Comment) else each for each in given]


def _length(given: str | Comment) -> int:
    text = given.text if isinstance(given, Comment) else given
    return len(text) if isinstance(text, str) else 0


def _problem(text: object) -> str | None:
    if isinstance(text, str):
        return text_problem(text)
    return f"is a {type(text).__name__}. Pass strings, or leave it out."


def chunks_of(
    items: Iterable[Item], most: int, size_of: Callable[[Item], int], full: int
) -> Iterator[list[Item]]:
    """Lists that end at `most` items, or once their sizes add up to `full`."""
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if len(chunk) == most or size >= full:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
