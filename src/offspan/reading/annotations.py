"""The one reader of gold data: from tables to comments with their labels or spans."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from typing import Any

from offspan.errors import OffspanError, excerpt, listing, path_listing, require, warn
from offspan.reading.columns import CommentTable, task_name, texts_of
from offspan.reading.label_columns import (
    ABUSIVE,
    CLEAN,
    LabelCells,
    Labels,
    LabelScheme,
    read_label_cells,
)
from offspan.reading.label_studio import answer_rows
from offspan.reading.label_triples import without_triples
from offspan.reading.labels import LabelRules, label_key
from offspan.reading.report import Annotations, ReadingReport
from offspan.reading.span_cells import SpanTypes
from offspan.reading.span_columns import (
    find_spans,
    holds_spans,
    holds_tags,
    read_span_columns,
    span_columns,
)
from offspan.reading.votes import AnswerRows, Tally, annotator_columns, with_task_columns
from offspan.schema import Comment, Task
from offspan.tables.records import LABEL_PREFIX
from offspan.tables.table import PREDICTED_PREFIX

_Columns = Sequence[tuple[LabelScheme, LabelCells]]


class AnnotationReader:
    """Reads the labels or spans of files in turn. The first files decide the tasks.

    It warns of all that it leaves out or overrules. It refuses a model's answers as gold, unless a
    flag names their column.

    Attributes:
        has_read_answers: Whether any gold labels or spans were a model's answers.

    Example:
        table = read_comment_table(open_table_file(Path("gold.csv")), Layout())
        (file,) = AnnotationReader(LabelRules()).labels([table])
    """

    def __init__(self, rules: LabelRules, tasks: Sequence[Task] = ()) -> None:
        self.rules = rules
        self.report = ReadingReport()  # Its callers add their lines too.
        self.has_read_answers = False
        # What each label column means, under its name in the first file.
        self._schemes = {task.name: LabelScheme(task.name, rules, task.labels) for task in tasks}
        self._taught: list[tuple[int, str, str]] = []
        self._given_labels: set[str] = set()
        self._span_types: set[str] = set()
        self._has_voted = self._has_numbers = False

    @property
    def task_names(self) -> list[str]:
        """The columns' names, with the tasks of a split column in its place."""
        tasks = (list(scheme.split.values()) or [name] for name, scheme in self._schemes.items())
        return list(dict.fromkeys(task for each in tasks for task in each))

    def task(self, name: str, spellings: Counter[str], must_know_clean: bool = True) -> Task:
        """One of the tasks, given how often each of its labels occurs."""
        if name in self._schemes:
            return self.rules.task(name, spellings, must_know_clean)
        return Task(name, (CLEAN, ABUSIVE), (CLEAN,))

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
        are_first, tally = not self._schemes, Tally()
        files = [answer_rows(without_triples(table), predicted) for table in tables]
        if are_first:
            self._choose_task_columns([file.table for file in files], task or "label")
        files, columns = files if predicted else list(map(self._by_task, files)), []
        for file in files:
            columns.append(self._label_columns(file.table, predicted, task))
            for scheme, cells in columns[-1] if are_first else ():
                if scheme.name in self._schemes:
                    scheme.learn(cells, self._schemes, model_tasks)
        read = []
        for file, found in zip(files, columns, strict=True):
            places = [cells.index for _, cells in found]
            # A corrected file of mistakes is not one more annotator. It has the last word.
            if any(map(file.table.has_training_labels, places)):
                file = replace(file, ground_truths=range(len(file.origins)))
            answers = list(_row_labels(file.table, found, tally, predicted))
            read.append(replace(file, columns=places, answers=answers))
            for scheme, cells in () if predicted else found:
                for warning in scheme.warnings(cells):
                    warn(f"{file.table.source}: {warning}")
        return self._decided(read, tally, predicted, Comment)

    def spans(
        self, tables: Sequence[CommentTable], task: str, predicted: bool = False
    ) -> list[Annotations]:
        """As `labels`, for spans. They are kept as given, so they may end past the text."""
        read, tally = [], Tally(of_spans=True)
        for given in tables:
            file = answer_rows(given, predicted)
            table, found = find_spans(file.table, task)
            are_answers = table.is_result and table.header[found[0]] == "spans"
            if are_answers and not (predicted or table.holds_corrections):
                require(
                    table.layout.spans is not None,
                    f"{table.source}: its spans are a model's answers. If you mean to use "
                    f"model-labelled data, say so with {self.rules.flags}span_column spans.",
                )
                self.has_read_answers = True
            self._has_numbers |= holds_tags(table, found[0])
            types = SpanTypes(self.rules.span_types)
            if (
                predicted
            ):  # A system has its own type names, so it loses only those that gold loses.
                types = SpanTypes(unwanted=[x for x in self._span_types if not types.counts(x)])
            answers = read_span_columns(table, found, task, types, self.rules, tally, predicted)
            read.append(replace(file, table=table, columns=found, answers=answers))
            if not predicted:
                self._note_types(table.source, types)
        return self._decided(read, tally, predicted, lambda id_, text, x: Comment(id_, text, {}, x))

    def finish(self, tasks: Sequence[Task] = (), strict: bool = False) -> None:
        """Check the rules against all that was read, so that none is ignored in silence.

        Args:
            strict: Refuse a label in the map that no cell has. Training's map may name a rare
                label that other rows lack, so elsewhere that is only a warning.
        """
        rules, flags, names = self.rules, self.rules.flags, {task.name for task in tasks}
        # The user's flags also name columns that are split, or that are not among these tasks.
        others = [
            Task(x.name, tuple(x.counts)) for x in self._schemes.values() if x.name not in names
        ]
        seen = set(map(label_key, self._given_labels))
        renamed = (
            each for task in (*tasks, *others) for each in rules.renamed_keys(task.name).items()
        )
        if unused := [old for key, old in renamed if key not in seen]:
            problem = (
                f"{flags}label_map names {excerpt(unused[0])}, but no row has that label. "
                f"They have: {listing(sorted(seen - {''}))}."
            )
            require(not strict, problem)
            warn(problem)
        if self._schemes:
            rules.check_names([*tasks, *others])
        seen = set(map(label_key, self._span_types))
        if absent := [name for name in rules.span_types or () if label_key(name) not in seen]:
            problem = f"{flags}span_types names {listing(absent)}, but no span has that type."
            types = f"The types are: {listing(sorted(self._span_types))}."
            require(not seen or len(absent) < len(rules.span_types or ()), f"{problem} {types}")
            warn(f"{problem} {types if seen else 'It changes nothing.'}")
        if rules.cutoff is not None and not self._has_numbers:
            warn(f"{flags}label_cutoff changes nothing: no label is a number.")
        if rules.annotators and not self._has_voted:
            warn(f"{flags}annotators changes nothing: no text is repeated.")

    def _choose_task_columns(self, tables: Sequence[CommentTable], task: str) -> None:
        first = tables[0]
        taught = [(first.index(column), name) for column, name in first.layout.tasks]
        if self.rules.annotators and not taught and (voters := annotator_columns(tables)):
            taught = [(column, task) for column in voters]
            names = listing(first.table.names[column] for column in voters)
            warn(f"{first.source}: the columns {names} are annotators, who vote on one task.")
        self._taught = [(column, first.table.names[column], name) for column, name in taught]

    def _by_task(self, file: AnswerRows) -> AnswerRows:
        """Later files need not have all the columns of the first, or may have the tasks' own."""
        table, columns = file.table.table, dict[str, list[int]]()
        for place, name, task in self._taught:
            if table.has(name) or (not table.has_header and place < len(table.names)):
                columns.setdefault(task, []).append(
                    table.column(name) if table.has(name) else place
                )
        return with_task_columns(file, columns) if columns else file

    def _label_columns(self, table: CommentTable, predicted: bool, task: str | None) -> _Columns:
        """Find a table's label columns, and read them."""
        rules, flags, is_named = self.rules, self.rules.flags, self._schemes or table.layout.labels
        found = self._find_again(table, predicted) if self._schemes else self._find(table, task)
        self._schemes = self._schemes or {name: LabelScheme(name, rules) for name in found}
        answers = [table.table.names[i] for i in found.values() if table.holds_answers(i)]
        if answers and not predicted:
            problem = (
                f"{table.source}: the labels in {listing(answers)} are a model's answers. Add a "
                "column of checked labels, named label or after its task. If you mean to use "
                "model-labelled data, say so by naming the columns: "
                f"{flags}label_columns '[{', '.join(answers)}]'."
            )
            # Among corrections, a moderator may have edited those.
            require(bool(table.layout.labels) or table.holds_corrections, problem)
            self.has_read_answers |= not table.holds_corrections
            if not table.layout.labels:
                warn(problem)
        columns = []
        for name, index in found.items():
            column = f"{table.source}: column {excerpt(table.table.names[index])}"
            require(
                not table.has_text() or index != table.text_column(),
                f"{column} cannot hold both the text and the labels. "
                f"Check {flags}text_column and {flags}label_columns.",
            )
            # A list of numbers is offsets or a mask, unless the user calls it annotators' labels.
            require(
                bool(rules.annotators and is_named) or not holds_spans(table, index),
                f"{column} holds spans, not labels. Use {_span_flag(flags)}.",
            )
            cells = read_label_cells(table, index, name, rules, predicted)
            self._given_labels.update(cells.given)
            self._has_numbers |= cells.was_cut
            columns.append((self._schemes.get(name) or LabelScheme(name, rules), cells))
        return columns

    def _find(self, table: CommentTable, task: str | None) -> dict[str, int]:
        """Only this task's column, if one is named. A file's only label column gets its name."""
        if task and not table.layout.labels and _has_task(table, task):
            return {task_name(task): table.index(task)}
        try:
            found = table.label_columns()
        except OffspanError as error:
            if table.layout.labels or not span_columns(table):
                raise
            fix = f"For its spans, use {_span_flag(self.rules.flags)}."
            raise OffspanError(f"{error} {fix}") from error
        if not task or len(found) > 1:
            return found
        ((name, index),) = found.items()
        cells = read_label_cells(table, index, task_name(task), self.rules, predicted=False)
        # If the column will be split, the task is one of its labels.
        is_list = cells.lists_several() or () in cells.labels.values()
        return {name if is_list else task_name(task): index}

    def _find_again(self, table: CommentTable, predicted: bool) -> dict[str, int]:
        """A later file may have a column for each task of a split column, as results do."""
        split = (task for scheme in self._schemes.values() for task in scheme.split.values())
        has_tasks = any(_has_task(table, t) or table.table.has(PREDICTED_PREFIX + t) for t in split)
        return table.columns_of(self.task_names if has_tasks else self._schemes, predicted)

    def _decided(
        self,
        files: Sequence[AnswerRows],
        tally: Tally,
        predicted: bool,
        comment: Callable[[str, str, Any], Comment],
    ) -> list[Annotations]:
        """Each file's comments, after the vote between the rows that are one comment."""
        stand_alone = predicted or any(file.table.holds_corrections for file in files)
        by_text = bool(self.rules.annotators) and not stand_alone
        decided = tally.decide_between_rows(files, by_text)
        self._has_voted |= bool(tally.votes)
        if summary := tally.summary():
            warn(f"{path_listing(file.table.source for file in files)}: {summary}")
        read = []
        for file, answers in zip(files, decided, strict=True):
            table, texts = file.table, texts_of(file.table)
            if not (by_text or stand_alone) and (count := _count_disputed(texts, answers)):
                warn(
                    f"{table.source}: texts on several rows that disagree: {count:,}. If the "
                    f"rows are annotators, pass {self.rules.flags}annotators vote."
                )
            comments = [comment(file.ids[file.origins[n]], texts[n], x) for n, x in answers.items()]
            rows = [file.origins[row] for row in answers]
            lines = [table.table.rows[row].line for row in answers]
            read.append(Annotations(table, file.columns, comments, len(file.ids), rows, lines))
        return read

    def _note_types(self, source: str, types: SpanTypes) -> None:
        self._span_types |= types.seen.keys()
        counted = {name: f"{name} ({count:,})" for name, count in types.seen.most_common()}
        if left_out := [each for name, each in counted.items() if not types.counts(name)]:
            warn(f"{source}: spans that are left out for their type: {listing(left_out)}.")
        elif self.rules.span_types is None and len(set(map(label_key, counted))) > 1:
            warn(
                f"{source}: every type of span counts as abuse: {listing(counted.values())}. "
                f"To choose, pass {self.rules.flags}span_types '[A, B]'."
            )


