"""Deciding between several annotators, whose answers are in rows or in columns."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from offspan.errors import OffspanError, listing
from offspan.reading.columns import CommentTable, texts_of
from offspan.reading.labels import label_key, says_abuse
from offspan.schema import Span
from offspan.tables import Row, fold_name
from offspan.text.fingerprints import fingerprint
from offspan.text.offsets import merge_spans

Answers = Mapping[str, Any]
"""What one annotator says for each task: a label, or spans."""

_BY_TRUTH = "decided by the ground truth"
_BY_MAJORITY = "decided by the majority"
_NO_VOTE = "nl"  # "not labelled", as in the Uli corpus
_TIED = "left out for a tie"


@dataclass(frozen=True)
class AnswerRows:
    """A table with one annotator's answer on each row. One row of a file may give several.

    Attributes:
        ids: The ID of each row of the file.
        origins: For each row of the table, the place of the file's row that it comes from.
        ground_truths: The places of the table's rows that overrule the other annotators.
        columns: The places of the columns of labels or spans, once they are read.
        answers: What each row of the table says in those.
    """

    table: CommentTable
    ids: Sequence[str]
    origins: Sequence[int]
    ground_truths: Collection[int] = ()
    columns: Sequence[int] = ()
    answers: Sequence[Answers] = ()


class Tally:
    """Takes the votes on each comment's labels or spans, and counts how they went."""

    def __init__(self, of_spans: bool = False) -> None:
        self.votes = 0  # The comments that had several annotators.
        self._majority = majority_spans if of_spans else _majority_label
        # Offsets from different rows agree only if their texts are exactly the same.
        self._text_key: Callable[[str], str] = str if of_spans else fingerprint
        self._disputes: Counter[str] = Counter()

    def decide(self, answers: Sequence[Answers], ground_truths: Sequence[Answers] = ()) -> Answers:
        """One comment's answer for each task. A task whose vote is tied gets none.

        An annotator who says nothing has no vote, and the ground truths overrule the others.
        """
        decided, outcomes = {}, set()
        for task in dict.fromkeys(task for answer in answers for task in answer):
            votes = [answer[task] for answer in answers if task in answer]
            truths = [answer[task] for answer in ground_truths if task in answer]
            if (winner := self._majority(truths or votes)) is not None:
                decided[task] = winner
            if len(set(votes)) > 1:
                outcomes.add(_TIED if winner is None else _BY_TRUTH if truths else _BY_MAJORITY)
        self.votes += len(answers) > 1
        self._disputes.update([x for x in (_TIED, _BY_TRUTH, _BY_MAJORITY) if x in outcomes][:1])
        return decided

    def decide_between_rows(
        self, files: Sequence[AnswerRows], by_text: bool
    ) -> list[dict[int, Answers]]:
        """For each file, the answers for each comment under the place of the comment's first row.

        Args:
            by_text: Rows with the same text are one comment, in whichever file.
        """
        if not by_text and all(len(file.origins) == len(file.ids) for file in files):
            return [dict(enumerate(file.answers)) for file in files]
        comments: dict[Hashable, list[tuple[int, int]]] = {}
        for number, file in enumerate(files):
            for row, text in enumerate(texts_of(file.table)):
                key: Hashable = (number, file.origins[row])
                if by_text and text.strip():
                    key = self._text_key(text)
                elif by_text and not file.table.has_text():
                    key = file.ids[file.origins[row]]
                comments.setdefault(key, []).append((number, row))
        decided: list[dict[int, Answers]] = [{} for _ in files]
        for places in comments.values():
            votes = [files[n].answers[row] for n, row in places]
            truths = [files[n].answers[row] for n, row in places if row in files[n].ground_truths]
            number, row = places[0]
            decided[number][row] = self.decide(votes, truths)
        return decided

    def summary(self) -> str | None:
        """A sentence about the disagreements so far, if there were any."""
        if not (disputes := self._disputes).total():
            return None
        outcomes = listing(f"{count:,} {outcome}" for outcome, count in disputes.most_common())
        return (
            f"annotators disagree on {disputes.total():,} of {self.votes:,} comments: {outcomes}."
        )


def _majority_label(votes: Sequence[str]) -> str | None:
    """The commonest label, or `None` for a tie."""
    (winner, count), *others = Counter(votes).most_common(2)
    return None if others and others[0][1] == count else winner


def majority_spans(votes: Sequence[tuple[Span, ...]]) -> tuple[Span, ...] | None:
    """The characters that more than half of the annotators mark.

    A comment is clean only if more than half mark nothing. Between those cases, it is a tie.
    """
    changes: Counter[int] = Counter()
    for spans in votes:
        changes.update(span.start for span in spans)
        changes.subtract(span.end for span in spans)
    agreed, marking = [], 0
    for start, end in pairwise(sorted(changes)):
        marking += changes[start]
        if 2 * marking > len(votes):
            agreed.append(Span(start, end))
    return merge_spans(agreed) if agreed or 2 * votes.count(()) > len(votes) else None


def annotator_columns(tables: Sequence[CommentTable]) -> list[int]:
    """The first table's label columns, if those are the annotators, and not the rows.

    Such columns share their labels, and few texts are repeated. Either their names differ only by
    a number, or none is a kind of abuse.
    """
    first = tables[0]
    try:
        columns = list(first.label_columns().values())
    except OffspanError:
        return []
    names = [first.header[column] for column in columns]
    if not names[1:] or set(columns).intersection(first.prefixed_columns()):
        return []
    labels = [set(map(label_key, set(first.cells(column)))) - {"", _NO_VOTE} for column in columns]
    if not all(each & max(labels, key=len) for each in labels if each):
        return []
    if len({re.sub(r"\d+", "", name) for name in names}) > 1 and any(map(says_abuse, names)):
        return []
    keys = (table.texts() if table.has_text() else table.ids() for table in tables)
    texts = [fingerprint(text) for each in keys for text in each if text.strip()]
    return columns if 4 * (len(texts) - len(set(texts))) < len(texts) else []


def with_task_columns(file: AnswerRows, tasks: Mapping[str, Sequence[int]]) -> AnswerRows:
    """The rows with one label column for each task, made from the columns that teach it.

    Several columns of one task are annotators, and each gets a row of its own.
    """
    most = max(map(len, tasks.values()))

    def vote(row: Row, columns: Sequence[int], annotator: int) -> str:
        cell = row.cells[columns[annotator]] if annotator < len(columns) else ""
        return "" if most > 1 and fold_name(cell) == _NO_VOTE else cell

    rows = [
        Row(row.line, (*row.cells, *(vote(row, each, annotator) for each in tasks.values())))
        for row in file.table.table.rows
        for annotator in range(most)
    ]
    # The file's own columns give up their names, so that each task has one column.
    names = (*file.table.without_names(tasks).table.names, *tasks)
    longer = file.table.with_table(names=names, rows=rows, has_header=True)
    origins = [origin for origin in file.origins for _ in range(most)]
    truths = {row * most + annotator for row in file.ground_truths for annotator in range(most)}
    return AnswerRows(longer.with_layout(labels=tuple(tasks)), file.ids, origins, truths)
