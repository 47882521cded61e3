"""Occlusion: hiding one word at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from offspan.errors import require_one_of
from offspan.explain.protocols import (
    MERGES,
    Backend,
    Floats,
    Merge,
    WordScores,
    merge_attributions,
    targets_to_explain,
)
from offspan.schema import Task
from offspan.text.passages import Passage

Masks = Sequence[Sequence[bool]]
"""Which words each copy of a passage hides."""


@dataclass(frozen=True)
class Occlusion:
    """A word's score is how far the probability falls when it alone is masked."""

    merge: Merge = "noisy_or"

    def __post_init__(self) -> None:
        require_one_of("occlusion.merge", self.merge, MERGES)

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        # The first copy is the whole passage.
        masks = [np.eye(len(each) + 1, len(each), -1, bool).tolist() for each in passages]
        scores = score_masked(classifier, passages, masks, task, self.merge)
        falls = ((each[0] - each[1:]).T for each in scores)
        return [WordScores(merge_attributions(each, self.merge)) for each in falls]


def score_masked(
    classifier: Backend,
    passages: Sequence[Passage],
    masks: Sequence[Masks],
    task: Task,
    merge: Merge,
) -> list[Floats]:
    """The (copies, targets) probabilities of each passage's masked copies, batched together."""
    copies = [
        passage.hide(hidden)
        for passage, samples in zip(passages, masks, strict=True)
        for hidden in samples
    ]
    if not copies:
        return []
    targets = targets_to_explain(classifier.predict(copies), task, merge)
    return np.split(targets, np.cumsum([len(samples) for samples in masks[:-1]], dtype=np.intp))
