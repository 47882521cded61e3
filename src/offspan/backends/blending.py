"""How an encoder's probabilities are combined with those of the n-grams beside it.

The two are averaged. If the n-grams then find a part that is more abusive than the whole text,
the probability of being clean falls by the factor by which it falls for them. An average would
let the encoder, which reads only the whole, hide that part again.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from offspan.backends.linear import Ngrams, attribute_words
from offspan.backends.ngrams.parts import PartsModel
from offspan.explain.protocols import Floats
from offspan.schema import Task


def blends(
    ngrams: Ngrams, weight: float, tasks: Sequence[Task], texts: Sequence[str]
) -> Iterator[tuple[Task, Floats, Floats]]:
    """Each task, a (texts, 1) factor for the encoder's probabilities, and what to add to them."""
    worst = of_whole = ngrams.probabilities(ngrams.logits(texts))
    if isinstance(ngrams, PartsModel):
        of_whole = ngrams.probabilities(ngrams.whole.logits(texts))
    for task in tasks:
        scale = np.full((len(texts), 1), 1 - weight)
        added = weight * of_whole[task.name].astype(np.float64)
        if worst is not of_whole and task.clean:
            flags = np.array([task.flags(label) for label in task.labels])
            before, after = (each[task.name] @ ~flags for each in (of_whole, worst))
            factor, abuse = (after / before)[:, None], worst[task.name] * flags
            scale *= factor
            added = factor * added + (1 - factor) * abuse / abuse.sum(axis=1, keepdims=True)
        yield task, scale, added


def blended_attributions(
    ngrams: Ngrams, weight: float, task: Task, words: Sequence[str], abuse: Callable[[], float]
) -> tuple[Floats, float]:
    """What the n-grams add to each word's attribution, and to the change that these explain.

    Args:
        abuse: Gives the whole model's probability of abuse for these words.
    """
    by_word, change = attribute_words(ngrams, words, task)
    if not isinstance(ngrams, PartsModel):
        return weight * by_word, weight * change
    of_whole, whole_change = attribute_words(ngrams.whole, words, task)
    worst = ngrams.probabilities(ngrams.logits([" ".join(words)]))[task.name][0]
    # A part raises the model's probability by this multiple of what it adds to the n-grams'.
    lift = (1 - abuse()) / sum(worst[task.labels.index(label)] for label in task.clean)
    return (
        weight * of_whole + lift * (by_word - of_whole),
        weight * whole_change + lift * (change - whole_change),
    )
