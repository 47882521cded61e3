"""Pairing each row's gold labels or spans with the predicted ones."""

import json
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from offspan.errors import listing, require, warn
from offspan.reading.annotations import AnnotationReader
from offspan.reading.columns import LABEL_NAMES, CommentTable, task_name, usual_columns
from offspan.reading.label_columns import Labels
from offspan.reading.label_studio import answer_rows
from offspan.reading.label_triples import TASKS, comma_labels, has_triples
from offspan.reading.labels import LabelRules, is_usually_clean
from offspan.reading.report import Annotations
from offspan.reading.span_columns import span_columns
from offspan.schema import FOUND_SPANS, Span, Task
from offspan.tables import RowError, fold_name
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX
from offspan.text.offsets import from_utf16
from offspan.text.words import Word

_ANY_TASK = "any"
_ONE_EACH = "Give one prediction for each gold row, in the same order, or pass --join id."


@dataclass(frozen=True)
class LabelPairs:
    """Gold and predicted labels, under the place of each row that is scored."""

    tasks: Sequence[Task]
    rows: Mapping[int, tuple[Labels, Labels]]


def is_comma(gold: CommentTable) -> bool:
    """Whether a file holds ComMA's three labels, and these are not a model's answers."""
    if has_triples(gold.table):
        return gold.table.has("ID")
    return not gold.is_result and {task.name for task in TASKS} <= set(gold.labelled_tasks())


def pair_comma(gold: CommentTable, predictions: CommentTable) -> LabelPairs:
    """The rows that the organisers score: the first of each ID."""
    _refuse_errors(predictions)
    truths, answers = comma_labels(gold.table), comma_labels(predictions.table, predicted=True)
    require(
        all(answers),
        f"{predictions.source} lacks ComMA's labels. Give a file with the columns ID and Labels, "
        "or the results of a model with all three tasks.",
    )
    _check_rows(gold, predictions)
    _check_same(gold, predictions, "id", gold.ids(), predictions.ids())
    if gold.has_text() and predictions.has_text():
        _check_same(gold, predictions, "text", gold.texts(), predictions.texts(), str.split)
    first = {identifier: row for row, identifier in reversed(list(enumerate(gold.ids())))}
    return LabelPairs(TASKS, {row: (truths[row], answers[row]) for row in sorted(first.values())})


def pair_labels(
    gold: CommentTable, predictions: CommentTable, rules: LabelRules, task: str | None = None
) -> LabelPairs:
    """Labels of any kind. A row counts for the tasks that it has a gold label for.

    Args:
        task: Pair only this task. If the gold has one column of labels, this names it.
    """
    _check_rows(gold, predictions)
    if gold.has_text() and predictions.has_text():
        _check_same(gold, predictions, "text", gold.texts(), predictions.texts(), str.split)
    elif gold.id_column() is not None and predictions.id_column() is not None:
        _check_same(gold, predictions, "id", gold.ids(), predictions.ids())
    reader = AnnotationReader(rules)
    (truths,) = reader.labels([gold], model_tasks=_label_columns(predictions), task=task)
    (answers,) = reader.labels([predictions], predicted=True)
    sides = {
        row: (truth.labels, answers.comments[row].labels)
        for row, truth in zip(truths.rows, truths.comments, strict=True)
    }
    tasks, rows = [], dict[int, tuple[dict[str, str], dict[str, str]]]()
    chosen = [name for name in reader.task_names if task and name == task_name(task)]
    for name in chosen or reader.task_names:
        given = Counter(c.labels[name] for c in truths.comments if name in c.labels)
        found = Counter(c.labels[name] for c in answers.comments if name in c.labels)
        require(
            bool(given), f"{gold.source} has no {name} label to score against. Check the columns."
        )
        require(
            bool(found),
            f"{predictions.source} has no labels for {name}. "
            "Choose the columns to score with --label_columns.",
        )
        renames = _renames(name, found, given, gold.source)
        given.update(renames.get(label, label) for label in found)
        tasks.append(reader.task(name, given, must_know_clean=False))
        for row, (truth, answer) in sides.items():
            if name in truth and name not in answer:
                problem = f"there is no {name} label. Give one for every row that has a gold label."
                raise RowError(predictions.source, answers.lines[row], problem)
            if name in truth:
                pair = rows.setdefault(row, ({}, {}))
                pair[0][name], pair[1][name] = truth[name], renames.get(answer[name], answer[name])
    reader.finish(tasks)
    _warn_of_unanswered(truths)
    return LabelPairs(tasks, rows)


