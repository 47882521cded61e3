"""What the labels of one column mean: how they are spelt, and which tasks they give."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from offspan.corpora.annotations.label_cells import (
    ABUSIVE,
    CLEAN,
    MAX_LABELS,
    LabelCells,
    lookalike_labels,
)
from offspan.corpora.column_names import task_name
from offspan.corpora.labels import LabelRules, label_key
from offspan.errors import OffspanError, excerpt, listing, require
from offspan.tables import fold_name

Labels = Mapping[str, str]


class LabelScheme:
    """The labels of a column, as the first files have them. Later files are read to match.

    A column is one task. If its cells have several labels, it is split into a task for each.

    Attributes:
        counts: How many rows of the first files have each label.
        split: The task of each label's key, if the column is split.
    """

    def __init__(self, name: str, rules: LabelRules, labels: Collection[str] = ()) -> None:
        self.name = name
        self.counts: Counter[str] = Counter()
        self.split: dict[str, str] = {}
        self._rules = rules
        self._spellings = {label_key(label): label for label in labels}

    def learn(
        self, cells: LabelCells, taken: Collection[str], model_tasks: Collection[str]
    ) -> None:
        """Take in the column of one of the first files, and split it if need be.

        Args:
            taken: Names that a new task cannot have.
            model_tasks: The tasks of the predictions. A column whose labels name them is split.
        """
        self.counts.update(cells.spellings())
        tasks = {}
        for key in sorted({label_key(label) for label in self.counts if not self._is_clean(label)}):
            name = task_name(key)
            tasks[key] = f"{self.name}_{name}" if name.isdigit() or name in taken else name
        only_an_empty_list_is_clean = (
            () in cells.labels.values()
            and not cells.are_votes
            and self._rules.named_clean(self.name) is None
            and not any(map(self._is_clean, self.counts))
        )
        names_model_tasks = len(model_tasks) > 1 and set(tasks.values()) <= set(model_tasks)
        if self.split or cells.lists_several() or only_an_empty_list_is_clean or names_model_tasks:
            require(
                len(tasks) <= MAX_LABELS,
                f"The cells of {self.name} list {len(tasks):,} different labels, and the limit is "
                f"{MAX_LABELS}. Choose another column with {self._rules.flags}label_columns, or "
                f"merge labels with {self._rules.flags}label_map.",
            )
            self.split = tasks

    def meanings(self, cells: LabelCells, predicted: bool) -> Iterator[tuple[str, list[Labels]]]:
        """Each different cell, with what each of its annotators says. Most cells have one."""
        spelt, is_blank_clean = self._spelt(cells), self._is_blank_clean(cells)
        for cell, labels in cells.labels.items():
            keys = set(map(label_key, labels or ()))
            if labels is None and (cell.strip() or not is_blank_clean):
                yield cell, [{}]
            elif self.split:
                if not (predicted or all(map(self._is_clean, keys - self.split.keys()))):
                    raise UnexpectedCellError(cell, f"has only the labels {listing(self.split)}")
                present = {self.split[key]: ABUSIVE for key in keys & self.split.keys()}
                yield cell, [dict.fromkeys(self.split.values(), CLEAN) | present]
            elif len(keys) > 1 and not cells.are_votes:
                raise UnexpectedCellError(cell, "has one label for each comment")
            else:
                votes = (labels or ())[: None if cells.are_votes else 1]
                yield cell, [{self.name: spelt[label]} for label in votes] or [{}]

    def warnings(self, cells: LabelCells) -> Iterator[str]:
        """What the user should know about how a file's column was read."""
        column, flags, spelt = f"column {excerpt(self.name)}", self._rules.flags, self._spelt(cells)
        if self.split:
            clean = "An empty cell" if self._is_blank_clean(cells) else "An empty list"
            yield (
                f"each label in {column} is a task of its own, since a comment may have several: "
                f"{listing(self.split.values())}. {clean} is clean."
            )
        if merged := [label for label in spelt if fold_name(label) != fold_name(spelt[label])]:
            pairs = (f"{excerpt(label)} as {excerpt(spelt[label])}" for label in merged)
            yield f"spellings that are read as the same label: {listing(pairs)}."
        if cells.fraction:
            yield (
                f"each fraction in {column}, such as {excerpt(cells.fraction)}, is a class of its "
                f"own. To divide them into clean and abusive, pass {flags}label_cutoff."
            )
        totals: Counter[str] = Counter()
        for label, count in cells.spellings().items():
            totals[spelt[label]] += count
        for rare, usual in lookalike_labels(totals):
            yield (
                f"{excerpt(rare)} and {excerpt(usual)} are different labels in {column}. "
                f"If they mean the same, join them with {flags}label_map '{{OLD: NEW}}'."
            )

    def _spelt(self, cells: LabelCells) -> dict[str, str]:
        """Each label's usual spelling, which is the commonest one in the first files."""
        counts = cells.spellings()
        for label, _ in (*self.counts.most_common(), *counts.most_common()):
            self._spellings.setdefault(label_key(label), label)
        return {label: self._spellings[label_key(label)] for label in counts}

    def _is_clean(self, label: str) -> bool:
        return self._rules.is_clean(self.name, label)

    def _is_blank_clean(self, cells: LabelCells) -> bool:
        """Whether a split column has no other way to say clean, as in doccano's CSV files."""
        return (
            bool(self.split)
            and () not in cells.labels.values()
            and not any(map(self._is_clean, [*self.counts, *cells.spellings()]))
        )


class UnexpectedCellError(OffspanError):
    """A cell that does not fit the first files. The message says what those have."""

    def __init__(self, cell: str, rule: str) -> None:
        super().__init__(rule)
        self.cell = cell
