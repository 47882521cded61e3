"""Running a model over many rows of tokens, without gradients."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from offspan.models.batches import TokenBatch
from offspan.models.classifier import Classifier, EncoderClassifier
from offspan.models.token_head import word_batch
from offspan.models.tokenizer import Passage, Tokens

Probabilities = dict[str, list[float]]
"""One row's label probabilities, by task."""


def tokens_per_batch(device: torch.device) -> int:
    """A batch size that keeps the device busy and its memory small."""
    return 2048 if device.type == "cpu" else 16384


def like_length_batches(
    classifier: Classifier, longest_first: Sequence[Tokens]
) -> Iterator[tuple[slice, TokenBatch]]:
    """Batches on the model's device, and where each lies among the rows.

    A batch ends when it is full, or when its padding would cost more than starting another.
    """
    tokenizer, device = classifier.tokenizer, classifier.device
    framing = tokenizer.max_tokens - tokenizer.room
    most_padding = 64 if device.type == "cpu" else 4096
    start = 0
    while start < len(longest_first):
        longest = len(longest_first[start])
        room = tokens_per_batch(device) // max(1, longest + framing)
        end, padding = start + 1, 0
        for row in longest_first[end : start + room]:
            if (padding := padding + longest - len(row)) > most_padding:
                break
            end += 1
        yield slice(start, end), tokenizer.batch(longest_first[start:end]).on(device)
        start = end


def score_rows(
    classifier: Classifier, rows: Sequence[Tokens], score: Callable[[TokenBatch], Tensor]
) -> Tensor:
    """`score` of each row, on the CPU. Equal rows are scored once, in batches of like length."""
    distinct = sorted(dict.fromkeys(rows), key=len, reverse=True)
    with torch.no_grad():
        # Moved only at the end, so that a GPU works while the next batch is built.
        batches = like_length_batches(classifier, distinct)
        scores = torch.cat([score(batch) for _, batch in batches]).cpu()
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


@torch.no_grad()
def label_and_tag(
    classifier: EncoderClassifier, passages: Sequence[Passage]
) -> list[tuple[Probabilities, dict[str, Tensor]]]:
    """Each passage's label probabilities, and the token head's (words, opinions) logits by task."""
    assert classifier.token_head is not None
    distinct = sorted(dict.fromkeys(passages), key=lambda passage: len(passage.ids), reverse=True)
    found = {}
    for part, batch in like_length_batches(classifier, [passage.ids for passage in distinct]):
        states = classifier.states(batch)
        own = classifier.probabilities_of(classifier.logits_of(states, batch.mask))
        labels = {task: p.tolist() for task, p in classifier.with_ngrams(own, batch).items()}
        words = word_batch(distinct[part], len(classifier.tokenizer.prefix)).on(classifier.device)
        tags = {t: each.cpu() for t, each in classifier.token_head(states, words).items()}
        for row, passage in enumerate(distinct[part]):
            found[passage] = (
                {task: rows[row] for task, rows in labels.items()},
                {task: rows[row, : len(passage)] for task, rows in tags.items()},
            )
    return [found[passage] for passage in passages]
