"""Choosing the probability at which a comment is flagged."""

import math

import numpy as np
from numpy.typing import ArrayLike

from offspan.scoring.labels import Floats
from offspan.scoring.scaling import fit_scaling


def fit_threshold(
    scores: ArrayLike,
    abusive: ArrayLike,
    false_alarm_rate: float | None = None,
    macro: bool = False,
) -> float | None:
    """The threshold with the best F1 on abusive comments, or `None` if the data cannot say.

    Args:
        scores: Each comment's probability of not being clean.
        abusive: Whether each comment truly is not.
        false_alarm_rate: In place of the best F1, catch as much abuse as is possible while
            flagging at most this share of the clean comments.
        macro: In place of the best F1, the best mean of the F1s of abusive and of clean comments.
            Each comment then counts by its calibrated probability of abuse, so that a few lucky
            ones cannot move the threshold far.
    """
    values, truth = np.asarray(scores, dtype=np.float64), np.asarray(abusive, dtype=bool)
    if np.isnan(values).any() or truth.all() or (false_alarm_rate is None and not truth.any()):
        return None
    counted = fit_scaling(values, truth)(values) if macro and false_alarm_rate is None else truth
    levels, caught, alarms = cuts(values, counted)
    if false_alarm_rate is not None:
        kept = int(np.searchsorted(alarms / alarms[-1], false_alarm_rate, side="right"))
        return threshold_for(levels, kept)
    mistakes = caught[-1] - caught + alarms
    f1s = [2 * right / (2 * right + mistakes) for right in (caught, alarms[-1] - alarms)]
    return threshold_for(levels, int(np.argmax(sum(f1s) if macro else f1s[0])) + 1)


def cuts(scores: Floats, abusive: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The different scores, highest first, and the abusive and clean comments that reach each."""
    levels, level_of = np.unique(-scores, return_inverse=True)
    shares = np.asarray(abusive, dtype=np.float64)
    caught, alarms = (np.bincount(level_of, x).cumsum(dtype=float) for x in (shares, 1 - shares))
    return -levels, caught, alarms


def threshold_for(levels: Floats, kept: int) -> float:
    """A threshold that only the first `kept` of these falling scores reach."""
    above = float(levels[kept - 1]) if kept else 1.0
    if kept == len(levels):
        return above / 2
    # Halfway between two scores, so that rounding in another batch moves no comment across.
    below = float(levels[kept])
    return max((above + below) / 2, math.nextafter(below, 2))
