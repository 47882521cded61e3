"""Calibrating a model, and setting its thresholds and word lists, with no refit: `offspan.tune`."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from offspan.errors import (
    OffspanError,
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
    warn,
)
from offspan.explain.protocols import Floats, abuse_of
from offspan.inference.pipeline import Pipeline, chosen_tasks
from offspan.inference.steering import Steering
from offspan.inference.word_list_matches import WordListMatches
from offspan.predictor import Predictor, load
from offspan.reading.columns import Column
from offspan.reading.gold import Gold, read_gold
from offspan.reading.inputs import Comments
from offspan.reading.options import ReadingArguments, check_type, layout_and_rules
from offspan.reading.term_files import TermSource
from offspan.schema import Task
from offspan.scoring.operating_points import (
    Curve,
    Measure,
    OperatingPoint,
    Target,
    choose_point,
    fit_threshold,
)
from offspan.scoring.probability_calibration import Scaling, calibration_error, fit_scaling
from offspan.text.limits import text_chunks
from offspan.text.scripts import in_other_scripts
from offspan.text.word_lists import WordLists

FEWEST_OF_EACH_KIND = 10
_FOLDS = 5
_TABLE = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class RevisedPredictor(Predictor):
    """What `tune` or `calibrate` has made of a model.

    Attributes:
        report: What was set and what it does, as the command prints it with `--json`.
        reading_notes: Lines that say how the comments were read.
    """

    report: dict[str, Any]
    reading_notes: Sequence[str]

    @classmethod
    def of(cls, model: Predictor, reading_notes: Sequence[str]) -> Self:
        """A copy that shares the model's classifier, and so the lock that guards it too."""
        revised = cls.__new__(cls)
        vars(revised).update(vars(model), reading_notes=reading_notes)
        return revised


@naming_missing_libraries()
@reporting_file_errors()
def tune(
    model: Predictor | str | os.PathLike[str],
    comments: Comments | None = None,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    false_alarm_rate: float | None = None,
    base_rate: float | None = None,
    by: Column | None = None,
    always_flag: TermSource | None = None,
    never_flag: TermSource | None = None,
    replace_lists: bool = False,
    task: str | Collection[str] | None = None,
    progress: Callable[[int], None] = lambda comments: None,
    **reading: Unpack[ReadingArguments],
) -> RevisedPredictor:
    """Calibrate a model's probabilities, set its thresholds for a target, and add word lists.

    Args:
        model: A model, or its folder. It is not changed.
        comments: Labelled comments: a path, a list of Comments, or a pandas, polars or Arrow table.
            Those that the model has trained on are left out. Without any, only the lists change.
        min_precision: Catch as much as this precision allows. Give at most one target.
        min_recall: Raise as few false alarms as this recall allows.
        false_alarm_rate: Catch as much as is possible while flagging this share of clean comments.
        base_rate: The share of abuse in the traffic. By default, that among the comments.
        by: A column, such as the language. The target must then hold in each of its groups.
        always_flag: As in `load`. So is `never_flag`.
        replace_lists: Drop the terms that the model has stored.
        task: Tune only this task, or these. New `always_flag` terms then flag only them.
        progress: Is given the number of comments that have been scored.
        reading: How to read the comments, as with the flags `--text_column` and so on.

    Returns:
        A new model, whose `report` says what was set and what that does.

    Raises:
        OffspanError: If the target cannot be met, or there are too few comments to tell.

    Example:
        >>> tuned = offspan.tune("model", "held_out.csv", false_alarm_rate=0.02, by="language")
        >>> tuned.save("tuned")
    """
    target = _target(
        {"precision": min_precision, "recall": min_recall, "false_alarm_rate": false_alarm_rate}
    )
    if base_rate is not None:
        require_number("base_rate", base_rate, 1e-9, 1 - 1e-9, hint="It is a share: 2% is 0.02.")
        base_rate = float(base_rate)
    check_type("replace_lists", replace_lists, bool, "True or False")
    check_type("progress", progress, Callable, "a function")
    layout, rules = layout_and_rules(reading)
    if comments is None:
        require(
            not (target or base_rate) and all(each is None for each in (by, *reading.values())),
            "A target, a base rate, --by and the flags for reading a file need labelled comments. "
            "Give a file of them.",
        )
        require(
            always_flag is not None or never_flag is not None or replace_lists,
            "There is nothing to tune. Give labelled comments, always_flag or never_flag.",
        )
        require(
            task is None or always_flag is not None,
            "With no labelled comments, a task narrows only always_flag. Leave it out.",
        )
    model = model if isinstance(model, Predictor) else load(model)
    tasks = chosen_tasks(model.tasks, task, "tune", "--model_clean_labels")
    steering = replace(model.steering, lists=None) if replace_lists else model.steering
    steering = steering.with_terms(tasks, always_flag, never_flag)
    scalings, reports, notes = dict(steering.scalings), {}, list[str]()
    if comments is not None:
        gold = read_gold(comments, tasks, layout, rules, needs_labels=True, by=by)
        gold, _ = without_training_rows(gold, model)
        notes += gold.notes
        samples = _large_enough(_samples(model, steering.lists, gold, progress), gold, target)
        for each in (each for each in tasks if each.name in samples):
            name = each.name
            try:
                found = _tune_task(each, scalings.get(name), samples[name], target, base_rate)
            except OffspanError as error:
                raise OffspanError(f"{gold.source}, task {name}: {error}") from error
            scalings[name], reports[name] = found
    tuned = RevisedPredictor.of(model, notes)
    tuned.steering = replace(steering, scalings=scalings)
    tuned.tasks = tuple(
        replace(each, threshold=reports[each.name]["threshold"]) if each.name in reports else each
        for each in model.tasks
    )
    lists = tuned.steering.to_dict()
    tuned.report = {
        "fingerprint": tuned.fingerprint,
        "tuned_from": model.fingerprint,
        "target": target and asdict(target),
        "tasks": reports,
        "always_flag": {name: len(terms) for name, terms in lists["always_flag"].items()},
        "never_flag": len(lists["never_flag"]),
    }
    return tuned


