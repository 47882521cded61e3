"""Noticing that a model is being tuned or audited on comments that it has trained on.

A model keeps no record of those. But while it lies in its run folder, the config names its files,
and the validation scores show how well it does on new comments.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from offspan.errors import OffspanError, warn
from offspan.predictor import Predictor
from offspan.runs.folder import RunFolder
from offspan.scoring.operating_points import Curve

Outcomes = Mapping[str, tuple[NDArray[np.bool_], NDArray[np.bool_]]]
"""By task: which comments the model flags as its run left it, and which are abusive."""

_TRAINING_FILES = ("train_file", "span_file", "corrections")
_DEV = re.compile(r"(?<![a-z])dev(?![a-z])", re.IGNORECASE)
_MARGIN = 0.03  # The validation scores are estimates too.


def warn_of_training_rows(model: Predictor, source: str, outcomes: Outcomes) -> str | None:
    """Warn of the first sign of this, if there is any, and return the warning."""
    if model.folder is None:
        return None
    run = RunFolder(model.folder.parent)
    # A run folder that cannot be read gives no sign, and is no reason to refuse a sound model.
    with suppress(OffspanError, OSError):
        if run.model == model.folder and (sign := next(_signs(run, Path(source), outcomes), None)):
            warn(warning := f"{sign} Figures from training comments do not hold for new ones.")
            return warning
    return None


def _signs(run: RunFolder, source: Path, outcomes: Outcomes) -> Iterator[str]:
    data = run.read_config()["data"].get("init_args") or {}
    for key in _TRAINING_FILES:
        named = data[key] if isinstance(data.get(key), list) else [data.get(key)]
        if any(Path(str(each)).resolve() == source.resolve() for each in named if each):
            yield f"The model was trained with {source.name} as data.{key}."
    if data.get("train_on_dev") and _DEV.search(source.name):
        yield f"The model was trained on its corpus's dev file too, which {source.name} may be."
    metrics = run.read_metrics()
    for task, (flags, abusive) in outcomes.items():
        recall = metrics.get(f"val/detection_rate/{task}")
        false_alarms = metrics.get(f"val/false_alarm_rate/{task}")
        if recall is None or false_alarms is None or abusive.all() or not abusive.any():
            continue
        here = Curve.of(flags, abusive).at(1)
        if here.recall.low - here.false_alarm_rate.high > recall - false_alarms + _MARGIN:
            yield (
                f"The model may have trained on these comments. For {task} it catches "
                f"{here.recall.value:.0%} of the abuse with {here.false_alarm_rate.value:.0%} "
                f"false alarms, against {recall:.0%} and {false_alarms:.0%} in validation."
            )