def _row_labels(
    table: CommentTable, columns: _Columns, tally: Tally, predicted: bool
) -> Iterator[Labels]:
    """Each row's label for each task that it has one for."""
    by_cell = [dict(scheme.meanings(cells, predicted)) for scheme, cells in columns]

    @cache  # A million rows then share a few dictionaries.
    def votes_in(row: tuple[str, ...]) -> list[Labels]:
        by_column = (meanings[cell] for meanings, cell in zip(by_cell, row, strict=True))
        return [
            {task: label for labels in annotator if labels for task, label in labels.items()}
            for annotator in zip_longest(*by_column)
        ]

    for row in zip(*(table.cells(cells.index) for _, cells in columns), strict=True):
        votes = votes_in(row)
        yield votes[0] if len(votes) == 1 else tally.decide(votes)


def _count_disputed(texts: Sequence[str], answers: Mapping[int, object]) -> int:
    """How many texts are on several rows that answer differently."""
    first: dict[str, object] = {}
    given = ((texts[row], answer) for row, answer in answers.items() if answer)
    return len({text for text, x in given if first.setdefault(text, x) != x and text.strip()})


def _has_task(table: CommentTable, task: str) -> bool:
    return table.table.has(task) or table.table.has(LABEL_PREFIX + task)


def _span_flag(flags: str) -> str:
    """Only training has a flag for a file of spans."""
    return "--span_column" if flags == "--" else f"{flags}span_file"
