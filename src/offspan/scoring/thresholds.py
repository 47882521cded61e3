"""Choosing the probability at which a comment is flagged."""

import math

import numpy as np
from numpy.typing import ArrayLike


def fit_threshold(
    scores: ArrayLike, abusive: ArrayLike, false_alarm_rate: float | None = None
) -> float | None:
    """The threshold with the best F1 on abusive comments, or `None` if the data cannot say.

    Args:
        scores: Each comment's probability of not being clean.
        abusive: Whether each comment truly is not.
        false_alarm_rate: In place of the best F1, catch as much abuse as is possible while
            flagging at most this share of the clean comments.
    """
    values, truth = np.asarray(scores, dtype=np.float64), np.asarray(abusive, dtype=bool)
    if truth.all() or (false_alarm_rate is None and not truth.any()):
        return None
    # Cutting below each distinct score flags it and all higher ones.
    levels, level_of = np.unique(-values, return_inverse=True)
    caught = np.bincount(level_of, truth).cumsum()
    alarms = np.bincount(level_of, ~truth).cumsum()
    if false_alarm_rate is None:
        kept = int(np.argmax(caught / (caught + alarms + truth.sum()))) + 1
    else:
        kept = int(np.searchsorted(alarms / alarms[-1], false_alarm_rate, side="right"))
    # Halfway between two scores, so that rounding in another batch moves no comment across.
    edges = [1.0, *(-levels).tolist(), 0.0]
    above, below = edges[kept : kept + 2]
    if kept == len(levels):
        return float(above / 2)
    return float(max((above + below) / 2, math.nextafter(below, 2)))
