"""A gold file and a file of predictions, read in any format and paired row by row."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from offspan.corpora import comma
from offspan.corpora.columns import (
    ID_NAMES,
    LABEL_NAMES,
    PREDICTED_PREFIX,
    TEXT_NAMES,
    CommentTable,
    Layout,
    find_comments,
    no_text_column,
    usual_columns,
)
from offspan.corpora.labels import LabelRules, is_usually_clean
from offspan.corpora.span_files import span_columns, span_comments
from offspan.corpora.tables import RowError, fold_name, open_table_file
from offspan.errors import listing, require
from offspan.schema import Comment, Span, Task

Labels = Mapping[str, str]

_ANY_TASK = "any"
_FOUND_SPANS = "found_spans"
_TRIPLE = re.compile(r"\s*\(|[^,]*,[^,]*,[^,]*$")
_ONE_EACH = "Give one prediction for each gold row, in the same order."


@dataclass(frozen=True)
class SpanPair:
    """A comment's gold and predicted spans, neither of them clipped to the text."""

    text: str
    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]


@dataclass(frozen=True)
class LabelPairs:
    """Gold and predicted labels, under the place of each row that is scored."""

    tasks: Sequence[Task]
    rows: Mapping[int, tuple[Labels, Labels]]


def read_scored_file(path: Path, layout: Layout) -> CommentTable:
    """Read either side. Labels can be scored without a text, so there need be none."""
    file = open_table_file(path)
    if not (table := find_comments(file, layout)):
        named = {fold_name(name) for name in layout.labels or () if isinstance(name, str)}
        found = file.named or file.find(
            lambda header: (
                bool(
                    usual_columns(header, (*named, *LABEL_NAMES)) or usual_columns(header, ID_NAMES)
                )
                or any(name.startswith(PREDICTED_PREFIX) for name in header)
            )
        )
        if not found:
            raise no_text_column(file.source, file.by_shape(header=True).names, layout)
        table = CommentTable(found, layout)
    require(
        bool(table.table.checked().rows),
        f"{table.source} has no rows under its header, so there is nothing to score.",
    )
    return table


def is_comma(table: CommentTable) -> bool:
    """Whether a file holds ComMA's triples, or a ComMA model's results."""
    return _has_triples(table) or all(table.table.has(f"labels.{t.name}") for t in comma.TASKS)


def wants_spans(gold: CommentTable, predictions: CommentTable) -> bool:
    """Whether the gold file is about spans. If it has labels too, the predictions decide."""
    if gold.layout.labels or not span_columns(gold):
        return False
    labels = set(usual_columns(gold.table.header, LABEL_NAMES)) - set(span_columns(gold))
    return not labels or bool(span_columns(_with_found_spans(predictions)))


def pair_spans(gold: CommentTable, predictions: CommentTable) -> list[SpanPair]:
    """Pair rows by position. Their texts must be equal, or offsets would mean different things."""
    predictions = _with_found_spans(predictions)
    require(
        bool(span_columns(predictions)),
        f"{predictions.source} has no spans, but {gold.source} has. "
        "`offspan explain --all` writes them.",
    )
    _check_rows(gold, predictions)
    truths, answers = span_comments(gold, _ANY_TASK), span_comments(predictions, _ANY_TASK)
    _check_same(gold, predictions, "text", [c.text for c in truths], [c.text for c in answers])
    return [
        SpanPair(truth.text, truth.spans[_ANY_TASK], answer.spans[_ANY_TASK])
        for truth, answer in zip(truths, answers, strict=True)
    ]


def pair_comma(gold: CommentTable, predictions: CommentTable) -> LabelPairs:
    """The rows that the organisers score: the first of each ID."""
    truths, answers = _comma_comments(gold), _comma_comments(predictions)
    _check_rows(gold, predictions)
    _check_same(gold, predictions, "id", gold.ids(), predictions.ids())
    _check_same_words(gold, predictions)
    first = {comment.id: row for row, comment in reversed(list(enumerate(truths)))}
    rows = {row: (truths[row].labels, answers[row].labels) for row in sorted(first.values())}
    return LabelPairs(comma.TASKS, rows)


def pair_labels(gold: CommentTable, predictions: CommentTable, rules: LabelRules) -> LabelPairs:
    """Labels of any kind. A row counts for the tasks that it has a gold label for."""
    _check_rows(gold, predictions)
    if _has_text(gold) and _has_text(predictions):
        _check_same_words(gold, predictions)
    elif gold.id_column() is not None and predictions.id_column() is not None:
        _check_same(gold, predictions, "id", gold.ids(), predictions.ids())
    wanted = gold.label_columns()
    given = predictions.columns_of(wanted, predicted=True)
    require(
        given.keys() == wanted.keys(),
        f"{predictions.source} has no labels for {listing(sorted(wanted.keys() - given.keys()))}. "
        "Choose the columns to score with --label_columns.",
    )
    tasks, rows = [], dict[int, tuple[dict[str, str], dict[str, str]]]()
    for name in wanted:
        sides = (gold.cells(wanted[name]), predictions.cells(given[name]))
        task, truths, answers = _aligned(name, sides, rules, gold.source)
        tasks.append(task)
        for row, (truth, answer) in enumerate(zip(truths, answers, strict=True)):
            if truth and not answer:
                problem = f"there is no {name} label. Give one for every row that has a gold label."
                raise RowError(predictions.source, predictions.table.rows[row].line, problem)
            if truth and answer:
                pair = rows.setdefault(row, ({}, {}))
                pair[0][name], pair[1][name] = truth, answer
    cells = [*map(gold.cells, wanted.values()), *map(predictions.cells, given.values())]
    rules.check_all_are_used(tasks, (cell for column in cells for cell in set(column)))
    return LabelPairs(tasks, rows)


