"""What happens at a threshold: precision, recall, false alarms and the share that is flagged."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from offspan.scoring.labels import Floats
from offspan.scoring.proportions import Estimate, mixture, proportion, share_of_mixture
from offspan.scoring.thresholds import cuts, threshold_for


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
        """From each comment's probability of abuse and its truth. Both kinds must be there."""
        values, truth = np.asarray(scores, dtype=np.float64), np.asarray(abusive, dtype=bool)
        if truth.all() or not truth.any():
            raise ValueError("A curve needs both abusive and clean comments.")
        levels, caught, alarms = cuts(values, truth)
        return cls(levels, caught, alarms, int(caught[-1]), int(alarms[-1]), base_rate)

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
        return self._point(threshold_for(self.scores, cut + 1), cut)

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
