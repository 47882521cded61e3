"""Writing a file so that it appears whole or not at all, and never in place of an input."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from offspan.errors import CHECK_PATH, OffspanError, first_line, require

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
# Files with these suffixes are results. Any other file in a model's folder may be part of it.
_RESULT_SUFFIXES = (".jsonl", ".ndjson", ".csv", ".tsv", ".html", ".htm", ".md")


class WriteError(OffspanError, OSError):
    """An output could not be written."""


def real_path(path: Path) -> Path:
    """The path that is really written, after links and `..`, even through missing folders."""
    return Path(os.path.realpath(path))


def check_output(output: Path | int, reads: Iterable[Path | int]) -> None:
    """Refuse an output that would destroy what the command reads.

    Args:
        output: A path, or the descriptor of an open file.
        reads: Input files or their descriptors, and the folders of models or runs.
    """
    written = _status(real_path(output) if isinstance(output, Path) else output)
    if written is None or not stat.S_ISREG(written.st_mode):
        return
    name = f"--output {output}" if isinstance(output, Path) else "The redirected output"
    for source in reads:
        if isinstance(source, Path) and source.is_dir():
            parts = (file for file in source.iterdir() if file.suffix not in _RESULT_SUFFIXES)
            require(
                not any(_is_same(written, _status(part)) for part in parts),
                f"{name} would replace a file of {source}. Name another.",
            )
        require(
            not _is_same(written, _status(source)),
            f"{name} would replace the input. Name another.",
        )


def is_terminal(path: Path) -> bool:
    """Whether a path, such as `/dev/stdout`, leads to a terminal."""
    if not path.is_char_device():
        return False
    with _naming_errors(path), path.open("ab") as device:
        return device.isatty()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    Missing folders are created. If the block fails, an existing file is left as it was. A replaced
    file keeps its permissions. A pipe or a device cannot be replaced, so it is written directly.
    """
    with _naming_errors(path):
        target = real_path(path)
        old = _status(path) or _status(target)
        if old and not stat.S_ISREG(old.st_mode):
            yield path
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        # The draft lies beside the target, since a rename is atomic only within one file system.
        draft = target.with_name(f".{os.urandom(8).hex()}.draft")
        try:
            draft.touch(0o600 if old else 0o666, exist_ok=False)
            yield draft
            if old:
                _copy_permissions(old, draft)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def replacing_text(path: Path) -> Iterator[TextIO]:
    """`replacing`, as a stream of UTF-8 text that leaves line ends as they are.

    A file that the shell has opened, as in `/dev/stdout >> all.jsonl`, is written where it stands.
    """
    if (descriptor := _descriptor_of(path)) is not None:
        with (
            _naming_errors(path),
            open(descriptor, "w", encoding="utf-8", newline="", closefd=False) as stream,
        ):
            yield stream
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            yield stream


def remove_drafts(folder: Path) -> None:
    """Delete what `replacing` left in a folder when its process was killed."""
    for draft in folder.glob(".*.draft"):
        draft.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, with its line ends as they are."""
    with replacing_text(path) as stream:
        stream.write(text)


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    """Name the output in an error, since the user has never heard of the draft."""
    try:
        yield
    except (BrokenPipeError, OffspanError):
        raise
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or first_line(error)}. {CHECK_PATH}"
        ) from error


def _descriptor_of(path: Path) -> int | None:
    """The descriptor under which this process already writes to the path, if it does."""
    if path.name.isdecimal() and real_path(path.parent) == real_path(Path("/dev/fd")):
        return int(path.name)
    status = _status(path)
    standard = (_STANDARD_OUTPUT, _STANDARD_ERROR)
    return next((each for each in standard if _is_same(status, _status(each))), None)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    if sys.platform == "win32":
        return  # there, a new file takes the permissions of its folder
    mode, new = stat.S_IMODE(old.st_mode), draft.stat()
    if new.st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # these rights were meant for another group
    if new.st_uid != old.st_uid:
        with suppress(OSError):  # only root may give a file away
            os.chown(draft, old.st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        draft.chmod(mode)


def _status(file: Path | int) -> os.stat_result | None:
    try:
        return file.stat() if isinstance(file, Path) else os.fstat(file)
    except OSError:
        return None


def _is_same(one: os.stat_result | None, other: os.stat_result | None) -> bool:
    return one is not None and other is not None and os.path.samestat(one, other)
