"""Tuning one task: its calibration, its threshold, and the figures that show what they do."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from offspan.errors import warn
from offspan.explain.protocols import Floats
from offspan.review.tuning.samples import Sample
from offspan.schema import Task
from offspan.scoring.calibration import calibration_error
from offspan.scoring.operating_points import Curve, OperatingPoint
from offspan.scoring.scaling import Scaling
from offspan.scoring.targets import Target, choose_point
from offspan.scoring.thresholds import fit_threshold

FEWEST_OF_EACH_KIND = 10
_FOLDS = 5
_TABLE = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class TunedTask:
    """A task's new settings, and its part of the report."""

    scaling: Scaling
    threshold: float
    report: dict[str, Any]


def tune_task(
    task: Task, old: Scaling | None, sample: Sample, target: Target | None, base_rate: float | None
) -> TunedTask:
    """With no target, the new threshold flags the comments that the old one did.

    Args:
        old: The task's calibration so far. The new one takes its place.
    """
    scaling = sample.fitted()
    curve = Curve.of(sample.calibrated(scaling), sample.abusive, base_rate)
    before = curve.at(_carried_over(task, old, scaling, sample))
    chosen = choose_point(curve, target) if target else before
    is_shown = target and target.margin(chosen) >= 0
    if target and not is_shown:
        _warn_of_doubt(task, target, chosen)
    report = {
        "comments": len(sample.scores),
        "abusive": curve.abusive,
        "base_rate": base_rate or float(sample.abusive.mean()),
        "calibration_error": {
            "before": calibration_error(sample.calibrated(old), sample.abusive),
            "after": calibration_error(_cross_validated(sample), sample.abusive),
        },
        "threshold": chosen.threshold,
        "interval_meets_target": is_shown,
        "before": asdict(before),
        "chosen": asdict(chosen),
        "operating_points": [asdict(curve.at(threshold)) for threshold in _TABLE],
    }
    return TunedTask(scaling, chosen.threshold, report)


def _carried_over(task: Task, old: Scaling | None, new: Scaling, sample: Sample) -> float:
    """The task's threshold, on the new scale."""
    if task.threshold is None:
        # Among more than two labels, no threshold gives exactly the likeliest one.
        nearest = fit_threshold(sample.scores, sample.likeliest) if task.labels[2:] else None
        return float(new(nearest or 0.5))
    if task.threshold in (0, 1):
        return task.threshold
    return float(new(old.undone(task.threshold) if old else task.threshold))


def _cross_validated(sample: Sample) -> Floats:
    """Each comment's probability by a calibration that has not seen it."""
    # Folds are drawn in the order of the scores, so that the order of a file changes nothing.
    folds = np.lexsort([sample.scores, sample.abusive]).argsort()
    folds = np.random.default_rng(0).permutation(len(folds))[folds] % _FOLDS
    by_fold = [sample.calibrated(sample.fitted(folds != fold)) for fold in range(_FOLDS)]
    found: Floats = np.choose(folds, by_fold)
    return found


def _warn_of_doubt(task: Task, target: Target, point: OperatingPoint) -> None:
    found = getattr(point, target.measure)
    warn(
        f"There are too few comments to be sure of {target} for {task.name}. The threshold gives "
        f"{found.value:.1%} on these, but the 95% interval runs from {found.low:.1%} to "
        f"{found.high:.1%}. Label more comments, or ask for less."
    )
