"""The token head, which scores every word in the pass that labels a comment."""

from collections.abc import Callable, Mapping
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from offspan.encoder.tensors import WordBatch
from offspan.explain.protocols import LearnsFrom
from offspan.scoring.spans import mistake_cost

_ROWS, _WIDTH, _HIDDEN = 2**17, 32, 64
_DROPOUT = 0.35


class TokenHead(nn.Module):
    """Scores each word twice for each task. Each score has its own loss, and they are averaged.

    Args:
        learns_from: What teaches it each task.
        width: That of the encoder's states.
    """

    def __init__(self, learns_from: Mapping[str, LearnsFrom], width: int) -> None:
        super().__init__()
        self.learns_from = learns_from
        self.spelling = nn.EmbeddingBag(_ROWS, _WIDTH, mode="sum")
        nn.init.normal_(self.spelling.weight, std=0.02)
        self.dropout = nn.Dropout(_DROPOUT)
        self.scorers = nn.ModuleList(
            SpanTagger(width) if source == "spans" else LocalScorer()
            for source in learns_from.values()
        )

    def forward(self, states: Tensor, words: WordBatch) -> dict[str, Tensor]:
        """From (rows, tokens, width) states to each task's (rows, words, 2) logits."""
        with torch.autocast(states.device.type, enabled=False):
            spelling_vectors = self._embed_spelling(words)
            states = states.to(self.spelling.weight.dtype)
            scorers = zip(self.learns_from, self.scorers, strict=True)
            return {task: scorer(spelling_vectors, states, words) for task, scorer in scorers}

    def start_from(self, task: str, marked_share: float) -> None:
        """Before training on spans, take this share of the words to be marked."""
        tagger = self.scorers[list(self.learns_from).index(task)]
        cast(SpanTagger, tagger).base_rate.data.fill_(torch.tensor(marked_share).logit(eps=1e-3))

    def _embed_spelling(self, words: WordBatch) -> Tensor:
        """(rows, words, width) vectors, which are 0 on padding."""
        counts = words.ngram_counts.flatten()
        weights = counts.to(self.spelling.weight.dtype).rsqrt()
        weights = weights.repeat_interleave(counts, output_size=len(words.ngrams))
        vectors = self.spelling(
            words.ngrams % _ROWS, counts.cumsum(0) - counts, self.dropout(weights)
        )
        spelling_vectors: Tensor = self.dropout(vectors).unflatten(0, words.ngram_counts.shape)
        return spelling_vectors


class LocalScorer(nn.Module):
    """Predicts a comment's label from one word, and from that word with its two neighbours.

    Outside its spans an abusive comment reads like a clean one, so these odds rise with the
    probability of being in a span. The encoder's states are not used, because each of them
    depends on the whole comment.
    """

    def __init__(self) -> None:
        super().__init__()
        self.alone = nn.Linear(_WIDTH, 1)
        self.neighbours = nn.Conv1d(_WIDTH, _HIDDEN, kernel_size=3, padding=1)
        self.output = nn.Linear(_HIDDEN, 1)

    def forward(self, spelling_vectors: Tensor, states: Tensor, words: WordBatch) -> Tensor:
        together = self.output(self.neighbours(spelling_vectors.mT).mT.relu())
        return torch.cat([self.alone(spelling_vectors), together], dim=2)


class SpanTagger(nn.Module):
    """Tags words twice: by an LSTM over their spelling and place, and by the encoder's states."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.place = nn.Linear(3, _WIDTH)
        self.lstm = nn.LSTM(_WIDTH, _HIDDEN, batch_first=True, bidirectional=True)
        self.read: Callable[[nn.LSTM, Tensor, Tensor], Tensor] = read_words  # export replaces it
        self.dropout = nn.Dropout(_DROPOUT)
        self.from_spelling = nn.Linear(2 * _HIDDEN + _WIDTH, 1)
        self.from_encoder = nn.Linear(width + 3, 1)
        nn.init.zeros_(self.from_encoder.weight)
        # Where one word in fifty is marked, a short fit would be spent on learning just that.
        self.base_rate = nn.Parameter(torch.zeros(()))

    def forward(self, spelling_vectors: Tensor, states: Tensor, words: WordBatch) -> Tensor:
        lengths = words.mask.sum(dim=1).clamp(min=1)
        place = _place(words, lengths).to(spelling_vectors.dtype)
        read = self.read(self.lstm, spelling_vectors + self.place(place), lengths)
        encoded = torch.cat([self.dropout(_word_means(states, words)), place], dim=2)
        spelling = torch.cat([self.dropout(read), spelling_vectors], dim=2)
        logits = [self.from_spelling(spelling), self.from_encoder(encoded)]
        return torch.cat(logits, dim=2) + self.base_rate


def read_words(lstm: nn.LSTM, vectors: Tensor, lengths: Tensor) -> Tensor:
    """The LSTM's (rows, words, width) states, on which a row's padding has no effect.

    Packing the rows would need their lengths on the host. So the backward direction reads a copy
    of each row that has its padding in front.
    """
    width = vectors.shape[1]
    places, padding = torch.arange(width, device=vectors.device), width - lengths[:, None]
    ending_last = vectors.take_along_dim(((places - padding) % width)[..., None], dim=1)
    as_given, shifted = lstm(torch.cat([vectors, ending_last]))[0].chunk(2)
    shifted_back = shifted.take_along_dim(((places + padding) % width)[..., None], dim=1)
    return torch.cat([as_given.chunk(2, dim=2)[0], shifted_back.chunk(2, dim=2)[1]], dim=2)


def word_loss(logits: Tensor, gold: Tensor, learns_from: LearnsFrom = "labels") -> Tensor:
    """The cross-entropy of (rows, words, scorers) logits, as a mean over the comments with gold.

    From labels, each comment weighs 1. From spans, each word has its `mistake_cost`.
    """
    known = gold >= 0
    wanted = gold.clamp(min=0)[..., None].expand_as(logits).to(logits.dtype)
    by_word = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").sum(2)
    cost = (
        mistake_cost((gold > 0).sum(dim=1))
        if learns_from == "spans"
        else 1 / known.sum(dim=1).clamp(min=1)
    )
    by_row = (by_word * known).sum(dim=1) * cost
    return by_row.sum() / known.any(dim=1).sum().clamp(min=1)


def _place(words: WordBatch, lengths: Tensor) -> Tensor:
    """(rows, words, 3): a word's size, how far along it stands, and the comment's length."""
    index = torch.arange(words.mask.shape[1], device=lengths.device)
    size = (words.ngram_counts.clamp(min=1) / 25).log()
    along = (index + 0.5) / lengths[:, None] - 0.5
    return torch.stack([size, along, (lengths / 10).log()[:, None].expand_as(along)], dim=2)


def _word_means(states: Tensor, words: WordBatch) -> Tensor:
    """(rows, words, width): the mean state of each word's tokens."""
    offset = torch.arange(states.shape[1], device=states.device) - words.token_starts[..., None]
    counts = words.token_counts[..., None]
    return ((offset >= 0) & (offset < counts)).to(states.dtype) @ states / counts.clamp(min=1)
