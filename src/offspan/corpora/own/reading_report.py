"""Telling a user how their files were understood."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from offspan.corpora.annotations import Annotations
from offspan.errors import listing, require
from offspan.schema import Comment, Task
from offspan.text.fingerprints import fingerprint

Content = Literal["labels", "spans", "corrections"]

_AN_ANSWER = {"labels": "a label", "spans": "an annotation", "corrections": "a label or spans"}


class ReadingReport:
    """Lines for a person to read before training starts."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(self, line: str) -> None:
        self.lines.append(line)

    def usable(self, file: Annotations, content: Content) -> list[Comment]:
        """A file's comments that have a text and an answer. Says what was read and left out."""
        self._columns(file, content)
        comments, left_out = [], defaultdict[str, list[int]](list)
        for comment, line in zip(file.comments, file.lines, strict=True):
            if not comment.text.strip():
                left_out["no text"].append(line)
            elif not (comment.labels or comment.spans):
                left_out["no annotation" if content == "spans" else "no label"].append(line)
            else:
                comments.append(comment)
        for reason, lines in left_out.items():
            self.add(f"  Left out for {reason}: {len(lines):,}, the first in row {lines[0]}.")
        # With a vote, a file's rows may all belong to the comments of an earlier file.
        require(
            bool(comments) or not file.comments,
            f"{file.table.source} has no row with both a text and {_AN_ANSWER[content]}. "
            "Check the columns.",
        )
        return comments

    def distinct(self, comments: Sequence[Comment]) -> list[Comment]:
        """One comment for each text. Its last spans win, and its last label for each task."""
        joined: dict[str, Comment] = {}
        corrections = 0
        for comment in comments:
            earlier = joined.setdefault(key := fingerprint(comment.text), comment)
            if earlier is not comment:
                labels = {**earlier.labels, **comment.labels}
                corrections += any(labels[task] != label for task, label in earlier.labels.items())
                joined[key] = replace(comment, labels=labels)
        if repeats := len(comments) - len(joined):
            self.add(
                f"Rows that repeat an earlier text and take its place: {repeats:,}, "
                f"of which {corrections:,} with another label."
            )
        return list(joined.values())

    def label_counts(self, task: Task, splits: Mapping[str, Sequence[Comment]]) -> None:
        """A table of how often each label occurs in each split."""
        counts = [Counter(c.labels.get(task.name) for c in split) for split in splits.values()]
        names: dict[str | None, str] = {
            label: f"{label} (clean)" if label in task.clean else label for label in task.labels
        }
        if any(count[None] for count in counts):
            names[None] = "(missing)"
        title = f"Task {task.name}{'' if task.clean else ' (no clean label, so no spans)'}"
        width = max(len(title), *(2 + len(name) for name in names.values()))
        self.add(f"{title:{width}}{''.join(f'{split:>10}' for split in splits)}")
        for label, name in names.items():
            self.add(f"{f'  {name}':{width}}{''.join(f'{count[label]:10,}' for count in counts)}")

    def _columns(self, file: Annotations, content: str) -> None:
        table = file.table

        def name(column: int) -> str:
            given = table.table.names[column]
            return repr(given) if table.table.has_header else f"column {given}"

        identifier = table.id_column()
        parts = [
            f"text in {name(table.text_column())}",
            f"{content} in {listing(map(name, file.columns))}",
        ]
        parts += [] if identifier is None else [f"id in {name(identifier)}"]
        self.add(f"{table.source}: {file.row_count:,} rows; {'; '.join(parts)}.")
