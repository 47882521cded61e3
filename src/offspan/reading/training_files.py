"""Reading the files of one source, and checking that a model can be trained on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from offspan.errors import excerpt, listing, path_listing, require
from offspan.reading.annotations import AnnotationReader
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_comment_table
from offspan.reading.label_columns import MAX_LABELS
from offspan.reading.labels import LabelRules, label_key, says_abuse
from offspan.reading.report import Annotations, ReadingReport
from offspan.reading.source import FLAGS, Source, opened
from offspan.schema import Comment, Task
from offspan.tables import RowError, TableFile, fold_name
from offspan.text.fingerprints import fingerprint

_MAX_OVERSHOOT = 5  # Published corpora have spans that end a few characters past the text.


class SourceReader(AnnotationReader):
    """The gold reader for the files of one source, with the checks that training needs.

    Attributes:
        tasks: Those that it was given, until the source's training files decide them.

    Example:
        SourceReader(Source.of({"train_file": "comments.csv"})).label_files()["train"]
    """

    def __init__(self, source: Source, tasks: Sequence[Task] = ()) -> None:
        super().__init__(source.rules, tasks)
        self.source, self.tasks = source, tuple(tasks)

    def label_files(self, is_alone: bool = True) -> dict[str, list[Comment]]:
        """The comments of each split that has files of labels. Each training text comes once.

        Args:
            is_alone: No other source trains the model, so this one needs two labels for each task.
        """
        given, layout, is_first = {}, self.source.layout, True
        for split, paths in self.source.labels.items():
            tables = []
            for path in paths:
                tables.append(table := read_comment_table(opened(path), layout, strict=is_first))
                if is_first and table.table.has_header:
                    # Other files may have the same columns in another order.
                    layout = replace(layout, text=table.table.names[table.text_column()])
                is_first = False
            files = self.labels(tables)
            given[split] = rows = [c for file in files for c in self.report.usable(file, "labels")]
            if split == "train":
                self.tasks = tuple(self._checked_task(x, rows, is_alone) for x in self.task_names)
                _warn_of_contradictions(files, self.report)
                given[split] = self.report.distinct(rows)
            else:
                for file in files:
                    check_labels(file, self.tasks, self.rules.flags)
        return given

    def span_files(self, split: str, task: Task) -> list[Comment]:
        """The annotated comments of a split, with the labels that their spans imply."""
        # The text and id flags describe the label files, where there are any.
        layout, strict, comments = self.source.layout, not self.source.labels, []
        tables = [read_comment_table(opened(x), layout, strict) for x in self.source.spans[split]]
        for file in self.spans(tables, task.name):
            check_ends(file, task.name)
            comments += self.report.usable(file, "spans")
            cells = zip(*map(file.table.cells, file.columns), strict=True)
            if blank := sum(not "".join(row).strip() for row in cells):
                self.report.add(f"  {blank:,} empty cells are read as no span.")
        return [labelled_by_spans(comment, task) for comment in comments]

    def _checked_task(self, name: str, comments: Sequence[Comment], is_alone: bool) -> Task:
        counts = Counter(comment.labels[name] for comment in comments if name in comment.labels)
        source, rules, flags = self.source, self.rules, self.rules.flags
        place = f"{path_listing(source.training_files)}: {name}"
        require(
            bool(counts), f"{place} has no row with both a text and a label. Check the columns."
        )
        require(
            len(counts) <= MAX_LABELS,
            f"{place} has {len(counts):,} different labels, and the limit is {MAX_LABELS}. Choose "
            f"another column with {flags}label_columns, merge labels with {flags}label_map, or "
            f"divide numbers with {flags}label_cutoff.",
        )
        only = next(iter(counts)) if len(counts) == 1 else ""
        cutoff = "" if rules.cutoff is None else f"change {flags}label_cutoff, "
        require(
            not (only and is_alone),
            f"{place} has only the label {excerpt(only)}. Add rows with another, {cutoff}or leave "
            f"the column out with {flags}label_columns.",
        )
        is_abusive = label_key(only) in ("1", "yes") or says_abuse(only)
        task = self.task(name, counts, must_know_clean=not is_abusive)
        require(
            len(task.clean) < len(counts) or not is_alone,
            f"{place} has only clean labels. Leave one out of {flags}clean_labels.",
        )
        is_yes_or_no = len(counts) == 2 and any(label_key(x) in ("0", "no") for x in task.clean)
        columns = [str(column) for column, taught in source.layout.tasks if taught == name] or [
            name
        ]
        is_said = (
            source.corpus or rules.named_clean(name) is not None or all(map(says_abuse, columns))
        )
        if is_yes_or_no and not is_said:
            self.report.marking_words(task, comments, flags)
        return task


def read_span_comments(
    file: TableFile, task: Task, layout: Layout, rules: LabelRules
) -> tuple[list[Comment], list[str]]:
    """One span file's comments, with each text once as in training, and the lines that say how."""
    reader = SourceReader(Source(spans={"train": [file]}, layout=layout, rules=rules))
    comments = reader.span_files("train", task)
    reader.finish()
    return reader.report.distinct(comments), reader.report.lines


