"""The file of moderators' decisions, which `--data.corrections` reads."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from offspan.errors import CHECK_PATH, as_path, reporting_file_errors, require, warn
from offspan.serving.limits import RefusedError


@reporting_file_errors()
def checked_feedback(given: str | os.PathLike[str]) -> Path:
    """The file's path, once it is known that rows can be added to it."""
    path = as_path(given).absolute()
    require(
        path.suffix.lower() == ".jsonl",
        f"Feedback is written as JSON Lines, so give {path.name} the suffix .jsonl.",
    )
    _open(path).close()
    return path


def append_feedback(path: Path, text: str, labels: Mapping[str, str]) -> None:
    """Add a row, and wait until it is on the disk."""
    line = json.dumps({"text": text, "labels": labels}, ensure_ascii=False).encode() + b"\n"
    try:
        # Opened each time, so that the file can be moved away while the service runs.
        with _open(path) as file:
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line
            file.write(line)  # One write in append mode, so the rows of workers never mix.
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        warn(f"Cannot write {path}: {error.strerror}. {CHECK_PATH}")
        raise RefusedError(503, "The feedback could not be stored. Send it again later.") from error


def _open(path: Path) -> BinaryIO:
    # It holds people's comments, so only its owner may read a new file.
    return open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))
