"""Telling a user how their files were understood."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from offspan.corpora.columns import CommentTable
from offspan.errors import listing
from offspan.schema import Comment, Task


class Report:
    """Lines for a person to read before training starts."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(self, line: str) -> None:
        self.lines.append(line)

    def file(self, table: CommentTable, content: str, columns: Iterable[int]) -> None:
        """Say which columns were read."""

        def name(column: int) -> str:
            given = table.table.names[column]
            return repr(given) if table.table.has_header else f"column {given}"

        identifier = table.id_column()
        parts = [
            f"text in {name(table.text_column())}",
            f"{content} in {listing(map(name, columns))}",
        ]
        parts += [] if identifier is None else [f"id in {name(identifier)}"]
        self.add(f"{table.source}: {len(table.table.rows):,} rows; {'; '.join(parts)}.")
        if table.table.title_rows:
            self.add(f"  Rows taken for a title above the header: {table.table.title_rows}.")

    def left_out(self, lines: Sequence[int], reason: str) -> None:
        """Count the rows of the latest file that are not used."""
        if lines:
            self.add(f"  Left out for {reason}: {len(lines):,}, the first in row {lines[0]}.")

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
