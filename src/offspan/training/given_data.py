"""Turning the data that is given to `offspan.fit` into settings.

Data in memory is saved in the run folder as JSON Lines. It is then read like any other file, also
by a resume, by `test` and by the other processes of a job.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from offspan.errors import OffspanError, first_line, listing, require
from offspan.output.files import write_text
from offspan.runs.folder import RunFolder
from offspan.runs.locking import RunInUseError, locked
from offspan.schema import Comment, Span
from offspan.tables import fold_name
from offspan.tables.frames import records_in_memory

Rows = Sequence[Mapping[str, Any]]

_FORMS = "a path, a list of Comments, or a pandas, polars or Arrow table"


@contextmanager
def data_settings(
    run: RunFolder, data: Mapping[str, Any], settings: Mapping[str, object]
) -> Iterator[dict[str, object]]:
    """Yield the settings, with the files of the data that is given for `train`, `val` or `test`.

    A saved file is kept after the block only if the run's config names it.
    """
    found: dict[str, object] = {}
    files: dict[Path, tuple[str, str]] = {}
    for split, given in ((split, each) for split, each in data.items() if each is not None):
        for name, value in _settings_for(split, given, settings).items():
            require(
                name not in settings or name == "data.span_task",
                f"Both `{split}` and the setting {name} give data. Leave one out.",
            )
            if isinstance(value, list) and isinstance(value[0], Mapping):
                text = _json_lines(split, value)
                # The name follows the content, so that new data never replaces a run's own.
                code = hashlib.sha256(text.encode()).hexdigest()[:12]
                value = run.data.absolute() / f"{split}-{code}.jsonl"
                files[value] = (split, text)
            found[name] = value
    new_files = [path for path in files if not path.exists()]
    new_folders = [each for each in (run.data, *run.data.parents) if files and not each.exists()]
    try:
        for path in new_files:
            write_text(path, files[path][1])
        yield {**found, **settings}
    except OffspanError as error:
        for path, (split, _) in files.items():
            error.args = (str(error).replace(str(path), f"`{split}`"),)
        raise
    finally:
        _remove_unused(run, new_files, new_folders)


def _settings_for(split: str, given: Any, settings: Mapping[str, object]) -> dict[str, object]:
    labels = f"data.{split}_file"
    spans = "data.span_file" if split == "train" else f"data.{split}_span_file"
    if isinstance(given, str | os.PathLike):
        return {labels: Path(given)}
    try:
        items = [] if isinstance(given, Mapping) else list(records_in_memory(given))
    except TypeError:
        items = [None]
    if items and all(isinstance(item, os.PathLike) for item in items):
        return {labels: items}
    if items and all(isinstance(item, Comment) for item in items):
        return _of_comments(split, items, labels, spans, settings.get("data.span_task"))
    require(
        not isinstance(given, Mapping) and all(isinstance(item, Mapping) for item in items),
        f"`{split}` must be {_FORMS}, with labels or spans. It is a {type(given).__name__} of "
        "something else.",
    )
    require(bool(items), f"`{split}` has no rows. Give comments with labels or spans.")
    columns = {fold_name(str(name)) for row in items for name in row}
    span_column = fold_name(str(settings.get("data.span_column") or "spans"))
    if span_column not in columns or spans in settings:
        return {labels: items}
    has_labels = len(columns - {span_column, "id"}) > 1
    return {labels: items, spans: items} if has_labels else {spans: items}


def _of_comments(
    split: str, comments: Sequence[Comment], labels: str, spans: str, span_task: object
) -> dict[str, object]:
    require(
        all(isinstance(c.labels, Mapping) and isinstance(c.spans, Mapping) for c in comments),
        f"`{split}`: a Comment's labels and spans are dictionaries, like {{'offensive': 'OFF'}}.",
    )
    tasks = {task for comment in comments for task in comment.labels}
    marked = {task for comment in comments for task in comment.spans}
    require(bool(tasks or marked), f"`{split}`: no Comment has a label or spans. Add them.")
    found: dict[str, object] = {}
    if tasks:
        # A comment with neither stays, so that the reader reports it.
        labelled = (c for c in comments if c.labels or not c.spans)
        found[labels] = [{"id": c.id, "text": c.text, "labels": dict(c.labels)} for c in labelled]
    if marked:
        chosen = [task for task in marked if len(marked) == 1 or task == span_task]
        require(
            len(chosen) == 1,
            f"`{split}` has spans for {listing(sorted(marked))}, and a run takes those of one "
            "task. Name it with the setting data.span_task.",
        )
        (task,) = chosen
        annotated = (comment for comment in comments if task in comment.spans)
        found[spans] = [{"id": c.id, "text": c.text, "spans": c.spans[task]} for c in annotated]
        if tasks - {task}:
            found["data.span_task"] = task
    return found


def _json_lines(split: str, rows: Rows) -> str:
    try:
        return "".join(json.dumps(dict(row), default=_plain) + "\n" for row in rows)
    except (TypeError, ValueError, RecursionError) as error:
        raise OffspanError(
            f"Cannot save `{split}`: {first_line(error)}. Leave out any unneeded columns."
        ) from error


def _plain(value: Any) -> object:
    if isinstance(value, Span):
        return asdict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays have this method.
        return value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _remove_unused(run: RunFolder, files: Sequence[Path], folders: Sequence[Path]) -> None:
    config = run.config.read_bytes() if files and run.config.is_file() else b""
    unused = [path for path in files if path.name.encode() not in config]
    # A command that holds the folder may have saved the same data, and not yet its config.
    with suppress(RunInUseError), locked(run) if unused and run.lock.exists() else nullcontext():
        for path in unused:
            with suppress(OSError):
                path.unlink()
        for folder in folders:
            with suppress(OSError):  # It is removed only if it is empty.
                folder.rmdir()