def _renames(
    name: str, answers: Collection[str], truths: Collection[str], source: str
) -> dict[str, str]:
    """How to rename predicted labels such as `NOT` and `OFF` for gold ones such as `0` and `1`."""
    if not set(truths).isdisjoint(answers):
        return {}
    ours, theirs = (
        {is_usually_clean(label): label for label in side} for side in (answers, truths)
    )
    is_clear = (
        len(ours) == len(answers) and len(theirs) == len(truths) and True in ours.keys() & theirs
    )
    require(
        is_clear or len(truths) == len(answers) == 1,
        f"{source} has the {name} labels {listing(truths)}, but the predictions have "
        f"{listing(answers)}. Match them with --label_map '{{OLD: NEW}}'.",
    )
    return {label: theirs[clean] for clean, label in ours.items() if is_clear and clean in theirs}


@dataclass(frozen=True)
class PairedSpans:
    """A comment's gold and predicted spans, neither of them clipped to the text."""

    text: str
    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]


def wants_spans(gold: CommentTable, predictions: CommentTable) -> bool:
    """Whether the gold file is about spans. If it has labels too, the predictions decide."""
    answers = answer_rows(gold).table
    if gold.layout.labels or not (columns := span_columns(answers)):
        return False
    usual = set(usual_columns(gold.header, LABEL_NAMES)) - set(columns)
    return not (answers.layout.labels or usual or gold.labelled_tasks()) or _has_spans(predictions)


def pair_spans(
    gold: CommentTable, predictions: CommentTable, rules: LabelRules, task: str | None = None
) -> dict[int, PairedSpans]:
    """The annotated comments. Their texts must be equal, or the offsets would not agree.

    Args:
        task: Leave out the spans that name another task.
    """
    task = task or _ANY_TASK
    require(
        _has_spans(predictions),
        f"{predictions.source} has no spans, but {gold.source} has. "
        "`offspan explain --all` writes them.",
    )
    _check_rows(gold, predictions)
    reader = AnnotationReader(rules)
    (truths,) = reader.spans([gold], task)
    by_row = dict(zip(truths.rows, truths.comments, strict=True))
    texts = [by_row[row].text if row in by_row else text for row, text in enumerate(gold.texts())]
    predictions = _with_found_spans(predictions)
    if not predictions.has_text():
        predictions = replace(predictions, table=predictions.table.with_columns({"text": texts}))
    answers = reader.spans([predictions], task, predicted=True)[0].comments
    _check_same(gold, predictions, "text", texts, [answer.text for answer in answers])
    pairs = {}
    for row, truth in by_row.items():
        text, found = truth.text, answers[row].spans.get(task, ())
        if predictions.layout.spans == FOUND_SPANS["utf-16"]:
            found = tuple(Span(from_utf16(text, s.start), from_utf16(text, s.end)) for s in found)
        if task in truth.spans:
            pairs[row] = PairedSpans(text, truth.spans[task], found)
    require(bool(pairs), f"{gold.source} has no annotated row. Export it again.")
    reader.finish()
    _warn_of_unanswered(truths)
    return pairs


def _has_spans(predictions: CommentTable) -> bool:
    return bool(span_columns(answer_rows(_with_found_spans(predictions), predicted=True).table))


def _with_found_spans(table: CommentTable) -> CommentTable:
    """Our CSV output keeps the input's own spans beside those that it found."""
    ours = [name for name in table.header if name in FOUND_SPANS.values()]
    return table.with_layout(spans=ours[-1]) if ours else table


def check_task(gold: CommentTable, results: CommentTable, task: str | None) -> None:
    """Refuse a task that the model does not have, and ask for one where the gold names none."""
    tasks = _label_columns(results)
    if task:
        require(
            not tasks or fold_name(task) in tasks,
            f"{results.source} has no task {task}. Its tasks are: {listing(tasks)}.",
        )
    elif len(tasks) > 1 and not gold.table.has_header and not wants_spans(gold, results):
        require(
            not tasks.keys().isdisjoint(gold.label_columns()),
            f"{gold.source} has no header, so it is not clear which task its labels belong to. "
            f"Pass --task with one of: {listing(tasks)}.",
        )


