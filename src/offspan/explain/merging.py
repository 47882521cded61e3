"""Reducing the multilabel model's three outputs to one score for each word."""

from typing import Literal, get_args

import numpy as np

from offspan.explain.protocols import Floats, Predictions, abuse_of
from offspan.schema import Task
from offspan.text.words import third_of

Merge = Literal["noisy_or", "max", "sum", "own_third"]
MERGES = get_args(Merge)


def targets_to_explain(predictions: Predictions, task: Task, merge: Merge) -> Floats:
    """The (passages, targets) probabilities that an explainer works on.

    A noisy-or of signed attributions means nothing. So that merge explains the noisy-or of the
    three probabilities, which is the probability of abuse, and needs only one explanation.
    """
    if merge != "noisy_or" and task.name in predictions.thirds:
        return predictions.thirds[task.name]
    return abuse_of(task, predictions.probabilities[task.name])[:, None]


def merge_attributions(attributions: Floats, merge: Merge) -> tuple[float, ...]:
    """(targets, words) attributions to one for each word."""
    targets, words = attributions.shape
    if targets == 1 or merge == "sum":
        merged = attributions.sum(axis=0)
    elif merge == "max":
        merged = attributions.max(axis=0)
    else:
        merged = attributions[[third_of(i, words) for i in range(words)], np.arange(words)]
    return tuple(merged.tolist())
