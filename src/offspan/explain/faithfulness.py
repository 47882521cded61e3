"""Whether spans are what the classifier relies on. This needs no gold spans."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from offspan.explain.readings import Reading
from offspan.models.classifier import Classifier
from offspan.models.inference import label_probabilities
from offspan.schema import Span, Task
from offspan.text.offsets import words_inside

RANDOM_DRAWS = 5


@dataclass(frozen=True)
class Faithfulness:
    """How far the probability of not being clean falls when words are masked.

    Attributes:
        spans: The fall when the spans are masked.
        random: The mean fall when as many random words are masked.
    """

    spans: float
    random: float


def measure_faithfulness(
    classifier: Classifier, reading: Reading, task: Task, spans: Sequence[Span]
) -> Faithfulness:
    """Mask the spans in the window that speaks for the comment."""
    window = reading.worst(task)
    marked = words_inside(window.passage.words, spans)
    chance = random.Random(reading.comment.text)
    masks = [marked, *(chance.sample(marked, len(marked)) for _ in range(RANDOM_DRAWS))]
    rows = [classifier.tokenizer.hide(window.passage, mask) for mask in masks]
    falls = [
        window.abuse(task) - task.abuse(probabilities[task.name])
        for probabilities in label_probabilities(classifier, rows)
    ]
    return Faithfulness(falls[0], fmean(falls[1:]))
