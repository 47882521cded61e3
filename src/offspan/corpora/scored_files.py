"""A gold file and a file of predictions, read in any format and paired row by row."""

import io
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from offspan.corpora import comma
from offspan.corpora.jsonl import Record, parse_records
from offspan.corpora.span_files import SPAN_HEADER, span_comments
from offspan.corpora.tables import (
    RowError,
    Table,
    check_size,
    decode_lines,
    parse_table,
    read_whole_file,
)
from offspan.errors import OffspanError
from offspan.schema import Comment, Span

_ANY_TASK = "any"
_ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass(frozen=True)
class SpanPair:
    """A comment's gold and predicted spans, neither of them clipped to the text."""

    text: str
    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]


@dataclass(frozen=True)
class ScoredFile:
    """One side of a comparison, before it is known whether spans or labels are wanted."""

    source: str
    content: Table | tuple[Record, ...]

    @property
    def lines(self) -> list[int]:
        """The line on which each row starts."""
        rows = self.content.rows if isinstance(self.content, Table) else self.content
        return [row.line for row in rows]

    @property
    def is_comma(self) -> bool:
        """Whether the file holds ComMA's labels, and not a span task's answers."""
        if isinstance(self.content, Table):
            return not all(map(self.content.has, SPAN_HEADER))
        return any(task.name in self.content[0].labels() for task in comma.TASKS)


def read_scored_file(path: Path) -> ScoredFile:
    """Read our JSON Lines, a span table or a ComMA table, zipped or not, whatever its suffix."""
    content, source = read_whole_file(path), str(path)
    if content.startswith(_ZIP_SIGNATURE):
        content, source = _unzip(content, source)
    lines = decode_lines(content, source)
    if next(filter(None, map(str.strip, lines)), "").startswith("{"):
        return ScoredFile(source, tuple(parse_records(lines, source)))
    table = parse_table(lines, source, SPAN_HEADER, comma.LABEL_HEADER)
    if not table.rows:
        raise OffspanError(f"{source} has no rows under its header, so there is nothing to score.")
    return ScoredFile(source, table)


def pair_spans(gold: ScoredFile, predictions: ScoredFile) -> list[SpanPair]:
    """Pair rows by position. Their texts must be equal, or offsets would mean different things."""
    truths, answers = _with_spans(gold), _with_spans(predictions)
    _check_pairing(gold, predictions, truths, answers, "text", lambda a, b: a.text == b.text)
    return [
        SpanPair(truth.text, truth.spans[_ANY_TASK], answer.spans[_ANY_TASK])
        for truth, answer in zip(truths, answers, strict=True)
    ]


def pair_comma(gold: ScoredFile, predictions: ScoredFile) -> tuple[list[Comment], list[Comment]]:
    """The gold and predicted rows that the organisers score: the first of each ID."""
    truths, answers = _with_comma_labels(gold), _with_comma_labels(predictions)
    _check_pairing(gold, predictions, truths, answers, "id", lambda a, b: a.id == b.id)
    _check_pairing(gold, predictions, truths, answers, "text", _same_words_if_given)
    return comma.first_of_each_id(truths), comma.first_of_each_id(answers)


def _unzip(content: bytes, source: str) -> tuple[bytes, str]:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            members = [
                member
                for member in archive.infolist()
                # macOS adds hidden files to the archives that it makes.
                if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
            ]
            if len(members) != 1:
                raise OffspanError(
                    f"{source} is an archive of {len(members)} files. "
                    "Give one CSV, TSV or JSON Lines file, zipped or not."
                )
            source = f"{members[0].filename} in {source}"
            check_size(members[0].file_size, source)
            return archive.read(members[0]), source
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise OffspanError(f"Cannot unzip {source}. Give the file inside it instead.") from error


def _with_spans(file: ScoredFile) -> list[Comment]:
    if isinstance(file.content, Table):
        return span_comments(file.content, _ANY_TASK)
    return [replace(row.comment(), spans={_ANY_TASK: row.spans()}) for row in file.content]


def _with_comma_labels(file: ScoredFile) -> list[Comment]:
    if not isinstance(file.content, Table):
        return [replace(row.comment(), labels=_comma_labels(row)) for row in file.content]
    if not all(map(file.content.has, comma.LABEL_HEADER)):
        raise OffspanError(
            f"{file.source} holds spans, but the gold file holds ComMA labels. "
            "Give a file with the columns ID and Labels."
        )
    return comma.comma_comments(file.content)


def _comma_labels(record: Record) -> dict[str, str]:
    given = record.labels()
    if missing := [task.name for task in comma.TASKS if task.name not in given]:
        problem = f"there is no {' or '.join(missing)} label. ComMA's scores need all three tasks."
        raise RowError(record.source, record.line, problem)
    return {
        task.name: comma.parse_label(given[task.name], task, record.source, record.line)
        for task in comma.TASKS
    }


def _same_words_if_given(truth: Comment, answer: Comment) -> bool:
    return not truth.text or not answer.text or truth.text.split() == answer.text.split()


def _check_pairing(
    gold: ScoredFile,
    predictions: ScoredFile,
    truths: Sequence[Comment],
    answers: Sequence[Comment],
    field: str,
    agree: Callable[[Comment, Comment], bool],
) -> None:
    fix = "Give one prediction for each gold row, in the same order."
    if len(truths) != len(answers):
        shared = min(len(truths), len(answers))
        longer, shorter = (gold, predictions) if len(truths) > shared else (predictions, gold)
        problem = f"this file has {len(longer.lines)} rows, but {shorter.source} has {shared}."
        raise RowError(longer.source, longer.lines[shared], f"{problem} {fix}")
    for index, (truth, answer) in enumerate(zip(truths, answers, strict=True)):
        if not agree(truth, answer):
            problem = f"the {field} differs from that in {gold.source}, row {gold.lines[index]}."
            raise RowError(predictions.source, predictions.lines[index], f"{problem} {fix}")
