"""What an explainer and a decoder must offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from offspan.models.classifier import Classifier
from offspan.models.tokenizer import Passage
from offspan.schema import Span, Task
from offspan.text.words import Word


@dataclass(frozen=True)
class WordScores:
    """One score for each word of a passage, higher the more the word is to blame.

    Attributes:
        kind: An attribution is signed and has no fixed scale. A probability is that of lying in
            a span. Log-odds are those of the comment being abusive, given the word.
        completeness_error: How far the attributions' sum is from the change in probability,
            for a method which promises that they are equal.
    """

    values: tuple[float, ...]
    kind: Literal["attribution", "probability", "log_odds"] = "attribution"
    completeness_error: float | None = None


class Explainer(Protocol):
    """Scores words by their part in a classifier's answer."""

    def explain(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        """Scores for each passage. Every passage has a word, and fits the model."""


class Decoder(Protocol):
    """Chooses spans from word scores."""

    def decode(self, words: Sequence[Word], scores: WordScores) -> Sequence[Span]:
        """Spans, possibly none, each of which covers at least one word."""
