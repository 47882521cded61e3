"""Reading files of corrections, in which a row may have any of its labels and spans."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from offspan.corpora.annotations import AnnotationReader, Annotations
from offspan.corpora.annotations.label_studio import answer_rows
from offspan.corpora.annotations.span_columns import span_columns_by_task
from offspan.corpora.column_names import SPAN_NAMES, usual_columns
from offspan.corpora.columns import CommentTable
from offspan.corpora.corrections import corrected, latest
from offspan.corpora.headers import read_comment_table
from offspan.corpora.own.files import OwnFiles
from offspan.corpora.own.label_files import check_labels
from offspan.corpora.own.reading_report import ReadingReport
from offspan.corpora.own.span_reading import check_ends, labelled_by_spans, span_task
from offspan.corpora.splits import Splits
from offspan.errors import listing
from offspan.schema import Comment, Task
from offspan.tables import fold_name, open_table_file


def with_corrections(splits: Splits, files: OwnFiles) -> Splits:
    """A corpus with a user's corrections."""
    if not files.corrections:
        return splits
    reader, report = AnnotationReader(files.rules, splits.tasks), ReadingReport()
    corrections = latest(read_corrections(files, splits.tasks, reader, report), splits.tasks)
    reader.finish(splits.tasks)
    return corrected(replace(splits, report=[*splits.report, *report.lines]), corrections)


def read_corrections(
    files: OwnFiles, tasks: Sequence[Task], reader: AnnotationReader, report: ReadingReport
) -> Iterator[Comment]:
    """The rows of all the files of corrections, in order."""
    for path in files.corrections:
        if _is_empty(path):  # A service's feedback file is, until the first decision.
            report.add(f"warning: {path} has no corrections yet.")
            continue
        table = _as_corrections(read_comment_table(open_table_file(path), files.layout, False))
        yield from report.usable(_read(table, tasks, files, reader), "corrections")
        if unknown := _unknown_tasks(table, tasks):
            report.add(f"warning: {path} has answers for {listing(unknown)}, which is not a task.")


def _read(
    table: CommentTable, tasks: Sequence[Task], files: OwnFiles, reader: AnnotationReader
) -> Annotations:
    answers = answer_rows(table).table
    by_task, shared = span_columns_by_task(answers), _named_span_columns(answers)
    marked = [task for task in tasks if task.clean and fold_name(task.name) in by_task]
    if (shared and not by_task) or (by_task and len(tasks) == len(table.labelled_tasks()) == 1):
        marked = [span_task(tasks, files.span_task)]
    parts = []
    others = {*range(len(answers.table.names))} - {answers.text_column(), answers.id_column()}
    if not marked or others - {*shared, *by_task.values()}:
        parts += reader.labels([table])
        for task in tasks:
            check_labels(parts[0], task)
    for task in marked:
        parts += reader.spans([table], task.name)
        check_ends(parts[-1], task.name)
    comments = []
    for same_row in zip(*(part.comments for part in parts), strict=True):
        spans = {task: marks for each in same_row for task, marks in each.spans.items()}
        comment = replace(same_row[0], spans=spans)
        for task in marked:
            comment = labelled_by_spans(comment, task)
        comments.append(comment)
    columns = [column for part in parts for column in part.columns]
    return replace(parts[0], comments=comments, columns=columns)


def _as_corrections(table: CommentTable) -> CommentTable:
    """The span column that the user has named is that of the span files, so it may be absent."""
    named = table.layout.spans
    has_it = isinstance(named, str) and table.table.has(named)
    layout = replace(table.layout, spans=named if has_it else None)
    return replace(table, layout=layout, holds_corrections=True)


def _named_span_columns(table: CommentTable) -> list[int]:
    """Only a name makes a column count, since a corrected result has the model's own spans too."""
    if table.layout.spans is not None:
        return [table.index(table.layout.spans)]
    return usual_columns(table.table.header, SPAN_NAMES)


def _unknown_tasks(table: CommentTable, tasks: Sequence[Task]) -> list[str]:
    given = dict.fromkeys([*table.labelled_tasks(), *span_columns_by_task(table)])
    known = {fold_name(task.name) for task in tasks}
    # The only label of a file is taken for the only task, whatever its name.
    return [] if len(given) == len(tasks) == 1 else [name for name in given if name not in known]


def _is_empty(path: Path) -> bool:
    """An editor or a spreadsheet saves an empty file with a byte order mark or a line end."""
    is_short = path.is_file() and path.stat().st_size <= len(BOM_UTF8 + b"\r\n")
    return is_short and not path.read_bytes().removeprefix(BOM_UTF8).strip()
