"""What a label column's cells say: one label, several, several annotators' labels, or a number."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches

import regex

from offspan.errors import OffspanError, excerpt, listing, require
from offspan.reading.columns import CommentTable, task_name
from offspan.reading.labels import LabelRules, label_key, label_number, tidy_label
from offspan.reading.span_cells import parse_list
from offspan.tables import RowError, fold_name

MAX_LABELS = 100
CLEAN, ABUSIVE = "0", "1"
"""The labels that a cutoff gives, and those of a task that asks whether one label applies."""

Labels = Mapping[str, str]

_DOCCANO_SEPARATOR, _SEPARATORS = "#", "#|;,"
_MOST_ROWS_OF_A_TYPO, _ROWS_FOR_EACH_TYPO = 2, 25


@dataclass(frozen=True)
class LabelCells:
    """The labels in each different cell of a column.

    Attributes:
        index: The column's place in its table.
        given: Every label as it was before renaming.
        labels: Each cell's labels after renaming, or `None` where they are missing.
            Only a cell with an empty list has an empty tuple.
        counts: How many rows with a text have each cell.
        are_votes: A cell's labels are one from each annotator, and not several that all apply.
        fraction: A label that is a fraction but was kept as a class, if there is any.
        was_cut: The labels were numbers, which the cutoff has divided.
    """

    table: CommentTable
    index: int
    given: Collection[str]
    labels: Mapping[str, tuple[str, ...] | None]
    counts: Counter[str]
    are_votes: bool
    fraction: str | None
    was_cut: bool

    def spellings(self) -> Counter[str]:
        """How many rows with a text have each label."""
        found: Counter[str] = Counter()
        for cell, count in self.counts.items():
            found.update(dict.fromkeys(self.labels[cell] or (), count))
        return found

    def lists_several(self) -> bool:
        """Whether several labels apply to some comment."""
        return not self.are_votes and any(
            len(set(map(label_key, labels))) > 1 for labels in self.labels.values() if labels
        )


def read_label_cells(
    table: CommentTable, column: int, task: str, rules: LabelRules, predicted: bool
) -> LabelCells:
    """A column's labels, after the user's renaming and cutoff."""
    cells, ours = table.cells(column), table.has_training_labels(column)
    counts = Counter(cells)
    if table.has_text():
        counts.subtract(c for c, text in zip(cells, table.texts(), strict=True) if not text.strip())
    parts = _parts(counts, rules.renamed_keys(task))
    renamed = rules.read(task, (part for each in parts.values() for part in each), ours)
    others = {label_key(label) for label in renamed.values() if label}
    unscored = (part for part, label in renamed.items() if label_key(part) == "-1" and not label)
    if len(others) == 1 and any(unscored) and "-1" not in rules.renamed_keys(task):
        raise OffspanError(
            f"{table.source}: column {excerpt(task)} has only -1 and {excerpt(others.pop())}. "
            f"If -1 is a label, name the clean one, as in {rules.flags}clean_labels '[-1]'. If it "
            f"marks a row without a label, pass {rules.flags}label_map '{{-1: null}}'."
        )
    numbers = {label: label_number(label_key(label)) for label in renamed.values() if label}
    is_numeric = 2 * sum(number is not None for number in numbers.values()) > len(numbers)
    is_decided = ours or (predicted and set(numbers.values()) <= {0, 1})
    cutoff = rules.cutoff if is_numeric and not is_decided else None

    def refusal(label: str, problem: str) -> RowError:
        cell = next(cell for cell in cells if label in map(renamed.get, parts[cell]))
        problem = f"the label {excerpt(label)} in column {excerpt(task)} {problem}"
        return table.error(cells.index(cell), problem)

    fractions = {x: n for x, n in numbers.items() if is_numeric and n is not None and n % 1}
    if cutoff is not None:
        if word := next((label for label, number in numbers.items() if number is None), None):
            fix = f"Rename it to one with {rules.flags}label_map, or to null to leave it out."
            raise refusal(word, f"is not a number, so the cutoff cannot divide it. {fix}")
        cut = {x: ABUSIVE if n is not None and n >= cutoff else CLEAN for x, n in numbers.items()}
        renamed = {part: label and cut[label] for part, label in renamed.items()}
    elif rules.named_clean(task) is None and (
        share := next((label for label, number in fractions.items() if abs(number) < 1), None)
    ):
        fix = f"Say from which value a comment is abusive, as in {rules.flags}label_cutoff 0.5."
        raise refusal(share, f"is a fraction. {fix}")
    labels = {
        cell: tuple(filter(None, map(renamed.get, each))) or (None if each else ())
        for cell, each in parts.items()
    }
    fraction = None if cutoff is not None else next(iter(fractions), None)
    votes, was_cut = _are_votes(parts, counts), cutoff is not None
    return LabelCells(table, column, renamed.keys(), labels, counts, votes, fraction, was_cut)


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
                    raise self._unexpected(cells, cell, f"only the labels {listing(self.split)}")
                present = {self.split[key]: ABUSIVE for key in keys & self.split.keys()}
                yield cell, [dict.fromkeys(self.split.values(), CLEAN) | present]
            elif len(keys) > 1 and not cells.are_votes:
                raise self._unexpected(cells, cell, "one label for each comment")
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
        for rare, usual in _lookalike_labels(totals):
            yield (
                f"{excerpt(rare)} and {excerpt(usual)} are different labels in {column}. "
                f"If they mean the same, join them with {flags}label_map '{{OLD: NEW}}'."
            )

    def _unexpected(self, cells: LabelCells, cell: str, usual: str) -> RowError:
        return cells.table.error(
            cells.table.cells(cells.index).index(cell),
            f"{self.name} is {excerpt(cell)} here, but the first file has {usual}. Rename it with "
            f"{self._rules.flags}label_map '{{OLD: NEW}}', or drop it with '{{OLD: null}}'.",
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


def _lookalike_labels(spellings: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each label that may be a misspelling, with the commoner label that it resembles."""
    counts = {x: count for x, count in spellings.most_common(MAX_LABELS) if label_number(x) is None}
    commoner: dict[str, str] = {}
    for label, count in counts.items():
        letters = "".join(filter(str.isalnum, label_key(label))) or label
        times = 10 if count <= _MOST_ROWS_OF_A_TYPO else _ROWS_FOR_EACH_TYPO
        frequent = (key for key, other in commoner.items() if counts[other] >= times * count)
        near = [key for key in frequent if _is_slip(letters, key)]
        for key in get_close_matches(letters, [letters] if letters in commoner else near, 1, 0):
            yield label, commoner[key]
        commoner.setdefault(letters, label)


