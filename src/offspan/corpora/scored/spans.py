"""Pairing gold and predicted spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offspan.corpora.annotations import AnnotationReader
from offspan.corpora.annotations.label_studio import answer_rows
from offspan.corpora.annotations.span_columns import span_columns
from offspan.corpora.column_names import LABEL_NAMES, usual_columns
from offspan.corpora.columns import CommentTable
from offspan.corpora.labels import LabelRules
from offspan.corpora.scored.files import check_rows, check_same, warn_of_unanswered
from offspan.errors import require
from offspan.schema import FOUND_SPANS, Span
from offspan.tables import Row
from offspan.tables.records import LABEL_PREFIX
from offspan.text.offsets import from_utf16

_ANY_TASK = "any"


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
    labels = answers.layout.labels or set(usual_columns(gold.table.header, LABEL_NAMES)) - set(
        columns
    )
    has_labels = labels or any(name.startswith(LABEL_PREFIX) for name in gold.table.header)
    return not has_labels or _has_spans(predictions)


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
    check_rows(gold, predictions)
    reader = AnnotationReader(rules)
    (truths,) = reader.spans([gold], task)
    by_row = dict(zip(truths.rows, truths.comments, strict=True))
    texts = [by_row[row].text if row in by_row else text for row, text in enumerate(gold.texts())]
    predictions = _with_texts(_with_found_spans(predictions), texts)
    answers = reader.spans([predictions], task, predicted=True)[0].comments
    check_same(gold, predictions, "text", texts, [answer.text for answer in answers])
    pairs = {}
    for row, truth in by_row.items():
        text, found = truth.text, answers[row].spans.get(task, ())
        if predictions.layout.spans == FOUND_SPANS["utf-16"]:
            found = tuple(Span(from_utf16(text, s.start), from_utf16(text, s.end)) for s in found)
        if task in truth.spans:
            pairs[row] = PairedSpans(text, truth.spans[task], found)
    require(bool(pairs), f"{gold.source} has no annotated row. Export it again.")
    reader.finish()
    warn_of_unanswered(truths)
    return pairs


def _has_spans(predictions: CommentTable) -> bool:
    return bool(span_columns(answer_rows(_with_found_spans(predictions), predicted=True).table))


def _with_found_spans(table: CommentTable) -> CommentTable:
    """Our CSV output keeps the input's own spans beside those that it found."""
    ours = [name for name in table.table.header if name in FOUND_SPANS.values()]
    return replace(table, layout=replace(table.layout, spans=ours[-1])) if ours else table


def _with_texts(predictions: CommentTable, texts: Sequence[str]) -> CommentTable:
    if predictions.has_text():
        return predictions
    table = predictions.table
    rows = [Row(row.line, (*row.cells, text)) for row, text in zip(table.rows, texts, strict=True)]
    return replace(predictions, table=replace(table, names=(*table.names, "text"), rows=rows))
