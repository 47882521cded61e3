"""Labels as they come: their spellings, the user's renaming, and which of them are clean."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import regex

from offspan.errors import excerpt, listing, require, require_number
from offspan.schema import Task
from offspan.tables import fold_name

Renames = Mapping[str, str | None]

_MISSING = frozenset({"", "null", "nan", "na", "n/a", "#n/a", "<na>"})
# Only these turn clean with a `not`. `not appropriate` and `not sure` do not.
_KINDS_OF_ABUSE = (
    "abus|aggress|anti|bias|(cyber)?bull|communal|gender|harass|harm|hat[ei]|hof|homophob|hostil"
    "|insult|misogyn|obscen|off|profan|racis|rude|sexis|spam|threat|toxic|troll|violen"
)
_USUALLY_CLEAN = re.compile(
    r"0|label_0|no|not|none|ok|okay|clean|normal|neutral|neither|benign|safe|ham|acceptable"
    rf"|nag|ngen|ncom|inoffensive|(no|not|non)[-_ ]?({_KINDS_OF_ABUSE}).*"
)
_USUALLY_ABUSIVE = re.compile(
    rf"(is_|has_|severe_|identity_)?({_KINDS_OF_ABUSE})(?!ic[ei]|.*(less|free))\w*"
)
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_NUMBER = re.compile(r"(?P<digits>[-+]?(\d+|\d*[.,]\d+)([eE][-+]?\d+)?) ?(?P<percent>%)?")
_INVISIBLE = regex.compile(r"\p{Cf}")
_TRUTHS = {"true": "1", "false": "0"}
_STRAY_AT_THE_END, _QUOTES = ".,;:!。、। ", "\"'`“”‘’ "


def tidy_label(cell: str) -> str:
    """A label without stray spaces. `1.0` and `TRUE` are `1`, and `["spam"]` is `spam`."""
    label = " ".join(cell.split())
    if label.startswith("["):
        with suppress(ValueError, RecursionError):
            match json.loads(label):
                case []:
                    return ""
                case [str(only)]:
                    label = " ".join(only.split())
    if number := _WHOLE_NUMBER.fullmatch(label):
        return number[1]
    return _TRUTHS.get(label.casefold(), label)


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """The form in which labels are compared. `ok.`, `"ok"` and a full-width `OK` are all `ok`."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", label))
    bare = tidy_label(visible).lstrip(_QUOTES).rstrip(_QUOTES + _STRAY_AT_THE_END)
    return fold_name(tidy_label(bare or visible))


def label_number(label: str) -> float | None:
    """The number that a label spells, such as `0.5`, `0,5` or `50%`, if it is one."""
    if not (match := _NUMBER.fullmatch(label)):
        return None
    return float(match["digits"].replace(",", ".")) / (100 if match["percent"] else 1)


def is_usually_clean(label: str) -> bool:
    """Whether corpora use this name for a comment with nothing to mark."""
    return bool(_USUALLY_CLEAN.fullmatch(label_key(label)))


def says_abuse(name: str) -> bool:
    """Whether a label or a column is named for a kind of abuse, as `is_toxic` is."""
    return bool(_USUALLY_ABUSIVE.fullmatch(label_key(name).replace(" ", "_")))


def usual_clean_label(labels: Collection[str]) -> str | None:
    """The clean one among a task's labels, if their names leave no doubt."""
    found = list(filter(is_usually_clean, labels))
    # Among three or more numbered classes, 0 may be any of them.
    numbered = len(labels) > 2 and any(label.endswith("0") for label in found)
    return found[0] if len(found) == 1 and not numbered else None


