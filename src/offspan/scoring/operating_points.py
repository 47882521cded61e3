"""Thresholds: the precision, recall and false alarms at each, and choosing one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from offspan.errors import OffspanError, excerpt, require, require_number
from offspan.scoring.labels import Floats
from offspan.scoring.probability_calibration import fit_scaling
from offspan.scoring.proportions import Estimate, mixture, proportion, share_of_mixture


@dataclass(frozen=True)
class OperatingPoint:
    """The outcome of flagging each comment whose score is at least `threshold`.

    Attributes:
        precision: `None` if no comment is flagged.
        false_alarm_rate: The share of the clean comments that is flagged.
        flagged: The share of all comments that is flagged.
    """

    threshold: float
    precision: Estimate | None
    recall: Estimate
    false_alarm_rate: Estimate
    flagged: Estimate


@dataclass(frozen=True, eq=False)
class Curve:
    """Every way to cut some scores, from flagging the highest score to flagging all of them.

    Its shares need both abusive and clean comments.

    Attributes:
        scores: The different scores, highest first.
        caught: How many abusive comments have each score or a higher one.
        alarms: The same for clean comments.
        abusive: How many abusive comments there are in all. `clean` counts the others.
        base_rate: The share of abuse in the traffic, if it is not that among these comments.
    """

    scores: Floats
    caught: Floats
    alarms: Floats
    abusive: int
    clean: int
    base_rate: float | None = None

    @classmethod
    def of(cls, scores: ArrayLike, abusive: ArrayLike, base_rate: float | None = None) -> "Curve":
        """From each comment's score, and its truth or its probability of being abusive.

        Example:
            >>> Curve.of([0.9, 0.6, 0.2], [True, False, True]).at(0.5).recall.value
            0.5
        """
        levels, level_of = np.unique(-np.asarray(scores, dtype=np.float64), return_inverse=True)
        truth = np.asarray(abusive, dtype=np.float64)
        caught, alarms = (np.bincount(level_of, x).cumsum(dtype=float) for x in (truth, 1 - truth))
        return cls(-levels, caught, alarms, round(caught[-1]), round(alarms[-1]), base_rate)

    def of_group(self, scores: Floats, abusive: NDArray[np.bool_]) -> "Curve":
        """The curve of some of these comments, with the same cuts. They may be of one kind."""
        caught, alarms = (
            np.searchsorted(np.sort(-scores[kind]), -self.scores, "right").astype(np.float64)
            for kind in (abusive, ~abusive)
        )
        totals = max(int(caught[-1]), 1), max(int(alarms[-1]), 1)
        return Curve(self.scores, caught, alarms, *totals, self.base_rate)

    @property
    def recall(self) -> Floats:
        """One value for each of `scores`, as in the next two."""
        return self.caught / self.abusive

    @property
    def false_alarm_rate(self) -> Floats:
        return self.alarms / self.clean

    @property
    def precision(self) -> Floats:
        if self.base_rate is None:
            return self.caught / (self.caught + self.alarms)
        right = self.base_rate * self.recall
        return right / (right + (1 - self.base_rate) * self.false_alarm_rate)

    def at(self, threshold: float) -> OperatingPoint:
        """The figures at one threshold, with their intervals."""
        return self._point(threshold, int((self.scores >= threshold).sum()) - 1)

    def at_cut(self, cut: int) -> OperatingPoint:
        """The same, for a threshold that flags `scores[cut]` and no lower score."""
        return self._point(self.threshold_at(cut), cut)

    def threshold_at(self, cut: int) -> float:
        """A threshold that flags `scores[cut]` and no lower score. The cut -1 flags nothing."""
        above = float(self.scores[cut]) if cut >= 0 else 1.0
        if cut + 1 == len(self.scores):
            return above / 2
        # Halfway between two scores, so that rounding in another batch moves no comment across.
        below = float(self.scores[cut + 1])
        return max((above + below) / 2, math.nextafter(below, 2))

    def _point(self, threshold: float, cut: int) -> OperatingPoint:
        caught, alarms = (float(x[cut]) if cut >= 0 else 0.0 for x in (self.caught, self.alarms))
        abusive, clean, flagged = self.abusive, self.clean, caught + alarms
        recall, false_alarms = proportion(caught, abusive), proportion(alarms, clean)
        if self.base_rate is None:
            precision = proportion(caught, flagged) if flagged else None
            traffic = proportion(flagged, abusive + clean)
        else:
            precision = share_of_mixture(recall, false_alarms, self.base_rate) if flagged else None
            traffic = mixture(recall, false_alarms, self.base_rate)
        return OperatingPoint(threshold, precision, recall, false_alarms, traffic)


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

    Example:
        >>> fit_threshold([0.9, 0.6, 0.2], [True, True, False])
        0.4
    """
    values, truth = np.asarray(scores, dtype=np.float64), np.asarray(abusive, dtype=bool)
    if np.isnan(values).any() or truth.all() or (false_alarm_rate is None and not truth.any()):
        return None
    counted = fit_scaling(values, truth)(values) if macro and false_alarm_rate is None else truth
    curve = Curve.of(values, counted)
    if false_alarm_rate is not None:
        return curve.threshold_at(int((curve.false_alarm_rate <= false_alarm_rate).sum()) - 1)
    caught, alarms = curve.caught, curve.alarms
    mistakes = caught[-1] - caught + alarms
    f1s = [2 * right / (2 * right + mistakes) for right in (caught, alarms[-1] - alarms)]
    return curve.threshold_at(int(np.argmax(sum(f1s) if macro else f1s[0])))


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


