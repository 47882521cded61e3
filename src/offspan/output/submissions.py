"""Predictions in the formats of the shared tasks."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO
from zipfile import ZIP_DEFLATED, ZipFile

from offspan.errors import OffspanError, warn
from offspan.output.files import replacing, replacing_text
from offspan.schema import Offsets, Outcome, Result, Span
from offspan.text.offsets import offsets_of

_COMMA_TASK_ORDER = ("aggression", "gender", "communal")


def write_comma_submission(folder: Path, code: str, results: Sequence[Result]) -> Path:
    """Write ComMA's `pred_<code>.tsv`, and `pred_<code>.zip` around it. Return the former."""
    table = folder / f"pred_{code}.tsv"
    _write_tsv(table, ("ID", "Labels"), [(result.id, _label_triple(result)) for result in results])
    with (
        replacing(table.with_suffix(".zip")) as draft,
        ZipFile(draft, "w", ZIP_DEFLATED) as archive,
    ):
        archive.write(table, arcname=table.name)
    return table


def write_span_submission(path: Path, results: Sequence[Result]) -> None:
    """Write the Tamil span task's table: each text, and the list of its marked offsets."""
    _write_tsv(path, ("text", "spans"), [(result.text, _offset_list(result)) for result in results])


def write_semeval_lines(outcomes: Iterable[Outcome], stream: TextIO, offsets: Offsets) -> None:
    """Write SemEval-2021's `index<TAB>[offsets]`. A row with an error has no offsets."""
    unknown = 0
    for index, (_, result) in enumerate(outcomes):
        unknown += bool(result and result.unknown_script)
        stream.write(f"{index}\t{_offset_list(result, offsets) if result else []}\n")
    if unknown:
        warn(f"Comments in a script that the model has not learnt: {unknown:,}. JSON marks them.")


def _label_triple(result: Result) -> str:
    if missing := [task for task in _COMMA_TASK_ORDER if task not in result.labels]:
        raise OffspanError(
            f"A ComMA submission needs all three labels, but the model gives none for "
            f"{' or '.join(missing)}. Train it on all three tasks."
        )
    return f"({','.join(result.labels[task] for task in _COMMA_TASK_ORDER)})"


def _offset_list(result: Result, offsets: Offsets = "code-points") -> str:
    spans = result.to_dict(offsets).get("spans", ())
    return str(sorted(offsets_of(Span(span["start"], span["end"]) for span in spans)))


def _write_tsv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with replacing_text(path) as stream:
        # The dialect's own "\r\n" stays: with "\n", Python 3.11 leaves a lone "\r" unquoted.
        csv.writer(stream, dialect="excel-tab").writerows([header, *rows])
