"""Putting predictions in the order of the gold rows, by their IDs."""

from dataclasses import replace

from offspan.corpora.columns import CommentTable
from offspan.errors import OffspanError, excerpt, warn
from offspan.tables import Row, RowError


def joined_by_id(
    gold: CommentTable, predictions: CommentTable, allow_repeats: bool = False
) -> CommentTable:
    """The predictions, with one row for each gold row and in the same order.

    Args:
        allow_repeats: An ID may stand on several rows. Its first prediction then serves them all.
    """
    name = gold.layout.id
    if isinstance(name, str) and predictions.table.has(name):
        predictions = replace(predictions, layout=replace(predictions.layout, id=name))
    gold_ids = _ids(gold, allow_repeats, f"Name it with {gold.layout.flags}id_column.")
    predicted_ids = _ids(predictions, allow_repeats, "Name it id.")
    by_id: dict[str, Row] = {}
    for identifier, row in zip(predicted_ids, predictions.table.rows, strict=True):
        by_id.setdefault(identifier, row)
    if missing := [place for place, identifier in enumerate(gold_ids) if identifier not in by_id]:
        raise RowError(
            gold.source,
            gold.table.rows[missing[0]].line,
            f"the ID {excerpt(gold_ids[missing[0]])} is not in {predictions.source}. "
            f"Give a prediction for every gold ID. Rows without one: {len(missing):,}.",
        )
    if unused := len(by_id.keys() - gold_ids):
        warn(f"{predictions.source}: IDs that are not in the gold, and not scored: {unused:,}.")
    rows = [by_id[identifier] for identifier in gold_ids]
    return replace(predictions, table=replace(predictions.table, rows=rows))


def _ids(table: CommentTable, allow_repeats: bool, fix: str) -> list[str]:
    if (column := table.id_column()) is None:
        raise OffspanError(f"{table.source}: found no column of IDs to join by. {fix}")
    ids = [cell.strip() for cell in table.cells(column)]
    lines: dict[str, int] = {}
    for identifier, row in zip(ids, table.table.rows, strict=True):
        if not identifier:
            raise RowError(table.source, row.line, "the ID is empty. Give every row an ID.")
        if identifier in lines and not allow_repeats:
            raise RowError(
                table.source,
                row.line,
                f"row {lines[identifier]} has the ID {excerpt(identifier)} too. "
                "Give every row its own ID, or pair the rows by position.",
            )
        lines[identifier] = row.line
    return ids