def choose_point(
    curve: Curve, target: Target, groups: Mapping[str, Curve] | None = None
) -> OperatingPoint:
    """The most useful threshold whose whole interval meets the target, or else the nearest to it.

    A threshold that only just meets the target on these comments would miss it on half of all
    other samples.

    Args:
        groups: Curves from `Curve.of_group`. The target must then hold in each.

    Raises:
        OffspanError: If no threshold meets the target, or if the comments are too few to show it.
    """
    # A score of 0 is that of a text which is all hidden. No threshold should flag that.
    possible = shown = (curve.scores > 0) & (curve.caught > 0)
    parts = groups or {"": curve}
    for name, part in parts.items():
        with np.errstate(invalid="ignore"):  # A group has no precision above its highest score.
            where = f" in the group {excerpt(name)}" if groups else ""
            shown = shown & _cuts_that_show(part, target, possible, where)
    require(bool(shown.any()), f"No one threshold gives {target} in every group. Ask for less.")

    def rank(cut: int) -> tuple[float, ...]:
        shortfall = sum(min(target.margin(part.at_cut(cut)), 0) for part in parts.values())
        gains = (curve.caught[cut], -curve.alarms[cut])
        return shortfall, *(gains[::-1] if target.measure == "recall" else gains)

    return curve.at_cut(max(np.flatnonzero(shown).tolist(), key=rank))


def _cuts_that_show(
    curve: Curve, target: Target, possible: NDArray[np.bool_], where: str
) -> NDArray[np.bool_]:
    if target.measure == "precision":
        possible = possible & (curve.caught + curve.alarms >= FEWEST_FLAGGED)
    cautious = _with_an_error(curve, target)
    if not (possible & _reaches(curve, target)).any():
        best = _best(curve, target, possible)
        raise OffspanError(f"The target cannot be met: no threshold gives {target}{where}. {best}")
    if not (shown := possible & _reaches(cautious, target)).any():
        raise OffspanError(
            f"There are too few comments{where} to tell whether any threshold gives {target}, "
            f"since one mistake would miss it. {_best(cautious, target, possible)}"
        )
    return shown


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
    total = curve.abusive if curve.caught[-1] else 0  # A group may have none.
    return (
        f"The best that these comments show is {100 * abs(values[cut]):.3g}%, with "
        f"{curve.caught[cut]:,.0f} of {total:,} abusive ones caught. Ask for less, label "
        "more comments, or improve the model."
    )