def flagged_rows(results: CommentTable, rules: LabelRules, task: str | None) -> set[int] | None:
    """The rows with a label that is not clean, or `None` if no label is known to be clean.

    Args:
        task: The task whose labels count. By default, all do.
    """
    flagged = []
    for name, column in _label_columns(results).items():
        if task and name != fold_name(task):
            continue
        cells = results.cells(column)
        if clean := rules.task(name, Counter(filter(None, cells)), must_know_clean=False).clean:
            flagged.append({row for row, cell in enumerate(cells) if cell and cell not in clean})
    return set[int]().union(*flagged) if flagged else None


def word_scores(
    results: CommentTable, texts: Mapping[int, str], task: str | None
) -> dict[int, dict[Word, float]]:
    """The scores that `explain --words` wrote, for these rows with these texts.

    Args:
        task: The task whose scores count. By default, a word has its highest score for any task.
    """
    table = results.table
    cells = results.cells(results.index("words")) if table.has("words") else []
    if not any('"scores"' in cell for cell in cells):
        return {}
    units = results.cells(results.index("offsets")) if table.has("offsets") else None
    scores = {}
    for row, text in texts.items():
        try:
            is_utf16 = units is not None and units[row] == "utf-16"
            scores[row] = _parse_words(cells[row] or "[]", text, task, is_utf16)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            problem = "the word scores are damaged. Run `offspan explain --words` again."
            raise results.error(row, problem) from error
    return scores


def _label_columns(results: CommentTable) -> dict[str, int]:
    """The column of the model's labels for each task. There are none unless offspan wrote them."""
    # CSV output keeps the input's columns, so a `labels.` column there may hold gold labels.
    header = results.header
    is_csv = any(name.startswith(PREDICTED_PREFIX) for name in header)
    prefix = PREDICTED_PREFIX if is_csv else LABEL_PREFIX
    return {x.removeprefix(prefix): i for i, x in enumerate(header) if x.startswith(prefix)}


def _parse_words(cell: str, text: str, task: str | None, is_utf16: bool) -> dict[Word, float]:
    needs_converting = is_utf16 and max(text, default="") > "\uffff"
    words = {}
    for item in json.loads(cell):
        start, end = item["start"], item["end"]
        if needs_converting:
            start, end = from_utf16(text, start), from_utf16(text, end)
        scores = [
            float(score)
            for name, score in item["scores"].items()
            if task is None or fold_name(name) == fold_name(task)
        ]
        if not (0 <= start < end <= len(text) and all(map(math.isfinite, scores))):
            raise ValueError(item)
        if scores:
            words[Word(start, end, text[start:end])] = max(scores)
    return words


def _refuse_errors(predictions: CommentTable) -> None:
    errors = predictions.cells(predictions.index("error")) if "error" in predictions.header else []
    if error := next(filter(None, errors), None):
        problem = "there is an error in place of a result. Mend that input row, and run again."
        raise predictions.error(errors.index(error), problem)


def _check_rows(gold: CommentTable, predictions: CommentTable) -> None:
    """Require one result for each gold row."""
    _refuse_errors(predictions)
    shorter, longer = sorted((gold.table, predictions.table), key=lambda table: len(table.rows))
    if (shared := len(shorter.rows)) < len(longer.rows):
        problem = f"this file has {len(longer.rows)} rows, but {shorter.source} has {shared}."
        raise RowError(longer.source, longer.rows[shared].line, f"{problem} {_ONE_EACH}")


def _check_same(
    gold: CommentTable,
    predictions: CommentTable,
    field: str,
    truths: Sequence[str],
    answers: Sequence[str],
    form: Callable[[str], object] = str,
) -> None:
    """Require that a field is the same on both sides, in this form."""
    for row, (truth, answer) in enumerate(zip(truths, answers, strict=True)):
        if form(truth) != form(answer):
            place = f"{gold.source}, row {gold.table.rows[row].line}"
            raise predictions.error(row, f"the {field} differs from that in {place}. {_ONE_EACH}")


def _warn_of_unanswered(gold: Annotations) -> None:
    if count := sum(not (comment.labels or comment.spans) for comment in gold.comments):
        source = gold.table.source
        warn(f"{source}: comments that are not scored, since they have no gold answer: {count:,}.")
