"""Checking the texts that a caller passes, and dividing them into lists that a model reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, TypeVar, get_args

from offspan.errors import OffspanError, require, require_one_of
from offspan.schema import Comment, Result
from offspan.text.limits import text_problem

Texts = str | Comment | Iterable[str | Comment]
Errors = Literal["raise", "return"]
Item = TypeVar("Item")

COMMENTS_AT_ONCE = 2048  # the more there are to sort by length, the less padding
_CHARACTERS_AT_ONCE = 250_000


def comment_chunks(texts: Texts, errors: Errors) -> Iterator[list[tuple[Comment, str | None]]]:
    """The comments, each with what is wrong with it, in lists that a model can read at once."""
    require_one_of("errors", errors, get_args(Errors))
    given = [texts] if isinstance(texts, str | Comment) else texts
    # Iterating over a dict or a table gives its column names.
    require(
        not (isinstance(given, Mapping) or hasattr(given, "columns")),
        f"A {type(given).__name__} is not a list of texts. Pass its column of comments.",
    )
    require(
        isinstance(given, Iterable) and not isinstance(given, bytes),
        f"Cannot read a {type(given).__name__}. Pass one text, or an iterable of texts.",
    )
    checked = (_checked(row, each, errors) for row, each in enumerate(given))
    return chunks_of(checked, COMMENTS_AT_ONCE, lambda pair: len(pair[0].text), _CHARACTERS_AT_ONCE)


def _checked(row: int, given: str | Comment, errors: Errors) -> tuple[Comment, str | None]:
    comment = given if isinstance(given, Comment) else Comment(str(row), given)
    if isinstance(comment.text, str):
        problem = text_problem(comment.text)
    else:
        problem = f"is a {type(comment.text).__name__}. Pass strings, or leave it out."
        comment = replace(comment, text="")
    if problem and errors == "raise":
        raise OffspanError(f"Comment {row} {problem}")
    return comment, problem and f"Comment {row} {problem}"


def in_order(
    chunks: Iterable[list[tuple[Comment, str | None]]],
    work: Callable[[list[Comment]], Iterator[Result]],
) -> Iterator[Result]:
    """The work's result for each sound comment, and an error result for each other one."""
    for chunk in chunks:
        results = work([comment for comment, error in chunk if not error])
        for comment, error in chunk:
            yield Result(comment.id, comment.text, {}, {}, error=error) if error else next(results)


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
