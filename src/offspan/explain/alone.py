"""Scoring each word by what the classifier says when it reads nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offspan.errors import require_number
from offspan.explain.protocols import Backend, Floats, WordScores
from offspan.schema import Task
from offspan.text.passages import Passage
from offspan.text.words import without_punctuation

_CACHED_TEXTS = 200_000
_LONGEST_CACHED_TEXT = 100
_TINY = 1e-30


@dataclass(frozen=True)
class Alone:
    """A word's score is the log-odds of abuse when the model reads it alone, without its context.

    An instance remembers its answers, so it must serve only one model, whose weights stay the same.

    Args:
        neighbours: How many words on each side are read with the word.
    """

    neighbours: int = 0

    def __post_init__(self) -> None:
        require_number("alone.neighbours", self.neighbours, 0, 10, whole=True)

    @cached_property
    def _known(self) -> dict[str, tuple[float, ...]]:
        """The log-odds of some texts, for each of the model's tasks."""
        return {}

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        groups = [self._texts(passage) for passage in passages]
        found = self._look_up(classifier, {text for group in groups for text in group})
        column = [each.name for each in classifier.tasks].index(task.name)
        return [
            WordScores(tuple(found[text][column] for text in group), "log_odds") for group in groups
        ]

    def _texts(self, passage: Passage) -> list[str]:
        words, reach = [word.text for word in passage.words], self.neighbours
        windows = (" ".join(words[max(i - reach, 0) : i + reach + 1]) for i in range(len(words)))
        return [text[without_punctuation(text)] for text in windows]

    def _look_up(self, classifier: Backend, texts: set[str]) -> dict[str, tuple[float, ...]]:
        found = {text: self._known[text] for text in texts if text in self._known}
        if new := sorted(texts - found.keys()):
            passages = [each.windows(classifier.room)[0] for each in classifier.passages(new)]
            by_task = classifier.predict(passages).probabilities
            odds = np.column_stack([_log_odds(t, by_task[t.name]) for t in classifier.tasks])
            found.update(zip(new, map(tuple, odds.tolist()), strict=True))
            if len(self._known) + len(new) > _CACHED_TEXTS:
                self._known.clear()
            short = [text for text in new if len(text) <= _LONGEST_CACHED_TEXT]
            self._known.update((text, found[text]) for text in short[:_CACHED_TEXTS])
        return found


def _log_odds(task: Task, probabilities: Floats) -> Floats:
    flags = np.array(task.flagging)
    odds: Floats = np.log((probabilities @ flags + _TINY) / (probabilities @ ~flags + _TINY))
    return odds
