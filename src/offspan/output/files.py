"""Writing a file so that it appears whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    Missing folders are created. If the block fails, an existing `path` is left as it was.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # A sibling, since a rename is atomic only within one file system. Not from `tempfile`,
    # whose files only their owner can read.
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_text(path: Path) -> Iterator[TextIO]:
    """`replacing`, as a stream of UTF-8 text that leaves line ends as they are."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        yield stream


def remove_drafts(folder: Path) -> None:
    """Delete what `replacing` left in a folder when its process was killed."""
    for draft in folder.glob(".*.draft"):
        draft.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, with its line ends as they are."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
