"""What a backend, an explainer and a decoder must offer, and the scores that pass between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from offspan.schema import Span, Task
from offspan.text.cleaning import Cleaning
from offspan.text.passages import Passage
from offspan.text.words import Word, third_of

Floats = NDArray[np.float64]
Precision = Literal["float32", "bfloat16", "auto"]
LearnsFrom = Literal["labels", "spans"]
Merge = Literal["noisy_or", "max", "sum", "own_third"]
"""How a multilabel model's three attributions become one."""
MERGES = get_args(Merge)


@dataclass(frozen=True)
class WordScores:
    """One score for each word of a passage. A higher score means a more abusive word.

    Attributes:
        kind: An attribution is signed and has no fixed scale. A probability is that of lying in
            a span. Log-odds are those of the comment being abusive, given the word.
        completeness_error: How far the attributions' sum is from the change in probability,
            for a method which promises that they are equal.
    """

    values: tuple[float, ...]
    kind: Literal["attribution", "probability", "log_odds"] = "attribution"
    completeness_error: float | None = None


@dataclass(frozen=True)
class Predictions:
    """A backend's answer for some passages. Each mapping has a task's name as its key.

    Attributes:
        probabilities: (passages, labels) probabilities, in the order of the task's labels.
        thirds: (passages, 3) probabilities of abuse at the start, middle and end, if the model
            predicts them.
        word_scores: The model's own scores for each passage's words, if they were asked for.
    """

    probabilities: Mapping[str, Floats]
    thirds: Mapping[str, Floats] = field(default_factory=dict)
    word_scores: Mapping[str, Sequence[WordScores]] = field(default_factory=dict)


class Backend(Protocol):
    """A trained model, whatever runs it. It takes passages of words and gives NumPy arrays."""

    tasks: tuple[Task, ...]

    @property
    def room(self) -> int:
        """How many tokens the model reads at once."""

    @property
    def cleaning(self) -> Cleaning:
        """How the model splits a text into words, and what it does to each."""

    @property
    def finds_parts(self) -> bool:
        """Whether `predict` judges a passage by its most abusive part."""

    def passages(self, texts: Iterable[str]) -> Iterator[Passage]:
        """Each text's words and tokens, however long the text is."""

    def predict(self, passages: Sequence[Passage], word_scores: bool = False) -> Predictions:
        """The whole model's answer for one or more passages, each of which fits its room."""

    def running(self, precision: Precision = "float32") -> AbstractContextManager[object]:
        """The context in which to predict, and to call an explainer."""


class Explainer(Protocol):
    """Scores words by their part in a model's answer."""

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        """Scores for each passage. Every passage has a word, and fits the model."""


class Decoder(Protocol):
    """Chooses spans from word scores."""

    def decode(self, words: Sequence[Word], scores: WordScores) -> Sequence[Span]:
        """Spans, possibly none, each of which covers at least one word."""


def abuse_of(task: Task, probabilities: Floats) -> Floats:
    """Each row's probability of not being clean, from (rows, labels) probabilities."""
    abuse: Floats = probabilities[:, task.flagging].sum(axis=1)
    return abuse


def targets_to_explain(predictions: Predictions, task: Task, merge: Merge) -> Floats:
    """The (passages, targets) probabilities that an explainer works on.

    A noisy-or of signed attributions means nothing. So that merge explains the noisy-or of the
    three probabilities, which is the probability of abuse, and needs only one explanation.
    """
    if merge != "noisy_or" and task.name in predictions.thirds:
        return predictions.thirds[task.name]
    return abuse_of(task, predictions.probabilities[task.name])[:, None]


def merge_attributions(attributions: Floats, merge: Merge) -> tuple[float, ...]:
    """(targets, words) attributions to one for each word."""
    targets, words = attributions.shape
    if targets == 1 or merge == "sum":
        merged = attributions.sum(axis=0)
    elif merge == "max":
        merged = attributions.max(axis=0)
    else:
        merged = attributions[[third_of(i, words) for i in range(words)], np.arange(words)]
    return tuple(merged.tolist())
