"""Masked copies of clean comments, and the position labels that their spans give."""

import random
from collections.abc import Iterable, Iterator, Sequence

from offspan.schema import Comment, Span, Task
from offspan.text.offsets import words_inside
from offspan.text.words import split_words, third_of


def masked_copies(
    clean: Iterable[Comment],
    lexicon: Sequence[str],
    task: Task,
    *,
    copies: int,
    probability: float,
    seed: int,
) -> Iterator[Comment]:
    """Copies in which each word is replaced by a lexicon word with the given probability.

    The replaced words are a copy's spans. A copy with no replacement stays clean.
    """
    rng = random.Random(seed)
    offensive = next(label for label in task.labels if task.flags(label))
    for comment in clean:
        words = split_words(comment.text)
        for copy in range(copies):
            text, spans, copied_to = "", [], 0
            for word in words:
                if rng.random() < probability:
                    text += comment.text[copied_to : word.start]
                    replacement = rng.choice(lexicon)
                    spans.append(Span(len(text), len(text) + len(replacement)))
                    text += replacement
                    copied_to = word.end
            yield Comment(
                id=f"{comment.id}.{copy}",
                text=text + comment.text[copied_to:],
                labels={task.name: offensive} if spans else comment.labels,
                spans={task.name: tuple(spans)},
            )


def position_labels(comment: Comment, task: Task) -> tuple[int, ...] | None:
    """Whether the start, middle and end hold an offence; `None` where its place is unknown."""
    if not task.flags(comment.labels[task.name]):
        return (0, 0, 0)
    if task.name not in comment.spans:
        return None
    words = split_words(comment.text)
    marks = words_inside(words, comment.spans[task.name])
    thirds = {third_of(index, len(words)) for index, marked in enumerate(marks) if marked}
    return tuple(int(third in thirds) for third in range(3))
