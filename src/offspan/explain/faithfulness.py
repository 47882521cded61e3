"""Whether spans are what the classifier relies on. This needs no gold spans."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from offspan.explain.protocols import Backend, abuse_of
from offspan.explain.readings import Reading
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
    classifier: Backend, reading: Reading, task: Task, spans: Sequence[Span]
) -> Faithfulness:
    """Mask the spans in the comment's most abusive window."""
    window = reading.worst(task)
    marked = words_inside(window.passage.words, spans)
    rng = random.Random(reading.comment.text)
    masks = [marked, *(rng.sample(marked, len(marked)) for _ in range(RANDOM_DRAWS))]
    masked = classifier.predict([window.passage.hide(mask) for mask in masks])
    falls = (window.abuse(task) - abuse_of(task, masked.probabilities[task.name])).tolist()
    return Faithfulness(falls[0], fmean(falls[1:]))
