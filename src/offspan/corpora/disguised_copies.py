"""Training rows with disguised words, for the disguises that folding does not undo."""

from collections.abc import Iterable, Iterator
from random import Random

from offspan.schema import Comment
from offspan.text.disguises import DISGUISES, disguised


def disguised_copies(comments: Iterable[Comment], share: float, seed: int) -> Iterator[Comment]:
    """A copy of this share of the labelled comments. It has their labels, but not their spans."""
    rng, kinds = Random(seed), list(DISGUISES.values())
    for comment in comments:
        if comment.labels and rng.random() < share:
            text = disguised(comment.text, rng.choice(kinds), rng)
            if text != comment.text:
                yield Comment(comment.id, text, comment.labels)
