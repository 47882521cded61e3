"""Running a model over many rows of tokens, without gradients."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from offspan.models.batches import TokenBatch
from offspan.models.classifier import Classifier
from offspan.models.tokenizer import Tokens

Probabilities = dict[str, list[float]]
"""One row's label probabilities, by task."""


def tokens_per_batch(device: torch.device) -> int:
    """A batch size that keeps the device busy and its memory small."""
    return 2048 if device.type == "cpu" else 16384


def score_rows(
    classifier: Classifier, rows: Sequence[Tokens], score: Callable[[TokenBatch], Tensor]
) -> Tensor:
    """`score` of each row, on the CPU. Equal rows are scored once, in batches of like length."""
    distinct = sorted(dict.fromkeys(rows), key=len, reverse=True)
    with torch.no_grad():
        scores = torch.cat([score(batch).cpu() for batch in _batches(classifier, distinct)])
    place = {row: index for index, row in enumerate(distinct)}
    return scores[[place[row] for row in rows]]


def label_probabilities(classifier: Classifier, rows: Sequence[Tokens]) -> list[Probabilities]:
    """Each row's label probabilities."""
    if not rows:
        return []

    def side_by_side(batch: TokenBatch) -> Tensor:
        probabilities = classifier.probabilities(batch)
        return torch.cat([probabilities[task.name] for task in classifier.tasks], dim=1)

    sizes = [len(task.labels) for task in classifier.tasks]
    by_task = torch.split(score_rows(classifier, rows, side_by_side), sizes, dim=1)
    names = [task.name for task in classifier.tasks]
    return [
        dict(zip(names, row, strict=True))
        for row in zip(*(columns.tolist() for columns in by_task), strict=True)
    ]


def _batches(classifier: Classifier, longest_first: Sequence[Tokens]) -> Iterator[TokenBatch]:
    tokenizer, start = classifier.tokenizer, 0
    framing = tokenizer.max_tokens - tokenizer.room
    while start < len(longest_first):
        width = max(1, len(longest_first[start]) + framing)
        end = start + max(1, tokens_per_batch(classifier.device) // width)
        yield tokenizer.batch(longest_first[start:end]).on(classifier.device)
        start = end
