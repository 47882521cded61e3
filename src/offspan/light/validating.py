"""Choosing on held-out comments how much of a starting model to keep, and where to flag."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from offspan.explain.protocols import Floats, abuse_of
from offspan.light.fitting import fit_labels
from offspan.light.model import NgramBackend
from offspan.light.starting import Start
from offspan.schema import Comment, Task
from offspan.scoring.operating_points import fit_threshold
from offspan.text.cleaning import Cleaning
from offspan.text.fingerprints import stable_random
from offspan.text.ngrams import Integers

Settings = tuple[bool, float, float | None]
"""The `balance`, `penalty` and `part_penalty` of `fit_labels`."""

_SHARES = (1.0, 0.5, 0.0)
_FOLDS = 5
_ENOUGH_FOR_VALIDATION = 200
_MOST_TRAINING_ROWS = 4000  # More would take longer, and seldom change the choice.


@dataclass(frozen=True)
class Validation:
    """Comments that judge a light fit. If they are few, each training comment takes a turn too.

    Attributes:
        folds: Comments to train on, and the comments that then judge.

    Example:
        start = Validation.of(tasks, cleaning, settings, train, val).best_start(base)
    """

    tasks: Sequence[Task]
    cleaning: Cleaning
    settings: Settings
    folds: Sequence[tuple[Sequence[Comment], Sequence[Comment]]]

    @classmethod
    def of(
        cls,
        tasks: Sequence[Task],
        cleaning: Cleaning,
        settings: Settings,
        train: Sequence[Comment],
        val: Sequence[Comment],
    ) -> "Validation":
        """The folds for these comments."""
        train = [comment for comment in train if comment.labels]
        if len(val) >= _ENOUGH_FOR_VALIDATION or len(train) > _MOST_TRAINING_ROWS:
            some = sorted(train, key=lambda c: stable_random(c.text, "start"))
            return cls(tasks, cleaning, settings, [(some[:_MOST_TRAINING_ROWS], val)])
        # A comment's copies have its id and follow it. They stay in its fold, and never judge.
        originals = {(c.source, c.id): c for c in reversed([*train, *val])}
        fold = {key: place % _FOLDS for place, key in enumerate(originals)}
        sources = {comment.source for comment in val or train}
        judges = [c for c in originals.values() if c.source in sources]
        folds = [
            (
                [c for c in (*train, *val) if fold[c.source, c.id] != number],
                [c for c in judges if fold[c.source, c.id] == number],
            )
            for number in range(_FOLDS)
        ]
        return cls(tasks, cleaning, settings, folds)

    def only(self, may_judge: Callable[[Sequence[Comment]], Sequence[Comment]]) -> "Validation":
        """The same folds, with those judges that are fair to score on."""
        return replace(self, folds=[(train, may_judge(judges)) for train, judges in self.folds])

    @property
    def is_crossed(self) -> bool:
        """Whether the validation comments alone were too few."""
        return len(self.folds) > 1

    def best_start(self, model: NgramBackend) -> Start:
        """The start that gives each task its lowest loss. With no judge, a task keeps nothing."""
        able = [t for t in self.tasks if Start(model, {}).source_of(t) and self._gold(t).size]
        tried = {
            share: self._probabilities(Start(model, {task.name: share for task in able}))
            for share in (_SHARES if able else ())
        }

        def loss(task: Task, share: float) -> float:
            """Each label counts the same, so that a rare one is not given up."""
            gold = self._gold(task)
            right = tried[share][task.name][np.arange(len(gold)), gold]
            return float(-np.log(right) @ (1 / np.bincount(gold)[gold]))

        kept = {task.name: 0.0 for task in self.tasks}
        for task in able:
            kept[task.name] = min((loss(task, share), share) for share in _SHARES)[1]
        return Start(model, kept)

    def thresholds(
        self, start: Start | None, false_alarm_rate: float | None, macro: bool
    ) -> dict[str, float | None]:
        """As `fit_threshold`, for each task that has a clean label."""
        found = self._probabilities(start)
        return {
            task.name: fit_threshold(
                abuse_of(task, found[task.name]),
                np.array(list(map(task.flags, task.labels)))[self._gold(task)],
                false_alarm_rate,
                macro,
            )
            for task in self.tasks
            if task.clean
        }

    def _gold(self, task: Task) -> Integers:
        given = (c.labels.get(task.name) for _, judges in self.folds for c in judges)
        return np.array([task.labels.index(x) for x in given if x is not None], np.intp)

    def _probabilities(self, start: Start | None) -> Mapping[str, Floats]:
        """For each task, those of the judges that have its label."""
        found = {task.name: [np.empty((0, len(task.labels)))] for task in self.tasks}
        for train, judges in (fold for fold in self.folds if fold[1]):
            model = fit_labels(self.tasks, train, self.cleaning, *self.settings, start)
            texts = self.cleaning.texts([comment.text for comment in judges])
            for task, rows in model.probabilities(model.logits(texts)).items():
                found[task].append(rows[[task in comment.labels for comment in judges]])
        return {task: np.concatenate(rows) for task, rows in found.items()}
