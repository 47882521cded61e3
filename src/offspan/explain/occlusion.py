"""Occlusion: masking one word at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from offspan.explain.merging import Merge, merge_attributions, targets_to_explain
from offspan.explain.protocols import WordScores
from offspan.models.batches import TokenBatch
from offspan.models.classifier import Classifier
from offspan.models.inference import score_rows
from offspan.models.tokenizer import Passage
from offspan.schema import Task

MaskedScorer = Callable[[Sequence[Sequence[bool]]], Tensor]
"""From which words each sample hides, to its (samples, targets) probabilities."""


@dataclass(frozen=True)
class Occlusion:
    """A word's score is how far the probability falls when it alone is masked.

    Args:
        merge: How a multilabel model's three attributions become one.
    """

    merge: Merge = "noisy_or"

    def explain(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        falls = (occlude(masked_scorer(classifier, p, task, self.merge), len(p)) for p in passages)
        return [WordScores(merge_attributions(each, self.merge)) for each in falls]


def masked_scorer(
    classifier: Classifier, passage: Passage, task: Task, merge: Merge
) -> MaskedScorer:
    """What scores copies of a passage with words masked."""

    def targets(batch: TokenBatch) -> Tensor:
        outputs = classifier.targets(classifier.embed(batch.ids), batch.mask, task)
        return targets_to_explain(outputs, merge)

    def score(samples: Sequence[Sequence[bool]]) -> Tensor:
        rows = [classifier.tokenizer.hide(passage, hidden) for hidden in samples]
        return score_rows(classifier, rows, targets)

    return score


def occlude(score: MaskedScorer, words: int) -> Tensor:
    """(targets, words) falls in probability."""
    scores = score([[word == hidden for word in range(words)] for hidden in range(-1, words)])
    return (scores[0] - scores[1:]).T