def _is_slip(typed: str, meant: str) -> bool:
    """Whether a label could be another that is cut short, jumbled, or wrong in a few letters."""
    return (
        meant.startswith(typed)
        or sorted(typed) == sorted(meant)
        or bool(regex.fullmatch(f"(?:{regex.escape(meant)}){{e<=1}}", typed))
        or SequenceMatcher(None, typed, meant).ratio() >= 0.75
    )


def _parts(cells: Collection[str], renamed: Collection[str]) -> dict[str, list[str]]:
    """The labels that each cell names. A cell that the user has renamed stays whole."""
    free = [cell for cell in cells if label_key(cell) not in renamed]
    lists = {cell: items for cell in free if (items := _listed(cell)) is not None}
    plain = [c for c in free if c not in lists and label_number(tidy_label(c)) is None]
    keys = set(map(label_key, cells))
    for separator in _SEPARATORS:
        pieces = {c: c.split(separator) for c in plain if separator in c}
        pieces = {cell: each for cell, each in pieces.items() if all(map(str.strip, each))}
        # A label's own name may have a comma, so some cell must join labels that also stand alone.
        # With doccano's separator that is needed only for numbers, as in `class#1`.
        if any(
            keys.issuperset(map(label_key, each))
            or (separator == _DOCCANO_SEPARATOR and not any(map(str.isdigit, each)))
            for each in pieces.values()
        ):
            lists = pieces | lists
    return {cell: lists.get(cell, [cell]) for cell in cells}


def _listed(cell: str) -> list[str] | None:
    """The labels of a list, of a list of objects, or of Label Studio's `{"choices": [...]}`."""
    items = parse_list(cell)
    if cell.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            items = json.loads(cell).get("choices")
    if not isinstance(items, list):
        return None
    labels = [item.get("label", item) if isinstance(item, dict) else item for item in items]
    is_flat = not any(isinstance(label, dict | list | tuple) for label in labels)
    return ["" if label is None else str(label) for label in labels] if is_flat else None


def _are_votes(parts: Mapping[str, list[str]], counts: Counter[str]) -> bool:
    """Whether most lists of several labels repeat one, as they do when annotators agree."""
    several = {cell: each for cell, each in parts.items() if len(each) > 1}
    repeating = (cell for cell, each in several.items() if len(set(each)) < len(each))
    return 2 * sum(counts[cell] for cell in repeating) > sum(counts[cell] for cell in several)
