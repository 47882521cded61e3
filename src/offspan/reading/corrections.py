"""Corrections: reading moderators' decisions, settling their conflicts, and applying them."""

from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from offspan.errors import excerpt, listing, require
from offspan.reading.columns import CommentTable
from offspan.reading.inputs import read_comment_table
from offspan.reading.label_studio import answer_rows
from offspan.reading.labels import label_key
from offspan.reading.report import Annotations, ReadingReport, commonest
from offspan.reading.source import FLAGS, Source
from offspan.reading.span_columns import span_columns, span_columns_by_task
from offspan.reading.splits import Splits, without
from offspan.reading.training_files import (
    SourceReader,
    check_ends,
    check_labels,
    labelled_by_spans,
    span_task,
)
from offspan.schema import Comment, Correction, Task
from offspan.tables import fold_name, open_table_file
from offspan.tables.table import PREDICTED_PREFIX
from offspan.text.fingerprints import fingerprint, placed_spans, portable_spans

_ABOUT_THE_DECISION = ("moderator", "time", "model", "changed")
# A correction contradicts the model, so it pulls harder on the weights than a random row does.
_WEIGHT = 0.5


def with_corrections(splits: Splits, source: Source) -> Splits:
    """A published corpus, or several sources, with a user's corrections."""
    reader = SourceReader(source, splits.tasks)
    corrections = read_corrections(reader)
    if source.corrections:
        reader.finish(splits.tasks)
    return corrected(replace(splits, report=[*splits.report, *reader.report.lines]), corrections)


def read_corrections(reader: SourceReader) -> list[Correction]:
    """One correction for each text in the files of corrections, as `settled` decides."""
    source, report = reader.source, reader.report
    timed, newest = [], datetime.min.replace(tzinfo=UTC)
    for path in source.corrections:
        for time, row in _rows(path, reader):
            newest = max(newest, time or newest)  # A row with no time follows all before it.
            timed.append((time or newest, row))
    rows = [row for _, row in sorted(timed, key=lambda pair: pair[0])]
    return settled(
        _without_moderators(rows, source.exclude_moderators, report), reader.tasks, report
    )


def settled(
    rows: Iterable[Correction], tasks: Sequence[Task], report: ReadingReport
) -> list[Correction]:
    """One correction for each text, from rows in the order of their time.

    For each task, each moderator votes with their latest row, and all rows without a name count as
    one moderator. The majority wins, and in a tie the latest vote. Each conflict is reported.
    """
    by_text = defaultdict[str, list[Correction]](list)
    for row in rows:
        by_text[fingerprint(row.text)].append(row)
    return [_settled(same_text, tasks, report) for same_text in by_text.values()]


def relabelled(
    comments: Iterable[Comment], corrections: Sequence[Comment], tasks: Sequence[Task]
) -> list[Comment]:
    """The comments with their corrected labels, and without the spans that no longer hold."""
    by_text = {fingerprint(correction.text): correction for correction in corrections}
    pairs = ((comment, by_text and by_text.get(fingerprint(comment.text))) for comment in comments)
    return [_overruled(comment, fix, tasks) if fix else comment for comment, fix in pairs]


def corrected(splits: Splits, corrections: Sequence[Correction]) -> Splits:
    """The splits with each corrected text once in training, and nowhere else.

    Args:
        corrections: One for each text, as `settled` gives them.
    """
    if not corrections:
        return splits
    labelled = {split: without(part, corrections) for split, part in splits.labelled.items()}
    require(
        bool(labelled["val"]) or not splits.labelled["val"],
        "Every validation comment is among the corrections, which are never scored. Add other "
        "comments to the data, or pass fewer corrections.",
    )
    gone = {split: len(part) - len(labelled[split]) for split, part in splits.labelled.items()}
    # A correction may answer only some tasks. Its text keeps the older labels of the others.
    older = {fingerprint(c.text): c.labels for part in splits.labelled.values() for c in part}
    for correction in corrections:
        if labels := {**older.get(fingerprint(correction.text), {}), **correction.labels}:
            labelled["train"].append(
                Comment(correction.id, correction.text, labels, weight=_WEIGHT)
            )

    def with_spans(comments: Iterable[Comment]) -> list[Comment]:
        return [c for c in relabelled(comments, corrections, splits.tasks) if c.spans]

    summary = (
        f"Corrections, which always train: {len(corrections):,}. They take {gone['val']:,} "
        f"comments out of validation, and {gone['test']:,} out of the test."
    )
    if gone["val"] or gone["test"]:
        summary += " If those were the model's mistakes, these scores rise without a better model."
    return replace(
        splits,
        labelled=labelled,
        annotated={split: without(part, corrections) for split, part in splits.annotated.items()},
        lexicon_source=with_spans(splits.lexicon_source),
        training_spans=with_spans(splits.training_spans) + [c for c in corrections if c.spans],
        report=[*splits.report, summary],
        corrections=corrections,
    )


