"""Reading a user's files of spans."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from offspan.corpora.headers import read_comment_table
from offspan.corpora.own.files import FLAGS, OwnFiles
from offspan.corpora.own.report import Report
from offspan.corpora.span_files import find_spans, span_comments
from offspan.errors import listing, require
from offspan.schema import Comment, Task
from offspan.tables import RowError, fold_name, open_table_file

MAX_OVERSHOOT = 5
"""Published corpora have spans that end a few characters past the text."""


def span_task(tasks: Sequence[Task], given: str | None) -> Task:
    """The task that the span files are about."""
    markable = [task for task in tasks if task.clean]
    require(
        bool(markable),
        f"Spans need a task with a clean label. Name one with {FLAGS}clean_labels.",
    )
    chosen = [task for task in markable if given is None or fold_name(given) == task.name]
    require(
        len(chosen) == 1,
        f"Say which task the spans belong to with {FLAGS}span_task: "
        f"{listing(task.name for task in markable)}.",
    )
    return chosen[0]


def read_spans(path: Path, task: Task, files: OwnFiles, report: Report) -> list[Comment]:
    """A span file's comments. Those without a span are clean."""
    # The text and id flags describe the label files, where there are any.
    table = read_comment_table(open_table_file(path), files.layout, strict=not files.labels)
    flagged = [label for label in task.labels if task.flags(label)]
    comments, no_text, unannotated = [], [], []
    for row, comment in zip(table.table.rows, span_comments(table, task.name), strict=True):
        if task.name not in comment.spans:
            unannotated.append(row.line)
            continue
        spans, length = comment.spans[task.name], len(comment.text)
        if spans and spans[-1].end > length + MAX_OVERSHOOT:
            problem = (
                f"a span ends at {spans[-1].end:,}, but the text has {length:,} characters. "
                "Count characters, not bytes, in the text as it stands in this file."
            )
            raise RowError(table.source, row.line, problem)
        if not comment.text.strip():
            no_text.append(row.line)
            continue
        fitting = flagged if spans else task.clean
        comments.append(replace(comment, labels={} if fitting[1:] else {task.name: fitting[0]}))
    settled, column = find_spans(table)
    report.file(settled, "spans", [column])
    report.left_out(no_text, "no text")
    report.left_out(unannotated, "no annotation")
    if blank := sum(not cell.strip() for cell in table.cells(column)):
        report.add(f"  {blank:,} empty cells are read as no span.")
    require(bool(comments), f"{table.source} has no annotated row with a text. Check the columns.")
    return comments
