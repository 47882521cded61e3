"""Scoring labelled comments for tuning: with the word lists, but with no calibration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offspan.explain.listed import Listed
from offspan.explain.pipeline import Pipeline
from offspan.explain.protocols import Floats, abuse_of
from offspan.explain.steering import Steering
from offspan.predictor import Predictor
from offspan.review.gold import Gold
from offspan.schema import Task
from offspan.scoring.scaling import Scaling, fit_scaling
from offspan.text.chunks import text_chunks
from offspan.text.word_lists import WordLists


@dataclass(frozen=True, eq=False)
class Sample:
    """What is known about each comment that has a label for a task.

    Attributes:
        scores: The probability of abuse, after the word lists but with no calibration.
        listed: Whether a list has set that score to 0 or 1.
        likeliest: Whether the likeliest label is abusive.
    """

    scores: Floats
    abusive: NDArray[np.bool_]
    listed: NDArray[np.bool_]
    likeliest: NDArray[np.bool_]

    def counts(self) -> tuple[int, int]:
        """How many abusive comments and clean ones the model itself scores."""
        own = self.abusive[~self.listed]
        return int(own.sum()), int((~own).sum())

    def outcomes(self, task: Task) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Of those comments, which an uncalibrated task flags, and which are abusive."""
        flags = self.likeliest if task.threshold is None else self.scores >= task.threshold
        return flags[~self.listed], self.abusive[~self.listed]

    def calibrated(self, scaling: Scaling | None) -> Floats:
        return np.where(self.listed, self.scores, scaling(self.scores) if scaling else self.scores)

    def fitted(self, rows: NDArray[np.bool_] | bool = True) -> Scaling:
        own = ~self.listed & rows
        return fit_scaling(self.scores[own], self.abusive[own])


def samples_of(
    model: Predictor, lists: WordLists | None, gold: Gold, progress: Callable[[int], None]
) -> dict[str, Sample]:
    """The sample of each task that the comments have labels for."""
    pipeline = Pipeline(model.classifier, model.turn, model.tasks, Steering(lists=lists))
    parts, is_ruled = [], dict[str, list[bool]]((task.name, []) for task in model.tasks)
    for chunk in text_chunks(gold.comments, "raise"):
        parts.append(pipeline.probabilities(chunk.texts))
        listed = Listed.of(chunk.texts, lists)
        for task in model.tasks:
            is_ruled[task.name] += (listed.rules(row, task) for row in range(len(chunk.texts)))
        progress(chunk.start + len(chunk.texts))
    samples = {}
    for task in model.tasks:
        if truths := (gold.abusive or {}).get(task.name):
            rows = list(truths)
            probabilities = np.concatenate([part[task.name] for part in parts])[rows]
            samples[task.name] = Sample(
                scores=abuse_of(task, probabilities),
                abusive=np.array(list(truths.values())),
                listed=np.array(is_ruled[task.name])[rows],
                likeliest=np.array(list(map(task.flags, task.labels)))[probabilities.argmax(1)],
            )
    return samples