@dataclass(frozen=True)
class LabelRules:
    """What the user has said about labels and spans.

    Attributes:
        renames: Each label's new name, or `None` to count it as missing. A task's name may
            stand in place of a label, with that task's own renames.
        clean: The clean labels, of all tasks or of each. `None` leaves it to the usual names.
        flags: How the flags that set these start, for messages.
        span_types: The types of span that count. `None` counts them all.
        cutoff: A label that is a number is `1` at or above this, and `0` below it.
        annotators: With `vote`, rows with the same text are annotators, and the majority wins.
    """

    renames: Mapping[str, str | Renames | None] = field(default_factory=dict)
    clean: Sequence[str] | Mapping[str, Sequence[str]] | None = None
    flags: str = "--"
    span_types: Sequence[str] | None = None
    cutoff: float | None = None
    annotators: Literal["vote"] | None = None

    def __post_init__(self) -> None:
        if self.cutoff is not None:
            require_number(f"{self.flags}label_cutoff", self.cutoff, hint="Try 0.5.")
        require(
            self.annotators in (None, "vote"),
            f"{self.flags}annotators can only be vote, not {excerpt(str(self.annotators))}.",
        )
        require(
            self.span_types is None or (bool(self.span_types) and all(self.span_types)),
            f"{self.flags}span_types names no type. Write it like '[insult, threat]'.",
        )

    def read(self, task: str, cells: Iterable[str], renamed: bool = False) -> dict[str, str | None]:
        """The label that each of these cells spells, or `None` where it is missing.

        Args:
            renamed: The cells have the new names already, so those are not renamed again.
        """
        renames = {label_key(old): new for old, new in self._renames_of(task).items()}
        if renamed:
            renames |= {label_key(new): new for new in renames.values() if new}
        labels = {
            cell: tidy_label(renames.get(label_key(cell), cell) or "")
            for cell in dict.fromkeys(cells)
        }
        keys = set(map(label_key, labels.values())) - _MISSING
        clean = self.named_clean(task)
        # Beside 0 and 1, a -1 marks a row that nobody has scored.
        is_label = renamed or (clean is not None and (len(keys) <= 2 or "-1" in clean))
        kept = keys if is_label else keys - {"-1"}
        return {cell: label if label_key(label) in kept else None for cell, label in labels.items()}

    def is_clean(self, task: str, label: str) -> bool:
        """Whether the user has called a label clean, or else whether its name is a usual one."""
        named = self.named_clean(task)
        return (
            is_usually_clean(label) if named is None else label_key(label) in map(label_key, named)
        )

    def renamed_keys(self, task: str) -> dict[str, str]:
        """The labels that the user has renamed for this task, under their keys."""
        return {label_key(old): old for old in self._renames_of(task)}

    def named_clean(self, task: str) -> Sequence[str] | None:
        """The labels that the user has called clean for this task, if they have said."""
        if isinstance(self.clean, Mapping):
            return next((x for name, x in self.clean.items() if fold_name(name) == task), None)
        return self.clean

    def task(self, name: str, spellings: Counter[str], must_know_clean: bool = True) -> Task:
        """The task with these labels, each in its commonest spelling, and the clean ones first."""
        labels: dict[str, str] = {}
        for spelling, _ in spellings.most_common():
            labels.setdefault(label_key(spelling), spelling)
        named, usual = self.named_clean(name), usual_clean_label(labels.values())
        require(
            named is not None or usual is not None or not must_know_clean,
            f"It is not clear which labels of {name} mean a clean comment: "
            f"{listing(sorted(labels.values()))}. Pass {self.flags}clean_labels '[A, B]', or "
            f"'{{{name}: [A]}}' for each task. An empty list says that none does.",
        )
        chosen = [usual] if named is None else [labels.get(label_key(x)) for x in named]
        order = sorted(labels.values(), key=lambda label: (label not in chosen, fold_name(label)))
        return Task(name, tuple(order), tuple(label for label in order if label in chosen))

    def check_names(self, tasks: Sequence[Task]) -> None:
        """Refuse a task or a clean label that no file has."""
        names = {task.name for task in tasks}
        by_task = {old for old, new in self.renames.items() if isinstance(new, Mapping)}
        for given in [*by_task, *(self.clean if isinstance(self.clean, Mapping) else ())]:
            require(
                fold_name(given) in names,
                f"There is no task {excerpt(given)}. Use one of: {listing(sorted(names))}.",
            )
        tasks = [task for task in tasks if task.labels[1:]]  # A source may lack its clean label.
        groups = [[task] for task in tasks] if isinstance(self.clean, Mapping) else [tasks]
        for group in filter(None, groups):
            labels = dict.fromkeys(label for task in group for label in task.labels)
            for given in self.named_clean(group[0].name) or ():
                require(
                    label_key(given) in map(label_key, labels),
                    f"{self.flags}clean_labels names {excerpt(given)}, which is not a label. "
                    f"After any renaming they are: {listing(labels)}.",
                )

    def _renames_of(self, task: str) -> Renames:
        shared = {old: new for old, new in self.renames.items() if not isinstance(new, Mapping)}
        own = next((new for old, new in self.renames.items() if fold_name(old) == task), None)
        return {**shared, **own} if isinstance(own, Mapping) else shared