def binary_task(name: str) -> Task:
    """A task whose labels are named after it, such as `not_toxic` and `toxic`."""
    return Task(name, (f"not_{name}", name), (f"not_{name}",))


def span_task(tasks: Sequence[Task], given: str | None, flag: str = f"{FLAGS}span_task") -> Task:
    """The task that the span files are about."""
    markable = [task for task in tasks if task.clean]
    require(
        bool(markable),
        f"Spans need a task with a clean label. Name one with {FLAGS}clean_labels in training.",
    )
    chosen = [
        task for task in markable if given is None or fold_name(str(given)) == fold_name(task.name)
    ]
    require(
        len(chosen) == 1,
        f"Say which task the spans belong to with {flag}: "
        f"{listing(task.name for task in markable)}.",
    )
    return chosen[0]


def labelled_by_spans(comment: Comment, task: Task) -> Comment:
    """A comment with the label that its spans imply, if it has none and only one label fits."""
    if task.name in comment.labels or task.name not in comment.spans:
        return comment
    fitting = [x for x in task.labels if task.flags(x) == bool(comment.spans[task.name])]
    implied = {} if fitting[1:] else {task.name: fitting[0]}
    return replace(comment, labels={**comment.labels, **implied})


def without_unused_labels(task: Task, comments: Sequence[Comment]) -> Task:
    """A task without the labels whose rows were all corrected."""
    used = {comment.labels.get(task.name) for comment in comments}
    labels = tuple(label for label in task.labels if label in used)
    clean = tuple(label for label in task.clean if label in used)
    return replace(task, labels=labels, clean=clean) if len(labels) > len(clean) else task


def check_labels(file: Annotations, tasks: Sequence[Task], flags: str = FLAGS) -> None:
    """Refuse a label that its task lacks."""
    for task in tasks:
        for comment, line in zip(file.comments, file.lines, strict=True):
            label = comment.labels.get(task.name)
            if label and label not in task.labels and comment.text.strip():
                problem = (
                    f"training has no {task.name} label {excerpt(label)}, only "
                    f"{listing(task.labels)}. Rename it with {flags}label_map '{{OLD: NEW}}', "
                    "or drop it with '{OLD: null}'."
                )
                raise RowError(file.table.source, line, problem)


def check_ends(file: Annotations, task: str) -> None:
    """Refuse a span that ends far past its text."""
    for comment, line in zip(file.comments, file.lines, strict=True):
        spans, length = comment.spans.get(task), len(comment.text)
        if spans and spans[-1].end > length + _MAX_OVERSHOOT:
            problem = (
                f"a span ends at {spans[-1].end:,}, but the text has {length:,} characters. "
                "Count characters, not bytes, in the text as it stands in this file."
            )
            raise RowError(file.table.source, line, problem)


def _warn_of_contradictions(files: Sequence[Annotations], report: ReadingReport) -> None:
    earlier: dict[tuple[str, str], str] = {}
    for file in files if files[1:] else ():
        own = {(fingerprint(c.text), t): x for c in file.comments for t, x in c.labels.items()}
        if texts := {key[0] for key, label in own.items() if earlier.get(key, label) != label}:
            report.add(
                f"warning: {file.table.source} contradicts an earlier file on {len(texts):,} "
                f"of its texts. Its rows are ordinary training rows. If they are corrections, "
                f"pass it as {FLAGS}corrections."
            )
        earlier |= own
