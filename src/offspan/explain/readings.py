"""A classifier's pass over comments, which labels them and is the start of explaining them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, starmap
from statistics import fmean

import numpy as np

from offspan.explain.protocols import Backend, Floats, WordScores, abuse_of
from offspan.schema import Comment, Result, Task
from offspan.scoring.probability_calibration import Scaling
from offspan.text.passages import Passage
from offspan.text.words import sentences

Scalings = Mapping[str, Scaling]
"""The calibration of each task that has one."""
_TINY = 1e-200

Probabilities = dict[str, list[float]]
"""One passage's label probabilities, by task."""

LONG_COMMENT_WORDS = 100


@dataclass(frozen=True)
class Window:
    """As much of a comment as the model reads at once, and its answer there.

    Attributes:
        word_scores: The token head's, by task, if they were asked for.
        is_sentence: Whether it is a line or sentence of a long comment, read again on its own.
    """

    passage: Passage
    probabilities: Probabilities
    word_scores: Mapping[str, WordScores] = field(default_factory=dict)
    is_sentence: bool = False

    def abuse(self, task: Task) -> float:
        return task.abuse(self.probabilities[task.name])

    def is_flagged(self, task: Task) -> bool:
        return task.flags(task.decide(self.probabilities[task.name]))

    def rank(self, task: Task) -> tuple[bool, float]:
        """Higher for a more abusive window."""
        return self.is_flagged(task), self.abuse(task)


@dataclass(frozen=True)
class Reading:
    """A comment's windows. Most comments have one.

    Attributes:
        tasks: The classifier's tasks, with the thresholds that apply.
    """

    comment: Comment
    windows: tuple[Window, ...]
    tasks: tuple[Task, ...]

    def worst(self, task: Task) -> Window:
        """The most abusive window, which gives the comment its label."""
        return max(self.windows, key=lambda window: window.rank(task))

    def to_explain(self, task: Task, every_word: bool) -> list[Window]:
        """The windows that give a task's spans, the most abusive last.

        Args:
            every_word: Add as many clean windows as it takes to score all the words.
        """
        windows = sorted((w for w in self.windows if w.passage), key=lambda w: w.rank(task))
        if not any(window.is_sentence for window in windows):
            return [window for window in windows if every_word or window.is_flagged(task)]
        in_a_flagged_sentence = {
            word: w.is_flagged(task) for w in windows if w.is_sentence for word in w.passage.words
        }

        def adds_to_the_sentences(window: Window) -> bool:
            verdicts = [in_a_flagged_sentence.get(word) for word in window.passage.words]
            return None in verdicts or 2 * verdicts.count(True) <= len(verdicts)

        chosen = {
            w.passage
            for w in windows
            if w.is_flagged(task) and (w.is_sentence or adds_to_the_sentences(w))
        }
        if every_word:
            chosen = chosen or {windows[-1].passage}
            scored = {word for passage in chosen for word in passage.words}
            for window in sorted(windows, key=lambda window: not window.is_sentence):
                if not scored.issuperset(window.passage.words):
                    chosen.add(window.passage)
                    scored.update(window.passage.words)
        return [window for window in windows if window.passage in chosen]

    def result(self) -> Result:
        """The comment's labels and scores."""
        probabilities = {task.name: self.probabilities(task) for task in self.tasks}
        return labelled(self.comment, self.tasks, probabilities)

    def probabilities(self, task: Task) -> list[float]:
        """Those of the most abusive window, or the windows' mean if no label is clean."""
        if task.clean:
            return self.worst(task).probabilities[task.name]
        rows = (window.probabilities[task.name] for window in self.windows)
        return [fmean(column) for column in zip(*rows, strict=True)]


def read(
    classifier: Backend,
    comments: Sequence[Comment],
    tasks: tuple[Task, ...] = (),
    token_scores: bool = False,
    scalings: Scalings | None = None,
) -> list[Reading]:
    """Classify every window of every comment.

    Args:
        tasks: The classifier's, with other thresholds.
        token_scores: Keep the token head's word scores, which saves a second pass.
    """
    if not comments:
        return []
    texts = [comment.text for comment in comments]
    wholes = zip(texts, classifier.passages(texts), strict=True)
    groups = [_passages_to_read(text, whole, classifier) for text, whole in wholes]
    found = classifier.predict([passage for group in groups for passage, _ in group], token_scores)
    calibrated = scaled(found.probabilities, classifier.tasks, scalings)
    probabilities = {task: rows.tolist() for task, rows in calibrated.items()}
    clean = {
        t.name: [float(x == t.clean[0]) for x in t.labels] for t in classifier.tasks if t.clean
    }
    rows = count()

    def window(passage: Passage, is_sentence: bool) -> Window:
        row = next(rows)
        own = {task: each[row] for task, each in probabilities.items()}
        if not passage and classifier.cleaning.only_words:
            own |= clean  # With nothing to read, a model would answer by its bias alone.
        word_scores = {task: each[row] for task, each in found.word_scores.items()}
        return Window(passage, own, word_scores, is_sentence)

    return [
        Reading(comment, tuple(starmap(window, group)), tasks or classifier.tasks)
        for comment, group in zip(comments, groups, strict=True)
    ]


def _passages_to_read(text: str, whole: Passage, classifier: Backend) -> list[tuple[Passage, bool]]:
    """A comment's passages, and whether each is a sentence."""
    room = classifier.room
    windows = [(window, False) for window in whole.windows(room)]
    if len(whole) <= LONG_COMMENT_WORDS or classifier.finds_parts:
        return windows
    # A model that has learnt from short comments overlooks one abusive line in a full window.
    parts = map(whole.part, sentences(text, whole.words))
    return list((dict(windows) | {part: True for part in parts if len(part.ids) <= room}).items())


def labelled(
    comment: Comment, tasks: Sequence[Task], probabilities: Mapping[str, Sequence[float]]
) -> Result:
    """The result, without spans, that each task's label probabilities give."""
    return Result(
        id=comment.id,
        text=comment.text,
        labels={task.name: task.decide(probabilities[task.name]) for task in tasks},
        scores={t.name: dict(zip(t.labels, probabilities[t.name], strict=True)) for t in tasks},
    )


def scaled(
    probabilities: Mapping[str, Floats], tasks: Sequence[Task], scalings: Scalings | None
) -> dict[str, Floats]:
    """Each task's calibrated probabilities. Among clean labels, or abusive ones, shares stay."""
    found = dict(probabilities)
    for task in tasks:
        if scalings and (scaling := scalings.get(task.name)):
            rows = found[task.name].astype(np.float64).clip(min=_TINY)
            flags = np.array(task.flagging)
            abuse, clean = abuse_of(task, rows), rows[:, ~flags].sum(axis=1)
            after = scaling(abuse)[:, None]
            found[task.name] = np.where(
                flags, rows / abuse[:, None] * after, rows / clean[:, None] * (1 - after)
            )
    return found
