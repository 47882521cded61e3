"""Pairing gold and predicted spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offspan.corpora.columns import (
    LABEL_NAMES,
    CommentTable,
    usual_columns,
)
from offspan.corpora.scored.files import check_rows, check_same, has_text
from offspan.corpora.span_files import span_columns, span_comments
from offspan.errors import require
from offspan.schema import FOUND_SPANS, Span
from offspan.tables import Row
from offspan.text.offsets import from_utf16

_ANY_TASK = "any"


@dataclass(frozen=True)
class SpanPair:
    """A comment's gold and predicted spans, neither of them clipped to the text."""

    text: str
    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]


def wants_spans(gold: CommentTable, predictions: CommentTable) -> bool:
    """Whether the gold file is about spans. If it has labels too, the predictions decide."""
    if gold.layout.labels or not span_columns(gold):
        return False
    labels = set(usual_columns(gold.table.header, LABEL_NAMES)) - set(span_columns(gold))
    return not labels or bool(span_columns(_with_found_spans(predictions)))


def pair_spans(gold: CommentTable, predictions: CommentTable) -> dict[int, SpanPair]:
    """The annotated rows, by place. Their texts must be equal, or the offsets would not agree."""
    predictions = _with_found_spans(predictions)
    require(
        bool(span_columns(predictions)),
        f"{predictions.source} has no spans, but {gold.source} has. "
        "`offspan explain --all` writes them.",
    )
    check_rows(gold, predictions)
    truths = span_comments(gold, _ANY_TASK)
    texts = [truth.text for truth in truths]
    answers = span_comments(_with_texts(predictions, texts), _ANY_TASK)
    check_same(gold, predictions, "text", texts, [answer.text for answer in answers])
    pairs = {}
    for row, (text, truth, answer) in enumerate(zip(texts, truths, answers, strict=True)):
        found = answer.spans.get(_ANY_TASK, ())
        if predictions.layout.spans == FOUND_SPANS["utf-16"]:
            found = tuple(Span(from_utf16(text, s.start), from_utf16(text, s.end)) for s in found)
        if _ANY_TASK in truth.spans:
            pairs[row] = SpanPair(text, truth.spans[_ANY_TASK], found)
    require(bool(pairs), f"{gold.source} has no annotated row. Export it again.")
    return pairs


def _with_found_spans(table: CommentTable) -> CommentTable:
    """Our CSV output keeps the input's own spans beside those that it found."""
    ours = [name for name in table.table.header if name in FOUND_SPANS.values()]
    return replace(table, layout=replace(table.layout, spans=ours[-1])) if ours else table


def _with_texts(predictions: CommentTable, texts: Sequence[str]) -> CommentTable:
    if has_text(predictions):
        return predictions
    table = predictions.table
    rows = [Row(row.line, (*row.cells, text)) for row, text in zip(table.rows, texts, strict=True)]
    return replace(predictions, table=replace(table, names=(*table.names, "text"), rows=rows))
