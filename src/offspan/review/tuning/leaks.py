"""Noticing that a model is being tuned on comments that it has trained on.

A model keeps no record of those. But while it lies in its run folder, the config names its files,
and the validation scores show how well it does on new comments.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from offspan.errors import OffspanError, warn
from offspan.predictor import Predictor
from offspan.review.tuning.samples import Sample
from offspan.runs.folder import RunFolder
from offspan.schema import Task
from offspan.scoring.operating_points import Curve

_TRAINING_FILES = ("train_file", "span_file", "corrections")
_MARGIN = 0.03  # The validation scores are estimates too.


def warn_of_training_rows(model: Predictor, source: str, samples: Mapping[str, Sample]) -> None:
    """Warn of the first sign of this, if there is any."""
    if model.folder is None:
        return
    run = RunFolder(model.folder.parent)
    # A run folder that cannot be read gives no sign, and is no reason to refuse a sound model.
    with suppress(OffspanError, OSError):
        if run.model == model.folder and (sign := next(_signs(run, model, source, samples), None)):
            warn(
                f"{sign} Figures from comments that a model has trained on do not hold for new "
                "ones, and nor does the tuning."
            )


def _signs(
    run: RunFolder, model: Predictor, source: str, samples: Mapping[str, Sample]
) -> Iterator[str]:
    data = run.read_config()["data"].get("init_args") or {}
    for key in _TRAINING_FILES:
        named = data[key] if isinstance(data.get(key), list) else [data.get(key)]
        if any(Path(str(each)).resolve() == Path(source).resolve() for each in named if each):
            yield f"The model was trained with {source} as data.{key}."
    if data.get("train_on_dev"):
        yield "The model was trained on its corpus's dev file too, so tune it on other comments."
    metrics = run.read_metrics()
    for task in model.classifier.tasks:  # These have the thresholds of the validation.
        recall = metrics.get(f"val/detection_rate/{task.name}")
        false_alarms = metrics.get(f"val/false_alarm_rate/{task.name}")
        if task.name in samples and recall is not None and false_alarms is not None:
            yield from _too_good(task, samples[task.name], recall, false_alarms)


def _too_good(task: Task, sample: Sample, recall: float, false_alarms: float) -> Iterator[str]:
    flags = sample.likeliest if task.threshold is None else sample.scores >= task.threshold
    here = Curve.of(flags[~sample.listed], sample.abusive[~sample.listed]).at(1)
    if here.recall.low - here.false_alarm_rate.high > recall - false_alarms + _MARGIN:
        yield (
            f"The model may have trained on these comments. For {task.name} it catches "
            f"{here.recall.value:.0%} of the abuse with {here.false_alarm_rate.value:.0%} false "
            f"alarms, against {recall:.0%} and {false_alarms:.0%} in validation."
        )
