"""Asking a teacher within a budget, with a record from which a stopped run goes on."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Lock

from offspan.errors import OffspanError, listing, require
from offspan.schema import Comment, InputRow
from offspan.text.fingerprints import fingerprint
from offspan.training.teachers import Teacher

_MOST_FAILURES_IN_A_ROW = 20


class Questions:
    """All that a teacher has been asked in one run.

    The file's first line describes the teacher. A question is entered as `lost` before it is sent,
    and again with its outcome, so that not even a kill can make it be paid for twice.

    Attributes:
        asked: Each comment under its fingerprint, with its labels if it got any.
        outcomes: What came of each, under the same key.
        sample: The keys of those that no fit may train on, in the order of their draw.
        on_progress: Is given the number of questions so far.
    """

    def __init__(self, file: Path, teacher: Teacher, budget: int, concurrency: int = 1) -> None:
        self.teacher, self.budget = teacher, budget
        self.asked: dict[str, Comment] = {}
        self.outcomes: dict[str, str] = {}
        self.sample: list[str] = []
        self.on_progress: Callable[[int], None] = lambda count: None
        self._file, self._concurrency = file, concurrency
        self._lock, self._failures, self._is_working = Lock(), 0, False
        self._size = self._read() if file.exists() else 0

    @property
    def left(self) -> int:
        """How many more questions the budget allows."""
        return max(self.budget - len(self.asked), 0)

    def is_new(self, row: InputRow) -> bool:
        """Whether this text has not been asked about."""
        return fingerprint(row.text) not in self.asked

    def ask(self, rows: Sequence[InputRow]) -> None:
        """Ask about the new ones among some different comments, as far as the budget goes.

        Questions go one at a time until one has got a label. After an error or Ctrl-C, this
        waits for the answers that are on their way.
        """
        # The shortest goes first, so that an error for it cannot be due to its length.
        new = sorted(list(filter(self.is_new, rows))[: self.left], key=lambda row: len(row.text))
        running: set[Future[None]] = set()
        with ThreadPoolExecutor(self._concurrency) as threads:
            for row in new:
                running.add(threads.submit(self._ask, row))
                if len(running) >= (self._concurrency if self._is_working else 1):
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for each in done:
                        each.result()
                    self.on_progress(len(self.asked) - len(running))
            for each in running:
                each.result()

    def hold_out(self, rows: Sequence[InputRow]) -> None:
        """Add asked comments to the sample for good, whatever input a later call is given."""
        held = set(self.sample)
        if keys := [key for row in rows if (key := fingerprint(row.text)) not in held]:
            self._append({"sample": keys})
            self.sample += keys

    def _ask(self, row: InputRow) -> None:
        is_first = not self._is_working and "labelled" not in self.outcomes.values()
        self._write(row, "lost", {})
        try:
            answer = self.teacher.ask(row.text, is_first)
        except OffspanError:
            self._write(row, "unanswered", {})
            raise
        self._write(row, answer.outcome, answer.labels)
        with self._lock:
            self._is_working |= bool(answer.labels)
            self._failures = 0 if answer.labels else self._failures + 1
            require(
                self._failures < _MOST_FAILURES_IN_A_ROW,
                f"{_MOST_FAILURES_IN_A_ROW} questions in a row got no label, so no more are asked. "
                f"The last was {answer.outcome} ({answer.detail}). Mend the teacher, and run "
                "the command again.",
            )

    def _write(self, row: InputRow, outcome: str, labels: Mapping[str, str]) -> None:
        with self._lock:
            self._append({"id": row.id, "text": row.text, "outcome": outcome, "labels": labels})
            self._note(Comment(row.id, row.text, labels), outcome)

    def _append(self, entry: Mapping[str, object]) -> None:
        with self._file.open("ab") as file:
            lines = [entry] if self.asked else [self.teacher.identity, entry]
            # This drops half a line that a kill has left, or a teacher that never answered.
            file.truncate(size := self._size if self.asked else 0)
            self._size = size + file.write("".join(f"{json.dumps(x)}\n" for x in lines).encode())

    def _note(self, comment: Comment, outcome: str) -> None:
        key = fingerprint(comment.text)
        self.asked[key], self.outcomes[key] = comment, outcome
        if outcome == "unanswered":
            del self.asked[key], self.outcomes[key]

    def _read(self) -> int:
        """Take in the file's whole lines, and return their size."""
        *lines, _ = self._file.read_bytes().split(b"\n")
        stored: dict[str, object] = {}
        for number, line in enumerate(lines, 1):
            try:
                entry = dict(json.loads(line))
                if number == 1:
                    stored = entry
                elif "sample" in entry:
                    self.sample += [fingerprint(self.asked[key].text) for key in entry["sample"]]
                else:
                    comment = Comment(entry["id"], entry["text"], dict(entry["labels"]))
                    self._note(comment, entry["outcome"])
            except (ValueError, KeyError, TypeError) as error:
                raise OffspanError(
                    f"{self._file}, line {number}: it is damaged. Restore the file."
                ) from error
        changed = [flag for flag, now in self.teacher.identity.items() if stored.get(flag) != now]
        require(
            not (changed and "labelled" in self.outcomes.values()),
            f"The answers in {self._file} were given with another {listing(changed)}. "
            "Change that back, or choose another --run_dir.",
        )
        if changed:  # A teacher that gave no label has left nothing to keep.
            self.asked, self.outcomes, self.sample = {}, {}, []
        require(
            all(
                not comment.labels or comment.labels.get(task.name) in task.labels
                for comment in self.asked.values()
                for task in self.teacher.tasks
            ),
            f"{self._file} has a label that no teacher gave. Restore the file.",
        )
        return sum(len(line) + 1 for line in lines)
