"""Moderators' decisions: `/v1/feedback`, and the file of them that `--data.corrections` reads."""

import asyncio
import json
import os
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from offspan.errors import CHECK_PATH, excerpt, listing, require, require_one_of, warn
from offspan.schema import Offsets, Task
from offspan.serving.service import EXAMPLE, Json, RefusedError, Route, Service, open_feedback
from offspan.text.limits import text_problem
from offspan.text.offsets import from_utf16

if sys.platform != "win32":
    import fcntl


class MarkedSpan(BaseModel):
    """Words that a moderator has marked. `end` is excluded."""

    start: StrictInt
    end: StrictInt
    text: str | None = Field(default=None, description="The words, to check the offsets by.")


class Decision(BaseModel):
    """What a moderator has decided about a comment."""

    model_config = ConfigDict(extra="forbid")

    text: str
    labels: dict[str, str] = Field(default={}, description="The right label of one or more tasks.")
    spans: dict[str, list[MarkedSpan]] = Field(
        default={}, description="All the abusive words, for each task whose words were looked at."
    )
    offsets: Offsets = Field(default="code-points", description="JavaScript and Java need utf-16.")
    moderator: str | StrictInt | None = Field(default=None, description="Each has one vote.")
    id: str | StrictInt | None = Field(default=None, description="Your own name for the comment.")
    model: str | None = Field(default=None, description="The fingerprint, if not the served one.")


class Stored(BaseModel):
    """The decision is on the disk."""

    model: str = Field(description="The model's fingerprint.")
    time: str


async def store(service: Service, decision: Decision, **ids: object) -> Json:
    """Check a decision, add it to the feedback file with these IDs, and give a `Stored`."""
    if (path := service.settings.feedback) is None:
        raise RefusedError(403, "This service stores nothing. Start it with --feedback FILE.")
    text, tasks = decision.text, {task.name: task for task in service.tasks}
    problem = text_problem(text) if text.strip() else "is empty."
    require(not problem, f"The text {problem}")
    require(bool(decision.labels or decision.spans), "Send labels, spans or both.")
    for name in [*decision.labels, *decision.spans]:
        require(name in tasks, f"There is no task {excerpt(name)}. Choose from {listing(tasks)}.")
    for name, label in decision.labels.items():
        require_one_of(f"labels.{name}", label, tasks[name].labels)
    spans = {name: _checked_spans(decision, tasks[name]) for name in decision.spans}
    stored = {
        "model": decision.model or service.fingerprint,
        "time": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
    }
    given = {"id": decision.id, **ids, "moderator": decision.moderator}
    answers = {"text": text, "labels": decision.labels, "spans": spans}
    row = {name: value for name, value in answers.items() if value}
    row |= {name: str(value) for name, value in given.items() if value not in (None, "")}
    if not service.is_rehearsal:
        # Label Studio waits only a second, and its decision must not be dropped when it leaves.
        await asyncio.shield(_keep(service, path, decision, row | stored))
    return stored


async def feedback(service: Service, request: Decision) -> Json:
    """Store a moderator's labels and spans, for the next fit to learn from."""
    return await store(service, request)


async def _keep(service: Service, path: Path, decision: Decision, row: Json) -> None:
    if decision.labels and row["model"] == service.fingerprint:
        (result,) = await service.label_parts([decision.text])
        row["changed"] = not decision.labels.items() <= result.labels.items()
    await asyncio.to_thread(_append, path, row)


def _checked_spans(decision: Decision, task: Task) -> Sequence[Json]:
    """A task's spans in code points."""
    text, marked, place = decision.text, decision.spans[task.name], f"spans.{task.name}"
    label = decision.labels.get(task.name)
    require(bool(task.clean), f"{task.name} has no clean label, so it takes no spans.")
    require(
        label is None or task.flags(label) == bool(marked),
        f"{place} contradicts the label {label}. A clean comment has no spans, and an abusive one "
        f"has some. To give only the label, leave {place} out.",
    )
    spans, total = [], 0
    for span in marked:
        start, end = span.start, span.end
        if decision.offsets == "utf-16" and 0 <= start < end:
            start, end = from_utf16(text, start), from_utf16(text, end)
        require(
            0 <= start < end <= len(text) and span.text in (None, text[start:end]),
            f"{place}: the text has no such words from {span.start} to {span.end}. Offsets count "
            'code points, unless you send "offsets": "utf-16".',
        )
        total += end - start
        require(total <= 2 * len(text), f"{place} marks the same words again and again.")
        spans.append({"start": start, "end": end, "text": text[start:end]})
    return spans


def _append(path: Path, row: Mapping[str, object]) -> None:
    """Add a whole row or nothing, and wait until it is on the disk."""
    line = json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n"
    try:
        # Opened each time, so that the file can be moved away while the service runs.
        with open_feedback(path) as file:
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_EX)  # or undoing a row could take another worker's
            if size := file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
    except OSError as error:
        warn(f"Cannot write {path}: {error.strerror}. {CHECK_PATH}")
        raise RefusedError(503, "The feedback could not be stored. Send it again later.") from error


def _example(service: Service) -> Json:
    task, start = service.tasks[0], EXAMPLE.index(" ") + 1
    label = next(filter(task.flags, task.labels), task.labels[0])
    marked = {"spans": {task.name: [{"start": start, "end": len(EXAMPLE)}]}} if task.clean else {}
    return {"text": EXAMPLE, "labels": {task.name: label}, **marked, "moderator": "moderator-1"}


ROUTES = [Route("/v1/feedback", Decision, Stored, feedback, _example)]
