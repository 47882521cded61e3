"""Choosing the threshold that reaches a precision, a recall or a false-alarm rate."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from offspan.errors import OffspanError, require, require_number
from offspan.scoring.operating_points import Curve, OperatingPoint
from offspan.scoring.proportions import Estimate

Measure = Literal["precision", "recall", "false_alarm_rate"]

FEWEST_FLAGGED = 10
"""The precision of fewer comments says nothing."""


@dataclass(frozen=True)
class Target:
    """The least precision or recall, or the highest false-alarm rate, that a user accepts."""

    measure: Measure
    value: float

    def __post_init__(self) -> None:
        require_number(self.flag, self.value, 0, 1, hint="It is a share: 95% is 0.95.")
        require(
            0 < self.value < 1,
            f"{self.flag} must lie between 0 and 1. No number of comments can show {self.value:g}.",
        )
        object.__setattr__(self, "value", float(self.value))  # NumPy's are not JSON

    @property
    def flag(self) -> str:
        return self.measure if self.measure == "false_alarm_rate" else f"min_{self.measure}"

    def __str__(self) -> str:
        bound = "at most" if self.measure == "false_alarm_rate" else "at least"
        name = self.measure.replace("_alarm_", "-alarm ")
        return f"a {name} of {bound} {100 * self.value:g}%"

    def margin(self, point: OperatingPoint) -> float:
        """How far the worse end of the interval is on the right side of the target."""
        found: Estimate | None = getattr(point, self.measure)
        if found is None:
            return -math.inf
        if self.measure == "false_alarm_rate":
            return self.value - found.high
        return found.low - self.value


def choose_point(curve: Curve, target: Target) -> OperatingPoint:
    """The most useful threshold whose whole interval meets the target, or else the nearest to it.

    A threshold that only just meets the target on these comments would miss it on half of all
    other samples.

    Raises:
        OffspanError: If no threshold meets the target, or if the comments are too few to show it.
    """
    # A score of 0 is that of a text which is all hidden. No threshold should flag that.
    possible = (curve.scores > 0) & (curve.caught > 0)
    if target.measure == "precision":
        possible &= curve.caught + curve.alarms >= FEWEST_FLAGGED
    cautious = _with_an_error(curve, target)
    if not (possible & _reaches(curve, target)).any():
        best = _best(curve, target, possible)
        raise OffspanError(f"The target cannot be met: no threshold gives {target}. {best}")
    if not (shown := possible & _reaches(cautious, target)).any():
        raise OffspanError(
            f"There are too few comments to tell whether any threshold gives {target}, since one "
            f"mistake would miss it. {_best(cautious, target, possible)}"
        )

    def rank(point: OperatingPoint) -> tuple[float, ...]:
        gains = (point.recall.value, -point.false_alarm_rate.value)
        return min(target.margin(point), 0), *(gains[::-1] if target.measure == "recall" else gains)

    return max(map(curve.at_cut, np.flatnonzero(shown).tolist()), key=rank)


def _reaches(curve: Curve, target: Target) -> NDArray[np.bool_]:
    values = getattr(curve, target.measure)
    is_rate = target.measure == "false_alarm_rate"
    reached: NDArray[np.bool_] = values <= target.value if is_rate else values >= target.value
    return reached


def _with_an_error(curve: Curve, target: Target) -> Curve:
    """The same curve, with one mistake wherever it has none of the kind that the target counts."""
    if target.measure == "recall":
        return replace(curve, caught=curve.caught.clip(max=curve.abusive - 1))
    return replace(curve, alarms=curve.alarms.clip(min=1))


def _best(curve: Curve, target: Target, possible: NDArray[np.bool_]) -> str:
    if not possible.any():
        return "The model catches too few of these comments."
    values = getattr(curve, target.measure) * (-1 if target.measure == "false_alarm_rate" else 1)
    cut = np.flatnonzero(possible & (values == values[possible].max()))[-1]  # It catches most.
    return (
        f"The best that these comments show is {100 * abs(values[cut]):.3g}%, with "
        f"{curve.caught[cut]:,.0f} of {curve.abusive:,} abusive ones caught. Ask for less, label "
        "more comments, or improve the model."
    )
