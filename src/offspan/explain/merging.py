"""Reducing the multilabel model's three targets to one score for each word."""

from typing import Literal

import torch
from torch import Tensor

from offspan.text.words import third_of

Merge = Literal["noisy_or", "max", "sum", "own_third"]


def targets_to_explain(targets: Tensor, merge: Merge) -> Tensor:
    """Of a classifier's (rows, targets), the numbers that an explainer works on.

    A noisy-or of signed attributions means nothing, so that merge joins the probabilities
    first and explains the result. This also takes one explanation rather than three.
    """
    if merge == "noisy_or" and targets.shape[1] > 1:
        return 1 - (1 - targets).prod(dim=1, keepdim=True)
    return targets


def merge_attributions(attributions: Tensor, merge: Merge) -> tuple[float, ...]:
    """(targets, words) attributions to one for each word."""
    targets, words = attributions.shape
    if targets == 1 or merge == "sum":
        merged = attributions.sum(dim=0)
    elif merge == "max":
        merged = attributions.amax(dim=0)
    else:
        merged = attributions[[third_of(i, words) for i in range(words)], torch.arange(words)]
    return tuple(merged.tolist())
