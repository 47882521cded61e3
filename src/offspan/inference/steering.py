"""What a model has beside its weights: calibration, word lists and the texts that it knows."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from offspan.errors import require
from offspan.explain.readings import Scalings
from offspan.inference.known_texts import CorrectionTable, TrainingTexts
from offspan.inference.model_card import ModelCard
from offspan.reading.term_files import TermSource, read_terms
from offspan.schema import Task
from offspan.scoring.probability_calibration import Scaling
from offspan.text.word_lists import Tasks, WordLists


@dataclass(frozen=True)
class Steering:
    """A correction outranks the word lists, and those outrank the weights. All are optional.

    Attributes:
        training_texts: They change no answer, so they are not part of `to_dict` or `digest`.
        card: Where the model came from, and which scripts it knows. It changes no label either.
    """

    scalings: Scalings = field(default_factory=dict)
    lists: WordLists | None = None
    corrections: CorrectionTable = field(default_factory=CorrectionTable)
    training_texts: TrainingTexts = field(default_factory=TrainingTexts, compare=False)
    card: ModelCard = field(default_factory=ModelCard, compare=False)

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
        corrections = self.corrections.to_dict()
        return {
            "scalings": {task: asdict(scaling) for task, scaling in self.scalings.items()},
            "always_flag": always,
            "never_flag": [term for term in terms if not self.terms[term]],
            # Without the key, a folder of format 3 keeps its fingerprint.
            **({"corrections": corrections} if corrections else {}),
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
        corrections = CorrectionTable.from_dict(stored.get("corrections", {}), tasks)
        return cls(scalings, WordLists(terms) if terms else None, corrections)