def without_training_rows(gold: Gold, *models: Predictor) -> tuple[Gold, str | None]:
    """The comments that none of the models has trained on, and the warning if some are left out."""
    scripts, texts = models[0].steering.card.scripts, [each.text for each in gold.comments]
    if scripts and (unknown := in_other_scripts(texts, scripts)):
        warn(
            f"{gold.source}: comments in a script that the model has not learnt, whose labels mean "
            f"little: {len(unknown):,} of {len(texts):,}."
        )
    for model in models:
        if model.folder and not model.steering.training_texts:
            warn(
                f"{model.folder} has no record of its training comments, so none are left out. "
                f"Figures hold only if the comments in {gold.source} are new to it."
            )
    seen = np.any([model.has_trained_on(gold.comments) for model in models], axis=0)
    if not seen.any():
        return gold, None
    require(
        not seen.all(),
        f"The model has trained on every comment in {gold.source}, and figures from those do not "
        "hold for new ones. Give other comments.",
    )
    warn(
        warning := f"{gold.source}: comments that the model has trained on, and that are left "
        f"out: {seen.sum():,} of {len(seen):,}."
    )
    return gold.only(np.flatnonzero(~seen).tolist()), warning


@dataclass(frozen=True, eq=False)
class _Sample:
    """What is known about each comment that has a label for a task.

    Attributes:
        scores: The probability of abuse, after the word lists but with no calibration.
        fixed: Whether that is 0 or 1 whatever the calibration: by a list, or for lack of words.
        likeliest: Whether the likeliest label is abusive.
        groups: Which of the comments each group has.
    """

    scores: Floats
    abusive: NDArray[np.bool_]
    fixed: NDArray[np.bool_]
    likeliest: NDArray[np.bool_]
    groups: Mapping[str, NDArray[np.bool_]]

    def counts(self) -> tuple[int, int]:
        """How many abusive comments and clean ones the model itself scores."""
        own = self.abusive[~self.fixed]
        return int(own.sum()), int((~own).sum())

    def calibrated(self, scaling: Scaling | None) -> Floats:
        return np.where(self.fixed, self.scores, scaling(self.scores) if scaling else self.scores)

    def fitted(self, rows: NDArray[np.bool_] | bool = True) -> Scaling:
        own = ~self.fixed & rows
        return fit_scaling(self.scores[own], self.abusive[own])


def _samples(
    model: Predictor, lists: WordLists | None, gold: Gold, progress: Callable[[int], None]
) -> dict[str, _Sample]:
    """The sample of each task that the comments have labels for."""
    pipeline = Pipeline(model.classifier, model.turn, model.tasks, Steering(lists=lists))
    parts, is_ruled = [], dict[str, list[bool]]((task.name, []) for task in model.tasks)
    for chunk in text_chunks(gold.comments, "raise"):
        parts.append(pipeline.probabilities(chunk.texts))
        listed, places = WordListMatches.find(chunk.texts, lists), range(len(chunk.texts))
        for task in model.tasks:
            is_ruled[task.name] += (listed.overrides_model(row, task) for row in places)
        progress(chunk.start + len(chunk.texts))
    samples = {}
    for task in model.tasks:
        if truths := (gold.abusive or {}).get(task.name):
            rows = list(truths)
            probabilities = np.concatenate([part[task.name] for part in parts])[rows]
            samples[task.name] = _Sample(
                scores=(scores := abuse_of(task, probabilities)),
                abusive=np.array(list(truths.values())),
                fixed=np.array(is_ruled[task.name])[rows] | (scores == 0),
                likeliest=np.take(task.flagging, probabilities.argmax(axis=1)),
                groups={name: np.isin(rows, places) for name, places in gold.groups.items()},
            )
    return samples


