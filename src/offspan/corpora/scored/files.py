"""Reading either side, and checking that the rows of both belong together."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from offspan.corpora.annotations import Annotations
from offspan.corpora.column_names import ID_NAMES, LABEL_NAMES, usual_columns
from offspan.corpora.columns import CommentTable, Layout
from offspan.corpora.headers import find_comments, no_comments
from offspan.corpora.span_cells import lists_spans
from offspan.errors import require, warn
from offspan.tables import RowError, Table, TableFile, fold_name
from offspan.tables.table import PREDICTED_PREFIX
from offspan.text.fingerprints import fingerprint

_ONE_EACH = "Give one prediction for each gold row, in the same order, or pass --join id."


def read_scored_file(
    file: TableFile, layout: Layout, gold: CommentTable | None = None
) -> CommentTable:
    """Read either side. Labels can be scored without a text, so there need be none.

    Args:
        gold: If it has no header, predictions without one have the same columns.
    """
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
        if found := found or _semeval_lines(file):
            table = CommentTable(found, layout)
        elif gold and not gold.table.has_header:
            table = CommentTable(file.by_shape(header=False), gold.layout)
        else:
            raise no_comments(file, layout)
    require(
        bool(table.table.checked().rows),
        f"{table.source} has no rows under its header, so there is nothing to score.",
    )
    return table


def refuse_errors(predictions: CommentTable) -> None:
    """Refuse results in which a row failed."""
    if predictions.table.has("error"):
        column = predictions.index("error")
        if row := next((row for row in predictions.table.rows if row.cells[column]), None):
            problem = "there is an error in place of a result. Mend that input row, and run again."
            raise RowError(predictions.source, row.line, problem)


def repeated_for_annotators(predictions: CommentTable, gold: CommentTable) -> CommentTable:
    """Predictions with a row for each gold row, if they have one for each different gold text."""
    places: dict[str, int] = {}
    keys = map(fingerprint, gold.texts()) if gold.has_text() else gold.ids()
    wanted = [places.setdefault(key, len(places)) for key in keys]
    if len(predictions.table.rows) != len(places):
        return predictions
    rows = [predictions.table.rows[place] for place in wanted]
    return replace(predictions, table=replace(predictions.table, rows=rows))


def warn_of_unanswered(gold: Annotations) -> None:
    """Count the gold comments that cannot be scored."""
    if count := gold.unanswered():
        source = gold.table.source
        warn(f"{source}: comments that are not scored, since they have no gold answer: {count:,}.")


def check_rows(gold: CommentTable, predictions: CommentTable) -> None:
    """Require one result for each gold row."""
    refuse_errors(predictions)
    shorter, longer = sorted((gold.table, predictions.table), key=lambda table: len(table.rows))
    if (shared := len(shorter.rows)) < len(longer.rows):
        problem = f"this file has {len(longer.rows)} rows, but {shorter.source} has {shared}."
        raise RowError(longer.source, longer.rows[shared].line, f"{problem} {_ONE_EACH}")


def check_same_words(gold: CommentTable, predictions: CommentTable) -> None:
    """Where both sides have texts, require that only their spacing differs."""
    if gold.has_text() and predictions.has_text():
        check_same(gold, predictions, "text", gold.texts(), predictions.texts(), str.split)


def check_same(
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
            line = gold.table.rows[row].line
            problem = f"the {field} differs from that in {gold.source}, row {line}. {_ONE_EACH}"
            raise RowError(predictions.source, predictions.table.rows[row].line, problem)


def _semeval_lines(file: TableFile) -> Table | None:
    """SemEval-2021's `index<TAB>[offsets]`, which has no header."""
    table = file.by_shape(header=False)
    match table.rows[0].cells:
        case (index, spans) if index.strip().isdigit() and lists_spans(spans):
            return Table(table.source, ("id", "spans"), table.rows)
    return None
