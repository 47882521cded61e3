"""What was read from a file, and the lines that tell the user so before training starts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from offspan.errors import excerpt, listing, require
from offspan.reading.columns import CommentTable
from offspan.schema import Comment, Task
from offspan.text.fingerprints import fingerprint

Content = Literal["labels", "spans", "corrections"]
Vote = TypeVar("Vote")

_AN_ANSWER = {"labels": "a label", "spans": "an annotation", "corrections": "a label or spans"}
_MARKING_WORDS, _ROWS_THAT_SHOW_WORDS = 8, 20_000


@dataclass(frozen=True)
class Annotations:
    """What one file says about its comments.

    Attributes:
        table: The table as it was read. Label Studio's answers have columns of their own in it.
        columns: The places of the columns that the labels or spans come from.
        comments: The comments in order, also those with no text or no answer. Several annotators'
            rows give one comment, which belongs to the first file that has it.
        row_count: How many rows the file has.
        rows: The place of each comment's first row among the file's rows.
        lines: The line on which each of those rows starts.
    """

    table: CommentTable
    columns: Sequence[int]
    comments: Sequence[Comment]
    row_count: int
    rows: Sequence[int]
    lines: Sequence[int]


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
        """One comment for each text, with the commonest of its labels for each task."""
        copies = defaultdict[str, list[Comment]](list)
        for comment in comments:
            copies[fingerprint(comment.text)].append(comment)
        joined, outvoted = [], 0
        for rows in copies.values():
            if not rows[1:]:
                joined += rows
                continue
            labels = {
                task: commonest([row.labels[task] for row in rows if task in row.labels])
                for task in dict.fromkeys(task for row in rows for task in row.labels)
            }
            agreeing = [row for row in rows if row.labels.items() <= labels.items()]
            outvoted += len(rows) - len(agreeing)
            joined.append(replace((agreeing or rows)[-1], labels=labels))
        if repeats := len(comments) - len(joined):
            self.add(
                f"Rows that repeat an earlier text: {repeats:,}. Each text counts once, with its "
                f"commonest label, or in a tie its last. Rows that are outvoted: {outvoted:,}."
            )
        return joined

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

    def marking_words(self, task: Task, comments: Sequence[Comment], flags: str) -> None:
        """Show the words that most mark each of two labels, in case 0 is not the clean one."""
        sides = [[c for c in comments if c.labels.get(task.name) == x] for x in task.labels]
        shares = []
        for rows in (side[:_ROWS_THAT_SHOW_WORDS] for side in sides):
            counts = Counter(word for c in rows for word in dict.fromkeys(c.text.lower().split()))
            shares.append(
                Counter({word: 10**6 * count // len(rows) for word, count in counts.items()})
            )
        self.add(f"The words that most mark each side of {task.name}:")
        for label, own, other in zip(task.labels, shares, reversed(shares), strict=True):
            words = listing(excerpt(word) for word, _ in (own - other).most_common(_MARKING_WORDS))
            self.add(f"  {label} ({'clean' if label in task.clean else 'abusive'}): {words}")
        turned = f"{flags}clean_labels '{{{task.name}: [{task.labels[1]}]}}'"
        self.add(f"  If that is the wrong way round, pass {turned}.")

    def _columns(self, file: Annotations, content: str) -> None:
        table, layout = file.table, file.table.layout

        def name(column: int) -> str:
            given = table.table.names[column]
            is_number = not table.table.has_header or (layout.header is False and given.isdigit())
            return f"column {given}" if is_number else repr(given)

        named = [repr(c) if isinstance(c, str) else f"column {c}" for c, _ in layout.tasks]
        columns = named if named and content == "labels" else map(name, file.columns)
        parts = f"text in {name(table.text_column())}; {content} in {listing(columns)}"
        parts += "" if (column := table.id_column()) is None else f"; id in {name(column)}"
        self.add(f"{table.source}: {file.row_count:,} rows; {parts}.")


def commonest(votes: Sequence[Vote]) -> Vote:
    """The most frequent vote. Of several, the one that was given last."""
    return Counter(reversed(votes)).most_common(1)[0][0]
