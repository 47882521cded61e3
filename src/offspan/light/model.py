"""The light model as a backend: its labels, its word scores, and its file in a model folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from offspan.explain.integrated_gradients import Attributions, IntegratedGradients
from offspan.explain.protocols import Floats, LearnsFrom, Predictions, WordScores, abuse_of
from offspan.explain.readings import LONG_COMMENT_WORDS
from offspan.explain.storage import (
    CpuOnly,
    SavedModel,
    checking_settings,
    named_arrays,
    read_arrays,
    require_cpu,
)
from offspan.explain.token_scores import span_probabilities
from offspan.light.label_model import NGRAMS_FILE, PartsModel, attribute_words, label_model
from offspan.light.weights import Arrays
from offspan.light.word_scores import WordRows
from offspan.schema import Task
from offspan.text.cleaning import Cleaning
from offspan.text.ngrams import count_words
from offspan.text.passages import Passage

_ONE_TOKEN = (0,)  # there is no vocabulary, so each word counts as one token


class NgramBackend(CpuOnly):
    """A label model, and for each task with a clean label the models that score its words.

    Args:
        arrays: The weights of all these models, as `arrays` gives them.
    """

    room = LONG_COMMENT_WORDS

    def __init__(self, tasks: Sequence[Task], cleaning: Cleaning, arrays: Arrays) -> None:
        self.tasks = tuple(tasks)
        self.cleaning = cleaning
        self.labels = label_model(tasks, arrays)
        self.finds_parts = isinstance(self.labels, PartsModel)
        self.words = self.labels.words
        if list(self.words.odds) != [task.name for task in tasks if task.clean]:
            raise ValueError("its word scores do not fit its tasks")

    @property
    def learns_from(self) -> Mapping[str, LearnsFrom]:
        """The tasks that have word scores, and what taught each."""
        return {
            task: "spans" if task in self.words.taggers else "labels" for task in self.words.odds
        }

    def set_thresholds(self, thresholds: Mapping[str, float | None]) -> None:
        """Flag at these probabilities from now on. Other tasks take the likeliest label."""
        self.tasks = tuple(replace(t, threshold=thresholds.get(t.name)) for t in self.tasks)

    def passages(self, texts: Iterable[str]) -> Iterator[Passage]:
        return (words_to_read(text, self.cleaning) for text in texts)

    def read_texts(self, texts: Sequence[str]) -> "ReadTexts":
        """Classify texts without splitting them, which is much faster than `predict`."""
        cleaned = self.cleaning.texts(texts)
        return ReadTexts(
            self, texts, cleaned, self.labels.probabilities(self.labels.logits(cleaned))
        )

    def predict(self, passages: Sequence[Passage], word_scores: bool = False) -> Predictions:
        rows = WordRows.of(passages, self.cleaning)
        shown = (
            each.shown(rows.texts[own]) for each, own in zip(passages, rows.slices, strict=True)
        )
        probabilities = self.labels.probabilities(self.labels.logits(list(map(" ".join, shown))))
        if not word_scores:
            return Predictions(probabilities)
        scores = {
            task.name: self.word_scores(rows, task, probabilities[task.name])
            for task in self.tasks
            if task.clean
        }
        return Predictions(probabilities, word_scores=scores)

    def word_scores(self, rows: WordRows, task: Task, probabilities: Floats) -> list[WordScores]:
        """The scores of each passage's words, given its (passages, labels) probabilities."""
        logits = self.words.logits(rows, task.name)
        if task.name not in self.words.taggers:
            values = logits.tolist()
            return [WordScores(tuple(values[words]), "log_odds") for words in rows.slices]
        pairs = zip(rows.slices, abuse_of(task, probabilities).tolist(), strict=True)
        return [span_probabilities(logits[words, None], abuse) for words, abuse in pairs]

    def integrate_gradients(
        self, passages: Sequence[Passage], task: Task, settings: IntegratedGradients
    ) -> list[Attributions]:
        """The logits are a sum over the words, so no setting changes the result."""
        cleaned = (self.cleaning.words(each.words) for each in passages)
        found = (attribute_words(self.labels, words, task) for words in cleaned)
        return [Attributions(by_word[None], np.array([change])) for by_word, change in found]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that is saved."""
        return self.labels.arrays()

    def write(self, folder: Path) -> dict[str, Any]:
        save_file(self.arrays(), folder / NGRAMS_FILE)
        return {"backend": "ngrams", "cleaning": asdict(self.cleaning)}

    def content(self) -> Iterator[object]:
        yield self.cleaning.to_dict()
        yield from named_arrays(self.arrays())


@dataclass(frozen=True)
class ReadTexts:
    """A light model's pass over some texts, from which it goes on to the words of flagged ones.

    Attributes:
        cleaned: Each text as the n-grams read it.
        probabilities: What `predict` gives for the texts that are not long.
    """

    model: NgramBackend
    texts: Sequence[str]
    cleaned: Sequence[str]
    probabilities: dict[str, Floats]

    def rows_to_read(self) -> list[int]:
        """The texts that need a `Reading`: long ones, and those that `only_words` has emptied."""
        room = self.model.room
        # Each word but the last takes at least two characters.
        rows = [row for row, text in enumerate(self.cleaned) if len(text) > 2 * room]
        counts = count_words([self.cleaned[row] for row in rows])
        rows = [row for row, count in zip(rows, counts, strict=True) if count > room]
        if self.model.cleaning.only_words:
            rows += [row for row, text in enumerate(self.cleaned) if not text or text.isspace()]
        return rows

    def word_scores(
        self, rows: Sequence[int], tasks: Sequence[Task]
    ) -> tuple[list[Passage], list[list[WordScores]]]:
        """The words of these short texts, and for each task their scores."""
        model = self.model
        passages = list(model.passages(self.texts[row] for row in rows))
        same = {place for place, row in enumerate(rows) if self.cleaned[row] == self.texts[row]}
        words = WordRows.of(passages, model.cleaning, same)
        return passages, [
            model.word_scores(words, task, self.probabilities[task.name][list(rows)])
            for task in tasks
        ]


def words_to_read(text: str, cleaning: Cleaning) -> Passage:
    """A text's words, without those that cleaning removes."""
    words = cleaning.kept(text)
    return Passage(tuple(words), (_ONE_TOKEN,) * len(words))


def load(saved: SavedModel) -> NgramBackend:
    """The light model in a folder."""
    require_cpu(saved.device)
    with checking_settings(saved.folder):
        cleaning = Cleaning(**saved.settings["cleaning"])
    return NgramBackend(saved.tasks, cleaning, read_arrays(saved.folder / NGRAMS_FILE))