def _settled(
    rows: Sequence[Correction], tasks: Sequence[Task], report: ReadingReport
) -> Correction:
    labels, spans = {}, {}
    # Spans are moved to the spelling of the last row that has some.
    text = next((row.text for row in reversed(rows) if row.spans), rows[0].text)
    for task in tasks:
        own = [row for row in rows if task.name in row.labels or task.name in row.spans]
        if not (votes := _latest(own)):
            continue
        # Whether it is abusive comes first, so that two kinds of abuse do not split their vote.
        is_abusive = commonest([_flags(row, task) for row in votes])
        winning = {fold_name(row.moderator) for row in votes if _flags(row, task) == is_abusive}
        agreeing = [
            r for r in own if fold_name(r.moderator) in winning and _flags(r, task) == is_abusive
        ]
        last_labels = _latest([row for row in agreeing if task.name in row.labels])
        if last_labels:
            labels[task.name] = commonest([row.labels[task.name] for row in last_labels])
        if len({(_flags(row, task), row.labels.get(task.name)) for row in votes}) > 1:
            report.add(_conflict(text, task, votes, labels.get(task.name)))
        if marked := next((row for row in reversed(agreeing) if task.name in row.spans), None):
            marks = marked.spans[task.name]
            if marked.text != text:
                marks = placed_spans(portable_spans(marks, marked.text), text)
            spans[task.name] = marks
    winners = (row for row in reversed(rows) if row.labels.items() <= labels.items())
    changed = next((row.changed for row in winners if row.changed is not None), None)
    return Correction(rows[0].id, text, labels, spans, changed=changed)


def _latest(rows: Sequence[Correction]) -> list[Correction]:
    """Each moderator's last row, in order."""
    last = {fold_name(row.moderator): place for place, row in enumerate(rows)}
    return [rows[place] for place in sorted(last.values())]


def _flags(row: Correction, task: Task) -> bool:
    label = row.labels.get(task.name)
    return bool(row.spans[task.name]) if label is None else task.flags(label)


def _conflict(text: str, task: Task, votes: Sequence[Correction], label: str | None) -> str:
    said = ", ".join(
        f"{excerpt(row.moderator) if row.moderator else 'a row with no moderator'} says "
        f"{row.labels.get(task.name, 'abusive')}"
        for row in votes
    )
    return (
        f"warning: Conflict on {task.name} of {excerpt(text)}: {said}. It is {label or 'abusive'}."
    )


def _without_moderators(
    rows: Sequence[Correction], names: Sequence[str], report: ReadingReport
) -> list[Correction]:
    counts = Counter(fold_name(row.moderator) for row in rows if row.moderator)
    for name in names:
        require(
            fold_name(name) in counts,
            f"{FLAGS}exclude_moderators names {excerpt(name)}, but no row of {FLAGS}corrections "
            f"has that moderator. The moderators are: {listing(counts) or 'none'}.",
        )
        report.add(f"Corrections by {excerpt(name)}, left out: {counts[fold_name(name)]:,}.")
    unwanted = set(map(fold_name, names))
    return [row for row in rows if fold_name(row.moderator) not in unwanted]


def _overruled(comment: Comment, correction: Comment, tasks: Sequence[Task]) -> Comment:
    flagged = {
        task.name: task.flags(correction.labels[task.name])
        for task in tasks
        if task.name in correction.labels
    }
    spans = {
        task: marks
        for task, marks in comment.spans.items()
        if task not in correction.spans and flagged.get(task, bool(marks)) == bool(marks)
    }
    return replace(comment, labels={**comment.labels, **correction.labels}, spans=spans)


