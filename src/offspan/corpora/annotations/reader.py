"""From tables to comments with their labels or spans."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from offspan.corpora.annotations.answer_rows import (
    AnswerRows,
    count_disputed_texts,
    decide_between_rows,
)
from offspan.corpora.annotations.label_columns import LabelColumns
from offspan.corpora.annotations.label_studio import answer_rows
from offspan.corpora.annotations.span_columns import (
    find_spans,
    holds_tags,
    read_span_column,
    texts_of,
)
from offspan.corpora.annotations.votes import Answer, Tally, majority_label, majority_spans
from offspan.corpora.columns import CommentTable
from offspan.corpora.labels import LabelRules, label_key
from offspan.corpora.span_cells import SpanTypes
from offspan.errors import listing, path_listing, require, warn
from offspan.schema import Comment, Span, Task
from offspan.text.fingerprints import fingerprint


@dataclass(frozen=True)
class Annotations:
    """What one file says about its comments.

    Attributes:
        table: The table as it was read. Label Studio's answers have columns of their own in it.
        columns: The places of the columns that the labels or spans come from.
        comments: The comments in order, also those with no text or no answer. Several annotators'
            rows give one comment, which belongs to the first file that has it.
        row_count: How many rows the file has.
        rows: The place of each comment's first row among the file's rows.
        lines: The line on which each of those rows starts.
    """

    table: CommentTable
    columns: Sequence[int]
    comments: Sequence[Comment]
    row_count: int
    rows: Sequence[int]
    lines: Sequence[int]

    def unanswered(self) -> int:
        """How many comments have no label and no annotation of spans."""
        return sum(not (comment.labels or comment.spans) for comment in self.comments)


class AnnotationReader:
    """Reads the labels or spans of files in turn. The first files decide the tasks.

    It warns of all that it leaves out or overrules.

    Args:
        tasks: The tasks, if they are known already.
        refuses_answers: Refuse a model's answers as gold labels, unless a flag names their column.
            By default they get a warning, since a model may learn from another.
    """

    def __init__(
        self, rules: LabelRules, tasks: Sequence[Task] = (), refuses_answers: bool = False
    ) -> None:
        self._rules = rules
        self._columns = LabelColumns(rules, tasks, refuses_answers)
        self._span_types: set[str] = set()
        self._has_voted = self._has_read_tags = False

    @property
    def task_names(self) -> list[str]:
        return self._columns.task_names

    def task(self, name: str, spellings: Counter[str], must_know_clean: bool = True) -> Task:
        """One of the tasks, given how often each of its labels occurs."""
        return self._columns.task(name, spellings, must_know_clean)

    def labels(
        self,
        tables: Sequence[CommentTable],
        predicted: bool = False,
        model_tasks: Collection[str] = (),
        task: str | None = None,
    ) -> list[Annotations]:
        """The labels of files that belong together, such as one from each annotator.

        Args:
            predicted: The files hold a system's answers, so each row stands for itself.
            model_tasks: The tasks of the predictions that these labels will be compared with.
            task: Read only this task. If the first file has one label column, this names it.
        """
        are_first, tally = not self._columns.schemes, Tally()
        files, columns = [answer_rows(table, predicted) for table in tables], []
        for file in files:
            columns.append(self._columns.read(file.table, predicted, task))
            if are_first:
                self._columns.learn(columns[-1], model_tasks)
        answers = []
        for file, found in zip(files, columns, strict=True):
            answers.append(list(self._columns.labels(file.table, found, tally, predicted)))
            for column in () if predicted else found:
                for warning in column.scheme.warnings(column.cells):
                    warn(f"{file.table.source}: {warning}")
        # A corrected file of mistakes is not one more annotator. It has the last word.
        files = [
            replace(file, ground_truths=range(len(file.origins)))
            if any(file.table.has_training_labels(column.index) for column in found)
            else file
            for file, found in zip(files, columns, strict=True)
        ]
        decided = self._decided(files, answers, majority_label, fingerprint, tally, predicted)
        return [
            _annotations(file, [column.index for column in found], rows, Comment)
            for file, found, rows in zip(files, columns, decided, strict=True)
        ]

    def spans(
        self, tables: Sequence[CommentTable], task: str, predicted: bool = False
    ) -> list[Annotations]:
        """As `labels`, for spans. They are kept as given, so they may end past the text."""
        files, columns, answers, tally = [], [], [], Tally()
        for table in tables:
            file = answer_rows(table, predicted)
            table, column = find_spans(file.table, task)
            files.append(replace(file, table=table))
            self._has_read_tags |= holds_tags(table, column)
            columns.append(column)
            types = self._types(predicted)
            answers.append(list(read_span_column(table, column, task, types, self._rules, tally)))
            if not predicted:
                self._note_types(table.source, types)
        # Offsets from different rows agree only if their texts are exactly the same.
        decided = self._decided(files, answers, majority_spans, str, tally, predicted)
        return [
            _annotations(file, [column], rows, _with_spans)
            for file, column, rows in zip(files, columns, decided, strict=True)
        ]

    def unused_rename(self, tasks: Sequence[Task]) -> str | None:
        """A message about a label in the map that no cell has, which may be misspelt."""
        all_tasks = self._columns.with_columns(tasks)
        return self._rules.unused_renames(all_tasks, self._columns.given)

    def finish(self, tasks: Sequence[Task] = ()) -> None:
        """Check the rules against all that was read, so that none is ignored in silence."""
        rules, flags = self._rules, self._rules.flags
        if self._columns.schemes:
            rules.check_names(self._columns.with_columns(tasks))
        seen = set(map(label_key, self._span_types))
        if absent := [name for name in rules.span_types or () if label_key(name) not in seen]:
            problem = f"{flags}span_types names {listing(absent)}, but no span has that type."
            types = f"The types are: {listing(sorted(self._span_types))}."
            require(not seen or len(absent) < len(rules.span_types or ()), f"{problem} {types}")
            warn(f"{problem} {types if seen else 'It changes nothing.'}")
        if rules.cutoff is not None and not (self._columns.was_cut or self._has_read_tags):
            warn(f"{flags}label_cutoff changes nothing: no label is a number.")
        if rules.annotators and not self._has_voted:
            warn(f"{flags}annotators changes nothing: no text is repeated.")

    def _decided(
        self,
        files: Sequence[AnswerRows],
        answers: Sequence[Sequence[Mapping[str, Answer]]],
        majority: Callable[[Sequence[Answer]], Answer | None],
        text_key: Callable[[str], str],
        tally: Tally,
        predicted: bool,
    ) -> list[dict[int, Mapping[str, Answer]]]:
        """For each file, each comment's answers under the place of its first row."""
        stand_alone = predicted or any(file.table.holds_corrections for file in files)
        by_text = bool(self._rules.annotators) and not stand_alone
        decided = decide_between_rows(
            files, answers, majority, text_key if by_text else None, tally
        )
        self._has_voted |= tally.has_voted
        if summary := tally.summary():
            warn(f"{path_listing(file.table.source for file in files)}: {summary}")
        for file, found in () if by_text or stand_alone else zip(files, decided, strict=True):
            if count := count_disputed_texts(file, found):
                warn(
                    f"{file.table.source}: texts on several rows that disagree: {count:,}. If the "
                    f"rows are annotators, pass {self._rules.flags}annotators vote."
                )
        return decided

    def _types(self, predicted: bool) -> SpanTypes:
        gold = SpanTypes(self._rules.span_types)
        # A system has type names of its own, so it loses only the types that the gold file loses.
        ruled_out = [name for name in self._span_types if not gold.counts(name)]
        return SpanTypes(unwanted=ruled_out) if predicted else gold

    def _note_types(self, source: str, types: SpanTypes) -> None:
        self._span_types |= types.seen.keys()
        counted = {name: f"{name} ({count:,})" for name, count in types.seen.most_common()}
        if left_out := [each for name, each in counted.items() if not types.counts(name)]:
            warn(f"{source}: spans that are left out for their type: {listing(left_out)}.")
        elif self._rules.span_types is None and len(set(map(label_key, counted))) > 1:
            warn(
                f"{source}: every type of span counts as abuse: {listing(counted.values())}. "
                f"To choose, pass {self._rules.flags}span_types '[A, B]'."
            )


def _annotations(
    file: AnswerRows,
    columns: Sequence[int],
    answers: Mapping[int, Any],
    comment: Callable[[str, str, Any], Comment],
) -> Annotations:
    texts, rows = texts_of(file.table), [file.origins[row] for row in answers]
    comments = [
        comment(file.ids[origin], texts[row], answer)
        for origin, (row, answer) in zip(rows, answers.items(), strict=True)
    ]
    lines = [file.table.table.rows[row].line for row in answers]
    return Annotations(file.table, columns, comments, len(file.ids), rows, lines)


def _with_spans(identifier: str, text: str, spans: Mapping[str, tuple[Span, ...]]) -> Comment:
    return Comment(identifier, text, spans=spans)
