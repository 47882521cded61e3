"""The backend of a light model, which has n-grams and no encoder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from offspan.backends.cpu import CpuOnly, require_cpu
from offspan.backends.folder import SavedModel, checking_settings
from offspan.backends.linear import NGRAMS_FILE, attribute_words
from offspan.backends.ngrams.hashing import count_words
from offspan.backends.ngrams.labels import LabelModel
from offspan.backends.ngrams.weights import Arrays, NgramWeights
from offspan.backends.ngrams.word_scores import SpanTagger, WordRows
from offspan.explain.integrated_gradients import Attributions, IntegratedGradients
from offspan.explain.protocols import (
    Floats,
    LearnsFrom,
    Predictions,
    WordScores,
    abuse_of,
)
from offspan.explain.readings import LONG_COMMENT_WORDS
from offspan.explain.token_scores import span_probabilities
from offspan.schema import Task
from offspan.text.cleaning import Cleaning
from offspan.text.passages import Passage
from offspan.text.words import split_words

_ONE_TOKEN = (0,)  # there is no vocabulary, so each word counts as one token


class NgramBackend(CpuOnly):
    """A label model, and for each task with a clean label the models that score its words.

    Args:
        arrays: The weights of all these models, as `all_arrays` names them.
    """

    room = LONG_COMMENT_WORDS

    def __init__(self, tasks: Sequence[Task], cleaning: Cleaning, arrays: Arrays) -> None:
        self.tasks = tuple(tasks)
        self.cleaning = cleaning
        self.labels = LabelModel(tasks, arrays)
        self.word_odds: dict[str, NgramWeights] = {}
        self.taggers: dict[str, SpanTagger] = {}
        for index, task in enumerate(task.name for task in tasks if task.clean):
            self.word_odds[task] = NgramWeights.from_arrays(arrays, f"words.{index}.")
            if any(name.startswith(f"spans.{index}.") for name in arrays):
                self.taggers[task] = SpanTagger.from_arrays(arrays, f"spans.{index}.")

    @property
    def learns_from(self) -> Mapping[str, LearnsFrom]:
        """The tasks that have word scores, and what taught each."""
        return {task: "spans" if task in self.taggers else "labels" for task in self.word_odds}

    def set_thresholds(self, thresholds: Mapping[str, float | None]) -> None:
        """Flag at these probabilities from now on. Other tasks take the likeliest label."""
        self.tasks = tuple(replace(t, threshold=thresholds.get(t.name)) for t in self.tasks)

    def passages(self, texts: Iterable[str]) -> Iterator[Passage]:
        return (words_to_read(text, self.cleaning) for text in texts)

    def text_probabilities(self, texts: Sequence[str]) -> dict[str, Floats]:
        return self.labels.probabilities(self.labels.logits(self.cleaning.texts(texts)))

    def word_counts(self, texts: Sequence[str]) -> list[int]:
        return count_words(texts)

    def predict(self, passages: Sequence[Passage], word_scores: bool = False) -> Predictions:
        texts = [" ".join([word.text for word in each.shown_words]) for each in passages]
        probabilities = self.text_probabilities(texts)
        if not word_scores:
            return Predictions(probabilities)
        rows = WordRows.of(passages, self.cleaning)
        scores = {
            task.name: self._word_scores(rows, task, probabilities[task.name])
            for task in self.tasks
            if task.clean
        }
        return Predictions(probabilities, word_scores=scores)

    def integrate_gradients(
        self, passages: Sequence[Passage], task: Task, settings: IntegratedGradients
    ) -> list[Attributions]:
        """The logits are a sum over the words, so no setting changes the result."""
        cleaned = (self.cleaning.texts([word.text for word in each.words]) for each in passages)
        found = (attribute_words(self.labels, words, task) for words in cleaned)
        return [Attributions(by_word[None], np.array([change])) for by_word, change in found]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that is saved."""
        return all_arrays(self.labels, self.word_odds, self.taggers)

    def write(self, folder: Path) -> dict[str, Any]:
        save_file(self.arrays(), folder / NGRAMS_FILE)
        return {"backend": "ngrams", "cleaning": asdict(self.cleaning)}

    def _word_scores(self, rows: WordRows, task: Task, probabilities: Floats) -> list[WordScores]:
        log_odds = self.word_odds[task.name].logits(rows.texts)[:, 0]
        if task.name not in self.taggers:
            values = log_odds.tolist()
            return [WordScores(tuple(values[words]), "log_odds") for words in rows.slices]
        logits = self.taggers[task.name].logits(rows, log_odds)[:, None]
        pairs = zip(rows.slices, abuse_of(task, probabilities).tolist(), strict=True)
        return [span_probabilities(logits[words], abuse) for words, abuse in pairs]


def words_to_read(text: str, cleaning: Cleaning) -> Passage:
    """A text's words, without those that cleaning removes."""
    words = split_words(text)
    if cleaning.may_change(text):
        words = [word for word in words if cleaning(word.text)]
    return Passage(tuple(words), (_ONE_TOKEN,) * len(words))


def all_arrays(
    labels: LabelModel, word_odds: Mapping[str, NgramWeights], taggers: Mapping[str, SpanTagger]
) -> dict[str, NDArray[Any]]:
    """The weights of a backend's models, each under a name of its own."""
    arrays = labels.arrays()
    for index, (task, odds) in enumerate(word_odds.items()):
        arrays |= odds.arrays(f"words.{index}.")
        if task in taggers:
            arrays |= taggers[task].arrays(f"spans.{index}.")
    return arrays


def load(saved: SavedModel) -> NgramBackend:
    """The light model in a folder."""
    require_cpu(saved.device)
    with checking_settings(saved.folder):
        cleaning = Cleaning(**saved.settings["cleaning"])
    return NgramBackend(saved.tasks, cleaning, load_file(saved.folder / NGRAMS_FILE))