def _rows(path: Path, reader: SourceReader) -> Iterator[tuple[datetime | None, Correction]]:
    """The decisions in one file, each with its time."""
    report, tasks = reader.report, reader.tasks
    if _is_empty(path):  # A service's feedback file is, until the first decision.
        report.add(f"warning: {path} has no corrections yet.")
        return
    whole = read_comment_table(open_table_file(path), reader.source.layout, False)
    table = _as_corrections(whole, tasks)
    file = _read(table, reader)
    usable = set(map(id, report.usable(file, "corrections")))
    models, untimed = set(), []
    for comment, place, line in zip(file.comments, file.rows, file.lines, strict=True):
        if id(comment) not in usable:
            continue
        stripped = map(str.strip, whole.table.rows[place].cells)
        cells = defaultdict(str, zip(whole.header, stripped, strict=True))
        models.add(cells["model"])
        if (time := _time(cells["time"])) is None and cells["time"]:
            untimed.append(line)
        known = (comment.id, comment.text, comment.labels, comment.spans)
        changed = _is_change(comment, cells)
        yield time, Correction(*known, moderator=cells["moderator"], changed=changed)
    if named := sorted(filter(None, models)):
        report.add(f"  Decided on the answers of the model {listing(named)}.")
    if untimed:
        report.add(
            f"warning: {path}: times that are not like 2026-01-31T09:30:00Z: {len(untimed):,}, the "
            f"first in row {untimed[0]}. Such a row counts as later than the rows above it."
        )
    if unknown := _unknown_tasks(table, tasks):
        report.add(f"warning: {path} has answers for {listing(unknown)}, which is not a task.")


def _time(cell: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(cell)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _is_change(comment: Comment, cells: dict[str, str]) -> bool | None:
    """The review page says so itself. A table of results has the model's answers beside them."""
    if (said := label_key(cells["changed"])) in ("0", "1"):
        return said == "1"
    differences = [
        label_key(shown) != label_key(label)
        for task, label in comment.labels.items()
        if (shown := cells[PREDICTED_PREFIX + fold_name(task)])
    ]
    return any(differences) if differences else None


def _read(table: CommentTable, reader: SourceReader) -> Annotations:
    answers, tasks = answer_rows(table).table, reader.tasks
    by_task, shared = span_columns_by_task(answers), span_columns(answers)
    marked = [task for task in tasks if task.clean and fold_name(task.name) in by_task]
    if (shared and not by_task) or (by_task and len(tasks) == len(table.labelled_tasks()) == 1):
        marked = [span_task(tasks, reader.source.span_task)]
    parts = []
    if not marked or answers.other_columns() - {*shared, *by_task.values()}:
        parts += reader.labels([table])
        check_labels(parts[0], tasks)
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


def _as_corrections(table: CommentTable, tasks: Sequence[Task]) -> CommentTable:
    """Columns about the decision lose their names, so that none is taken for labels."""
    about = set(_ABOUT_THE_DECISION) - {fold_name(task.name) for task in tasks}
    # The span column that the user has named is that of the span files, so it may be absent.
    named = tuple(c for c in table.layout.span_columns if isinstance(c, str) and table.table.has(c))
    table = table.without_names(about).with_layout(spans=named or None)
    return replace(table, holds_corrections=True)


def _unknown_tasks(table: CommentTable, tasks: Sequence[Task]) -> list[str]:
    given = dict.fromkeys([*table.labelled_tasks(), *span_columns_by_task(table)])
    known = {fold_name(task.name) for task in tasks}
    # The only label of a file is taken for the only task, whatever its name.
    return [] if len(given) == len(tasks) == 1 else [name for name in given if name not in known]


def _is_empty(path: Path) -> bool:
    """An editor or a spreadsheet saves an empty file with a byte order mark or a line end."""
    is_short = path.is_file() and path.stat().st_size <= len(BOM_UTF8 + b"\r\n")
    return is_short and not path.read_bytes().removeprefix(BOM_UTF8).strip()
