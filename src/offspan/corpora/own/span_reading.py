"""Reading a user's files of spans."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from offspan.corpora.annotations import AnnotationReader, Annotations
from offspan.corpora.columns import Layout
from offspan.corpora.headers import read_comment_table
from offspan.corpora.labels import LabelRules
from offspan.corpora.own.files import FLAGS, OwnFiles
from offspan.corpora.own.reading_report import ReadingReport
from offspan.errors import listing, require
from offspan.schema import Comment, Task
from offspan.tables import RowError, TableFile, fold_name

MAX_OVERSHOOT = 5
"""Published corpora have spans that end a few characters past the text."""


def span_task(tasks: Sequence[Task], given: str | None, flag: str = f"{FLAGS}span_task") -> Task:
    """The task that the span files are about."""
    markable = [task for task in tasks if task.clean]
    require(
        bool(markable),
        f"Spans need a task with a clean label. Name one with {FLAGS}clean_labels in training.",
    )
    chosen = [
        task for task in markable if given is None or fold_name(str(given)) == fold_name(task.name)
    ]
    require(
        len(chosen) == 1,
        f"Say which task the spans belong to with {flag}: "
        f"{listing(task.name for task in markable)}.",
    )
    return chosen[0]


def read_spans(
    sources: Iterable[TableFile],
    task: Task,
    files: OwnFiles,
    reader: AnnotationReader,
    report: ReadingReport,
) -> list[Comment]:
    """The annotated comments of span files that belong together. Those without a span are clean."""
    # The text and id flags describe the label files, where there are any.
    strict = not files.labels
    tables = [read_comment_table(source, files.layout, strict) for source in sources]
    comments = []
    for file in reader.spans(tables, task.name):
        check_ends(file, task.name)
        comments += report.usable(file, "spans")
        if blank := sum(not cell.strip() for cell in file.table.cells(file.columns[0])):
            report.add(f"  {blank:,} empty cells are read as no span.")
    return [labelled_by_spans(comment, task) for comment in comments]


def labelled_by_spans(comment: Comment, task: Task) -> Comment:
    """A comment with the label that its spans imply, if it has none and only one label fits."""
    if task.name in comment.labels or task.name not in comment.spans:
        return comment
    fitting = [x for x in task.labels if task.flags(x) == bool(comment.spans[task.name])]
    implied = {} if fitting[1:] else {task.name: fitting[0]}
    return replace(comment, labels={**comment.labels, **implied})


def read_span_comments(
    source: TableFile, task: Task, layout: Layout, rules: LabelRules
) -> tuple[list[Comment], list[str]]:
    """One span file's comments, with each text once as in training, and the lines that say how."""
    reader, report = AnnotationReader(rules), ReadingReport()
    comments = read_spans([source], task, OwnFiles(layout=layout), reader, report)
    reader.finish()
    return report.distinct(comments), report.lines


def check_ends(file: Annotations, task: str) -> None:
    """Refuse a span that ends far past its text."""
    for comment, line in zip(file.comments, file.lines, strict=True):
        spans, length = comment.spans.get(task), len(comment.text)
        if spans and spans[-1].end > length + MAX_OVERSHOOT:
            problem = (
                f"a span ends at {spans[-1].end:,}, but the text has {length:,} characters. "
                "Count characters, not bytes, in the text as it stands in this file."
            )
            raise RowError(file.table.source, line, problem)