def _tune_task(
    task: Task, old: Scaling | None, sample: _Sample, target: Target | None, base_rate: float | None
) -> tuple[Scaling, dict[str, Any]]:
    """A task's new calibration, and its part of the report, which has its new threshold.

    With no target, that flags the comments that the old one did.

    Args:
        old: The task's calibration so far. The new one takes its place.
    """
    scaling = sample.fitted()
    scores = sample.calibrated(scaling)
    curve = Curve.of(scores, sample.abusive, base_rate)
    groups = {
        name: curve.of_group(scores[rows], sample.abusive[rows])
        for name, rows in sample.groups.items()
        if rows.any()
    }
    before = curve.at(_carried_over(task, old, scaling, sample))
    chosen, is_shown = before, None
    if target:
        held = _groups_to_hold(task, target, groups)
        chosen = choose_point(curve, target, held)
        points = {f" in {name}": part.at(chosen.threshold) for name, part in held.items()}
        where, worst = min((points or {"": chosen}).items(), key=lambda p: target.margin(p[1]))
        if not (is_shown := target.margin(worst) >= 0):
            _warn_of_doubt(f"{task.name}{where}", target, worst)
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
    if groups:
        report["by"] = {
            name: _group_report(part, chosen.threshold) for name, part in groups.items()
        }
    return scaling, report


def _groups_to_hold(task: Task, target: Target, groups: Mapping[str, Curve]) -> dict[str, Curve]:
    """A group with no abuse has no recall or precision, and one with only abuse no false alarms."""
    needs_clean = target.measure == "false_alarm_rate"
    held = {
        n: part for n, part in groups.items() if (part.alarms if needs_clean else part.caught)[-1]
    }
    if lacking := [name for name in groups if name not in held]:
        warn(
            f"The target for {task.name} is not checked in {listing(lacking)}, where no comment is "
            f"{'clean' if needs_clean else 'abusive'}."
        )
    return held


def _group_report(group: Curve, threshold: float) -> dict[str, Any]:
    abusive, clean, point = int(group.caught[-1]), int(group.alarms[-1]), group.at(threshold)
    figures = asdict(point)
    for measure, count in (("recall", abusive), ("false_alarm_rate", clean)):
        if not count:
            figures[measure] = figures["flagged"] = None
    return {"comments": abusive + clean, "abusive": abusive, **figures}


def _carried_over(task: Task, old: Scaling | None, new: Scaling, sample: _Sample) -> float:
    """The task's threshold, on the new scale."""
    if task.threshold is None:
        # Among more than two labels, no threshold gives exactly the likeliest one.
        nearest = fit_threshold(sample.scores, sample.likeliest) if task.labels[2:] else None
        return float(new(nearest or 0.5))
    if task.threshold in (0, 1):
        return task.threshold
    return float(new(old.undone(task.threshold) if old else task.threshold))


def _cross_validated(sample: _Sample) -> Floats:
    """Each comment's probability by a calibration that has not seen it."""
    # Folds are drawn in the order of the scores, so that the order of a file changes nothing.
    folds = np.lexsort([sample.scores, sample.abusive]).argsort()
    folds = np.random.default_rng(0).permutation(len(folds))[folds] % _FOLDS
    by_fold = [sample.calibrated(sample.fitted(folds != fold)) for fold in range(_FOLDS)]
    found: Floats = np.choose(folds, by_fold)
    return found


def _warn_of_doubt(subject: str, target: Target, point: OperatingPoint) -> None:
    found = getattr(point, target.measure)
    warn(
        f"There are too few comments to be sure of {target} for {subject}. The threshold gives "
        f"{found.value:.1%} on these, but the 95% interval runs from {found.low:.1%} to "
        f"{found.high:.1%}. Label more comments, or ask for less."
    )


def _target(values: Mapping[Measure, float | None]) -> Target | None:
    given = [Target(measure, value) for measure, value in values.items() if value is not None]
    require(len(given) < 2, f"Give one target, not {' and '.join(each.flag for each in given)}.")
    return given[0] if given else None


def _large_enough(
    samples: Mapping[str, _Sample], gold: Gold, target: Target | None
) -> dict[str, _Sample]:
    """The samples that can be tuned on. With a target, they all must be."""
    require(bool(samples), f"{gold.source} has no labels for comments that are new to the model.")
    scarce = [name for name, each in samples.items() if min(each.counts()) < FEWEST_OF_EACH_KIND]
    for name in scarce:
        abusive, clean = samples[name].counts()
        problem = (
            f"{gold.source} has too few comments to tune {name}: {abusive:,} abusive and {clean:,} "
            f"clean{' that the model itself scores' * bool(samples[name].fixed.any())}. It needs "
            f"{FEWEST_OF_EACH_KIND} of each, and a few hundred are better."
        )
        require(len(scarce) < len(samples), problem)
        require(not target, f"{problem} To tune only the other tasks, name them with --task.")
        warn(f"{problem} That task stays as it is.")
    return {name: sample for name, sample in samples.items() if name not in scarce}
