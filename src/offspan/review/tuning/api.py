"""`offspan.tune`, which checks its arguments, scores the comments and tunes each task."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Unpack

from offspan.corpora.scored.sources import Source
from offspan.corpora.term_files import TermSource
from offspan.errors import (
    OffspanError,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
    warn,
)
from offspan.explain.steering import Steering
from offspan.explain.tasks import chosen_tasks
from offspan.predictor import Predictor, load
from offspan.review.arguments import ReadingArguments, check_type, layout_and_rules
from offspan.review.gold import Gold, read_gold
from offspan.review.leaks import warn_of_training_rows
from offspan.review.tuning.samples import samples_of
from offspan.review.tuning.task import FEWEST_OF_EACH_KIND, TunedTask, tune_task
from offspan.scoring.targets import Measure, Target


class TunedPredictor(Predictor):
    """A model with calibrated probabilities, new thresholds or word lists.

    Attributes:
        report: What was set and what it does, as `tune --json` prints it.
        reading_notes: Lines that say how the comments were read.
    """

    report: dict[str, Any]
    reading_notes: Sequence[str]


@naming_missing_libraries()
@reporting_file_errors()
def tune(
    model: Predictor | str | os.PathLike[str],
    comments: Source | None = None,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    false_alarm_rate: float | None = None,
    base_rate: float | None = None,
    always_flag: TermSource | None = None,
    never_flag: TermSource | None = None,
    replace_lists: bool = False,
    task: str | Collection[str] | None = None,
    progress: Callable[[int], None] = lambda comments: None,
    **reading: Unpack[ReadingArguments],
) -> TunedPredictor:
    """Return a new model with calibrated probabilities, thresholds for a target, and word lists.

    Args:
        model: A model, or its folder. It is not changed.
        comments: Labelled comments that the model has not trained on: a path, a list of Comments,
            or a pandas, polars or Arrow table. Without them, only the lists change.
        min_precision: Catch as much as this precision allows. Give at most one target.
        min_recall: Raise as few false alarms as this recall allows.
        false_alarm_rate: Catch as much as is possible while flagging this share of clean comments.
        base_rate: The share of abuse in the traffic. By default, that among the comments.
        always_flag: As in `load`. So is `never_flag`.
        replace_lists: Drop the terms that the model has stored.
        task: Tune only this task, or these. New `always_flag` terms then flag only them.
        progress: Is given the number of comments that have been scored.
        reading: How to read the comments, as with the flags `--text_column` and so on.

    Raises:
        OffspanError: If the target cannot be met, or there are too few comments to tell.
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
            not (target or base_rate) and all(each is None for each in reading.values()),
            "A target, a base rate and the flags for reading a file need labelled comments. "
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
    found, notes = dict[str, TunedTask](), list[str]()
    if comments is not None:
        gold = read_gold(comments, tasks, layout, rules, needs_labels=True)
        found.update(_tuned_tasks(model, steering, gold, target, base_rate, progress))
        notes += gold.notes
    scalings = {**steering.scalings, **{name: each.scaling for name, each in found.items()}}
    # It shares the classifier, and so must share the lock that guards it.
    tuned = TunedPredictor.__new__(TunedPredictor)
    vars(tuned).update(vars(model), reading_notes=notes)
    tuned.steering = replace(steering, scalings=scalings)
    tuned.tasks = tuple(
        replace(each, threshold=found[each.name].threshold) if each.name in found else each
        for each in model.tasks
    )
    lists = tuned.steering.to_dict()
    tuned.report = {
        "fingerprint": tuned.fingerprint,
        "tuned_from": model.fingerprint,
        "target": target and asdict(target),
        "tasks": {name: each.report for name, each in found.items()},
        "always_flag": {name: len(terms) for name, terms in lists["always_flag"].items()},
        "never_flag": len(lists["never_flag"]),
    }
    return tuned


def _target(values: Mapping[Measure, float | None]) -> Target | None:
    given = [Target(measure, value) for measure, value in values.items() if value is not None]
    require(len(given) < 2, f"Give one target, not {' and '.join(each.flag for each in given)}.")
    return given[0] if given else None


def _tuned_tasks(
    model: Predictor,
    steering: Steering,
    gold: Gold,
    target: Target | None,
    base_rate: float | None,
    progress: Callable[[int], None],
) -> Iterator[tuple[str, TunedTask]]:
    samples = samples_of(model, steering.lists, gold, progress)
    scarce = [name for name, each in samples.items() if min(each.counts()) < FEWEST_OF_EACH_KIND]
    for name in scarce:
        abusive, clean = samples[name].counts()
        problem = (
            f"{gold.source} has too few comments to tune {name}: {abusive:,} abusive and {clean:,} "
            f"clean{' that no list decides' * bool(steering.lists)}. It needs "
            f"{FEWEST_OF_EACH_KIND} of each, and a few hundred are better."
        )
        require(len(scarce) < len(samples), problem)
        require(not target, f"{problem} To tune only the other tasks, name them with --task.")
        warn(f"{problem} That task stays as it is.")
    samples = {name: sample for name, sample in samples.items() if name not in scarce}
    as_trained = (task for task in model.classifier.tasks if task.name in samples)
    outcomes = {task.name: samples[task.name].outcomes(task) for task in as_trained}
    warn_of_training_rows(model, gold.source, outcomes)
    for task in model.tasks:
        if sample := samples.get(task.name):
            old = steering.scalings.get(task.name)
            try:
                yield task.name, tune_task(task, old, sample, target, base_rate)
            except OffspanError as error:
                raise OffspanError(f"{gold.source}, task {task.name}: {error}") from error