def _aligned(
    name: str, sides: Sequence[Sequence[str]], rules: LabelRules, source: str
) -> tuple[Task, list[str | None], list[str | None]]:
    """A task, and each row's gold and predicted label in its spelling."""
    gold, predicted = (rules.read(name, cells) for cells in sides)
    truths, answers = ({fold_name(x): x for x in side.values() if x} for side in (gold, predicted))
    require(bool(truths), f"{source} has no {name} label to score against. Check the columns.")
    if answers and truths.keys().isdisjoint(answers) and len(truths) + len(answers) > 2:
        renames = _by_cleanness(answers, truths)
        require(
            bool(renames),
            f"{source} has the {name} labels {listing(truths.values())}, but the predictions have "
            f"{listing(answers.values())}. Match them with --label_map '{{OLD: NEW}}'.",
        )
        predicted = {cell: x and renames.get(fold_name(x), x) for cell, x in predicted.items()}
    spellings = Counter(filter(None, [*gold.values(), *predicted.values()]))
    task = rules.task(name, spellings, must_know_clean=False)
    spelt = {fold_name(label): label for label in task.labels}
    labels = [
        [spelt.get(fold_name(read[cell] or "")) for cell in cells]
        for read, cells in zip((gold, predicted), sides, strict=True)
    ]
    return task, labels[0], labels[1]


def _by_cleanness(answers: Labels, truths: Labels) -> dict[str, str]:
    """How to rename `NOT` and `OFF` for gold labels such as `0` and `1`; empty if unclear."""
    ours, theirs = ({is_usually_clean(key): key for key in side} for side in (answers, truths))
    if len(ours) < len(answers) or len(theirs) < len(truths) or True not in ours.keys() & theirs:
        return {}
    return {key: truths[theirs[clean]] for clean, key in ours.items() if clean in theirs}


def _has_triples(table: CommentTable) -> bool:
    if not all(map(table.table.has, comma.LABEL_HEADER)):
        return False
    return bool(_TRIPLE.match(table.table.rows[0].cells[table.index("labels")]))


def _has_text(table: CommentTable) -> bool:
    return table.layout.text is not None or bool(usual_columns(table.table.header, TEXT_NAMES))


def _with_found_spans(table: CommentTable) -> CommentTable:
    """Our CSV output keeps the input's own spans beside those that it found."""
    if table.table.has(_FOUND_SPANS):
        return replace(table, layout=replace(table.layout, spans=_FOUND_SPANS))
    return table


def _comma_comments(table: CommentTable) -> list[Comment]:
    header = table.table.header
    prefixes = ("labels.", PREDICTED_PREFIX, "")
    prefix = next((p for p in prefixes if all(p + t.name in header for t in comma.TASKS)), None)
    if prefix is None:
        require(
            all(map(table.table.has, comma.LABEL_HEADER)),
            f"{table.source} lacks ComMA's labels. Give a file with the columns ID and Labels, "
            "or the results of a model with all three tasks.",
        )
        return comma.comma_comments(table.table)
    _refuse_errors(table)
    columns = {task: header.index(prefix + task.name) for task in comma.TASKS}
    return [
        Comment(
            identifier,
            "",
            {
                task.name: comma.parse_label(row.cells[column], task, table.source, row.line)
                for task, column in columns.items()
            },
        )
        for identifier, row in zip(table.ids(), table.table.rows, strict=True)
    ]


def _refuse_errors(predictions: CommentTable) -> None:
    if predictions.table.has("error"):
        column = predictions.index("error")
        if row := next((row for row in predictions.table.rows if row.cells[column]), None):
            problem = "there is an error in place of a result. Mend that input row, and run again."
            raise RowError(predictions.source, row.line, problem)


def _check_rows(gold: CommentTable, predictions: CommentTable) -> None:
    _refuse_errors(predictions)
    shorter, longer = sorted((gold.table, predictions.table), key=lambda table: len(table.rows))
    if (shared := len(shorter.rows)) < len(longer.rows):
        problem = f"this file has {len(longer.rows)} rows, but {shorter.source} has {shared}."
        raise RowError(longer.source, longer.rows[shared].line, f"{problem} {_ONE_EACH}")


def _check_same_words(gold: CommentTable, predictions: CommentTable) -> None:
    if _has_text(gold) and _has_text(predictions):
        _check_same(gold, predictions, "text", gold.texts(), predictions.texts(), str.split)


def _check_same(
    gold: CommentTable,
    predictions: CommentTable,
    field: str,
    truths: Sequence[str],
    answers: Sequence[str],
    form: Callable[[str], object] = str,
) -> None:
    for row, (truth, answer) in enumerate(zip(truths, answers, strict=True)):
        if form(truth) != form(answer):
            line = gold.table.rows[row].line
            problem = f"the {field} differs from that in {gold.source}, row {line}. {_ONE_EACH}"
            raise RowError(predictions.source, predictions.table.rows[row].line, problem)
