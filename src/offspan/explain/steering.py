"""What `offspan tune` adds to a model, beside thresholds: calibration and word lists."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from offspan.corpora.term_files import TermSource, read_terms
from offspan.errors import require
from offspan.explain.protocols import Floats, abuse_of
from offspan.schema import Task
from offspan.scoring.scaling import Scaling
from offspan.text.word_lists import Tasks, WordLists

Scalings = Mapping[str, Scaling]
"""The calibration of each task that has one."""

_TINY = 1e-200


@dataclass(frozen=True)
class Steering:
    """A model's calibration and its word lists. By default it has neither."""

    scalings: Scalings = field(default_factory=dict)
    lists: WordLists | None = None

    @property
    def terms(self) -> Mapping[str, Tasks]:
        """Each listed term, with the tasks that it flags."""
        return self.lists.terms if self.lists else {}

    @cached_property
    def digest(self) -> str:
        """A hash of all this. It is kept, since a list may be long."""
        return hashlib.sha256(json.dumps(self.to_dict(), sort_keys=True).encode()).hexdigest()

    def with_terms(
        self, tasks: Sequence[Task], always_flag: TermSource | None, never_flag: TermSource | None
    ) -> "Steering":
        """The same with more terms. A term that is listed already moves to its new list."""
        if always_flag is None and never_flag is None:
            return self
        added = read_terms(tasks, always_flag, never_flag)
        kept = {term: own for term, own in self.terms.items() if term not in added}
        return replace(self, lists=WordLists(kept | added)) if added else self

    def to_dict(self) -> dict[str, Any]:
        always: dict[str, list[str]] = {}
        terms = sorted(self.terms)
        for term in terms:
            for task in self.terms[term]:
                always.setdefault(task, []).append(term)
        return {
            "scalings": {task: asdict(scaling) for task, scaling in self.scalings.items()},
            "always_flag": always,
            "never_flag": [term for term in terms if not self.terms[term]],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], tasks: Sequence[Task]) -> "Steering":
        scalings = {task: Scaling(**each) for task, each in stored["scalings"].items()}
        always, never = stored["always_flag"], stored["never_flag"]
        require(
            {*scalings, *always} <= {task.name for task in tasks if task.clean},
            "Its steering does not fit its tasks",
        )
        require(
            all(isinstance(each, list) for each in (never, *always.values())),
            "Its word lists must be lists",
        )
        terms: dict[str, Tasks] = {}
        for task, own in always.items():
            terms |= {term: (*terms.get(term, ()), task) for term in own}
        terms |= dict.fromkeys(never, ())
        return cls(scalings, WordLists(terms) if terms else None)


def scaled(
    probabilities: Mapping[str, Floats], tasks: Sequence[Task], scalings: Scalings | None
) -> dict[str, Floats]:
    """Each task's calibrated probabilities. Among clean labels, or abusive ones, shares stay."""
    found = dict(probabilities)
    for task in tasks:
        if scalings and (scaling := scalings.get(task.name)):
            rows = found[task.name].astype(np.float64).clip(min=_TINY)
            flags = np.array([task.flags(label) for label in task.labels])
            abuse, clean = abuse_of(task, rows), rows[:, ~flags].sum(axis=1)
            after = scaling(abuse)[:, None]
            found[task.name] = np.where(
                flags, rows / abuse[:, None] * after, rows / clean[:, None] * (1 - after)
            )
    return found
