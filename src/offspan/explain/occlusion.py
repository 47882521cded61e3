"""Occlusion: masking one word at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from offspan.explain.merging import Merge, merge_attributions, targets_to_explain
from offspan.explain.protocols import WordScores
from offspan.models.batches import TokenBatch
from offspan.models.classifier import Classifier
from offspan.models.inference import score_rows
from offspan.models.tokenizer import Passage
from offspan.schema import Task

Masks = Sequence[Sequence[bool]]
"""Which words each sample hides."""

MaskedScorer = Callable[[Masks], Tensor]
"""From masks to their (samples, targets) probabilities."""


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
        masks = [_one_at_a_time(len(passage)) for passage in passages]
        scores = score_masked(classifier, passages, masks, task, self.merge)
        return [WordScores(merge_attributions(_falls(each), self.merge)) for each in scores]


def score_masked(
    classifier: Classifier,
    passages: Sequence[Passage],
    masks: Sequence[Masks],
    task: Task,
    merge: Merge,
) -> list[Tensor]:
    """The (samples, targets) probabilities of each passage's masked copies, batched together."""

    def targets(batch: TokenBatch) -> Tensor:
        outputs = classifier.targets(classifier.embed(batch.ids), batch.mask, task)
        return targets_to_explain(outputs, merge)

    rows = [
        classifier.tokenizer.hide(passage, hidden)
        for passage, samples in zip(passages, masks, strict=True)
        for hidden in samples
    ]
    if not rows:
        return []
    return list(torch.split(score_rows(classifier, rows, targets), list(map(len, masks))))


def masked_scorer(
    classifier: Classifier, passage: Passage, task: Task, merge: Merge
) -> MaskedScorer:
    """What scores copies of a passage with words masked."""
    return lambda masks: score_masked(classifier, [passage], [masks], task, merge)[0]


def occlude(score: MaskedScorer, words: int) -> Tensor:
    """(targets, words) falls in probability."""
    return _falls(score(_one_at_a_time(words)))


def _one_at_a_time(words: int) -> Masks:
    """The whole passage, and then each word hidden."""
    return [[word == hidden for word in range(words)] for hidden in range(-1, words)]


def _falls(scores: Tensor) -> Tensor:
    return (scores[0] - scores[1:]).T
