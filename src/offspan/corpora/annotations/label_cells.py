"""What a column's cells say: one label, several labels, several annotators' labels, or a number."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches

from offspan.corpora.columns import CommentTable
from offspan.corpora.labels import LabelRules, label_key, label_number, tidy_label
from offspan.corpora.span_cells import parse_list
from offspan.errors import excerpt
from offspan.tables import RowError

MAX_LABELS = 100
CLEAN, ABUSIVE = "0", "1"
"""The labels that a cutoff gives, and those of a task that asks whether one label applies."""

_DOCCANO_SEPARATOR, _SEPARATORS = "#", "#|;,"
_MOST_ROWS_OF_A_TYPO = 2


@dataclass(frozen=True)
class LabelCells:
    """The labels in each different cell of a column.

    Attributes:
        labels: Each cell's labels after renaming, or `None` where they are missing.
            Only a cell with an empty list has an empty tuple.
        counts: How many rows with a text have each cell.
        are_votes: A cell's labels are one from each annotator, and not several that all apply.
        fraction: A label that is a fraction but was kept as a class, if there is any.
        was_cut: The labels were numbers, which the cutoff has divided.
    """

    labels: Mapping[str, tuple[str, ...] | None]
    counts: Counter[str]
    are_votes: bool = False
    fraction: str | None = None
    was_cut: bool = False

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
) -> tuple[LabelCells, set[str]]:
    """A column's labels, and every label as it was before renaming."""
    cells, ours = table.cells(column), table.has_training_labels(column)
    counts = Counter(cells)
    if table.has_text():
        counts.subtract(c for c, text in zip(cells, table.texts(), strict=True) if not text.strip())
    parts = _parts(counts, rules.renamed_keys(task))
    renamed = rules.read(task, (part for each in parts.values() for part in each), ours)
    numbers = {label: label_number(label_key(label)) for label in renamed.values() if label}
    is_numeric = 2 * sum(number is not None for number in numbers.values()) > len(numbers)
    is_decided = ours or (predicted and set(numbers.values()) <= {0, 1})
    cutoff = rules.cutoff if is_numeric and not is_decided else None

    def refusal(label: str, problem: str) -> RowError:
        row = next(n for n, cell in enumerate(cells) if label in map(renamed.get, parts[cell]))
        place = table.table.rows[row].line
        return RowError(
            table.source, place, f"the label {excerpt(label)} in column {excerpt(task)} {problem}"
        )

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
    read = LabelCells(labels, counts, _are_votes(parts, counts), fraction, cutoff is not None)
    return read, set(renamed)


def lookalike_labels(spellings: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each label that may be a misspelling, with the commoner label that it resembles."""
    counts = {x: count for x, count in spellings.most_common(MAX_LABELS) if label_number(x) is None}
    commoner: dict[str, str] = {}
    for label, count in counts.items():
        letters = "".join(filter(str.isalnum, label_key(label))) or label
        frequent = [key for key, other in commoner.items() if counts[other] >= 10 * count]
        if letters in commoner:
            yield label, commoner[letters]
        elif count <= _MOST_ROWS_OF_A_TYPO and (
            near := get_close_matches(letters, frequent, 1, 0.75)
        ):
            yield label, commoner[near[0]]
        commoner.setdefault(letters, label)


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
