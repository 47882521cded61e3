"""What a light model hands on to a new one that starts from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from offspan.light.label_model import output_labels
from offspan.light.model import NgramBackend
from offspan.light.weights import NgramWeights
from offspan.light.word_scores import SpanTagger
from offspan.schema import Task


@dataclass(frozen=True)
class Start:
    """A light model whose weights a fit corrects, in place of learning its own from nothing.

    A task goes on from the model's task with the same name and labels. Otherwise, if it has a clean
    label, it goes on from the model's score of abuse. Any other task starts from nothing.

    Attributes:
        kept: For each new task, the share of the model's weights that it keeps.

    Example:
        fit_backend(tasks, rows, cleaning, start=Start(offspan.load().classifier, {"rude": 1}))
    """

    model: NgramBackend
    kept: Mapping[str, float]

    def source_of(self, task: Task) -> Task | None:
        """The model's task from which a new task would go on."""
        same = [each for each in self.model.tasks if _is_same(each, task)]
        able = [each for each in self.model.tasks if each.clean and task.clean]
        return next(iter(same + [each for each in able if each.name == task.name] + able), None)

    def label_weights(self, task: Task, label: str) -> NgramWeights | None:
        """The kept weights of the one output that stands for this label."""
        if not (source := self._kept_source(task)):
            return None
        outputs = [(each, x) for each in self.model.tasks for x in output_labels(each)]
        theirs, sign = label, 1
        if not _is_same(source, task):
            # Of several labels, a clean one's output says most about abuse, with its sign turned.
            theirs = min(output_labels(source), key=source.flags)
            sign = 1 if source.flags(theirs) == task.flags(label) else -1
        row = outputs.index((source, theirs))
        return _scaled(self.model.labels.weights, row, sign * self.kept[task.name])

    def word_odds(self, task: Task) -> NgramWeights | None:
        """The kept weights that score one word alone."""
        odds = (source := self._kept_source(task)) and self.model.words.odds.get(source.name)
        return _scaled(odds, 0, self.kept[task.name]) if odds else None

    def tagger(self, task: Task) -> SpanTagger | None:
        """The model's tagger, if it has one and the task keeps anything."""
        source = self._kept_source(task)
        return self.model.words.taggers.get(source.name) if source else None

    def _kept_source(self, task: Task) -> Task | None:
        return self.source_of(task) if self.kept.get(task.name) else None


def _is_same(one: Task, other: Task) -> bool:
    return replace(one, threshold=None) == replace(other, threshold=None)


def _scaled(table: NgramWeights, row: int, factor: float) -> NgramWeights:
    rows = np.array([row])
    step, bias = table.step[rows] * factor, table.bias[rows] * factor
    return NgramWeights(table.steps[rows], step, bias, table.pairs, table.pair_steps[row : row + 1])
