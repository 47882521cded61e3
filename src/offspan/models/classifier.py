"""The classifier: an encoder with a pooler and a head for each task."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol, cast

import torch
from torch import Tensor, nn

from offspan.errors import require
from offspan.models.batches import TokenBatch
from offspan.models.embeddings import PartlyTrainedEmbedding
from offspan.models.encoder import checkpoint_activations, load_encoder, longest_input
from offspan.models.heads import HEADS, Head
from offspan.models.ngrams import NgramModel
from offspan.models.poolers import new_pooler
from offspan.models.token_head import LearnsFrom, TokenHead
from offspan.models.tokenizer import WordTokenizer
from offspan.schema import Task
from offspan.text.cleaning import Cleaning


class Classifier(Protocol):
    """What labelling and explaining need from a model."""

    tasks: tuple[Task, ...]
    tokenizer: WordTokenizer

    @property
    def device(self) -> torch.device:
        """Where batches must be."""

    def probabilities(self, batch: TokenBatch) -> dict[str, Tensor]:
        """For each task, (rows, labels) probabilities."""

    def embed(self, ids: Tensor) -> Tensor:
        """(rows, tokens, width) word embeddings, without positions."""

    def targets(self, embeddings: Tensor, mask: Tensor, task: Task) -> Tensor:
        """(rows, targets) probabilities to explain, each higher the further from clean."""


@dataclass(frozen=True)
class Architecture:
    """All that is needed, beside an encoder, to build a classifier again.

    Attributes:
        token_head: The tasks that a token head scores words for, with what teaches it each.
        ngram_weight: The n-gram model's share of the label probabilities. At 0 there is none.
    """

    tasks: tuple[Task, ...]
    head: str
    pooler: str
    dropout: float
    max_tokens: int
    cleaning: Cleaning
    token_head: dict[str, LearnsFrom] = field(default_factory=dict, hash=False)
    ngram_weight: float = 0.0


class EncoderClassifier(nn.Module):
    """A Hugging Face encoder, by name or folder, under new heads."""

    def __init__(self, encoder: str, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.tasks = architecture.tasks
        self.encoder, pretrained_tokenizer = load_encoder(encoder)
        limit = longest_input(self.encoder)
        require(
            limit is None or architecture.max_tokens <= limit,
            f"{encoder} reads at most {limit} tokens. Pass --model.max_tokens {limit}.",
        )
        self.tokenizer = WordTokenizer(
            pretrained_tokenizer, architecture.max_tokens, architecture.cleaning
        )
        width = self.encoder.config.hidden_size
        new_head = HEADS[architecture.head]
        # A list, since a user's task name need not be a valid module name.
        self.heads = nn.ModuleList(
            new_head(task, new_pooler(architecture.pooler, width), width, architecture.dropout)
            for task in self.tasks
        )
        learns_from = architecture.token_head
        self.token_head = TokenHead(learns_from, width) if learns_from else None
        self.ngrams = NgramModel(self.tasks) if architecture.ngram_weight else None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def head(self, task: Task) -> Head:
        return cast(Head, self.heads[[each.name for each in self.tasks].index(task.name)])

    def set_thresholds(self, thresholds: Mapping[str, float | None]) -> None:
        """Flag at these probabilities from now on. Other tasks take the likeliest label."""
        self.tasks = tuple(replace(t, threshold=thresholds.get(t.name)) for t in self.tasks)
        self.architecture = replace(self.architecture, tasks=self.tasks)

    def forward(self, batch: TokenBatch) -> dict[str, Tensor]:
        """Each task's logits, by the encoder alone."""
        return self.logits_of(self.states(batch), batch.mask)

    def states(self, batch: TokenBatch) -> Tensor:
        """The encoder's (rows, tokens, width) output."""
        output = self.encoder(input_ids=batch.ids, attention_mask=batch.mask)
        return cast(Tensor, output.last_hidden_state)

    def logits_of(self, states: Tensor, mask: Tensor) -> dict[str, Tensor]:
        return {task.name: self.head(task)(states, mask) for task in self.tasks}

    def probabilities(self, batch: TokenBatch) -> dict[str, Tensor]:
        return self.with_ngrams(self.probabilities_of(self(batch)), batch)

    def with_ngrams(self, probabilities: dict[str, Tensor], batch: TokenBatch) -> dict[str, Tensor]:
        """The encoder's probabilities, averaged with the n-gram model's if there is one."""
        if self.ngrams is None:
            return probabilities
        votes = self.ngrams(self.tokenizer.spell(batch.ids.tolist()))
        weight = self.architecture.ngram_weight
        return {task: (1 - weight) * p + weight * votes[task] for task, p in probabilities.items()}

    def probabilities_of(self, logits: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """What `forward`'s logits mean."""
        return {t.name: self.head(t).log_probabilities(logits[t.name]).exp() for t in self.tasks}

    def embed(self, ids: Tensor) -> Tensor:
        embeddings: Tensor = self.encoder.get_input_embeddings()(ids)
        return embeddings

    def targets(self, embeddings: Tensor, mask: Tensor, task: Task) -> Tensor:
        # Given embeddings, RoBERTa counts positions in order rather than from the ids that are
        # not padding. So a padding baseline has the same positions as the real input.
        states = self.encoder(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state
        head = self.head(task)
        return head.targets(head(states, mask))

    def train_only_embeddings_of(self, token_ids: Iterable[int]) -> None:
        """Freeze every other row of the word embeddings."""
        table = self.encoder.get_input_embeddings()
        # A subclass may scale its output, which a plain lookup would lose.
        if type(table) is nn.Embedding:
            self.encoder.set_input_embeddings(PartlyTrainedEmbedding(table, token_ids))

    def checkpoint_gradients(self) -> None:
        """Recompute the encoder's activations in the backward pass instead of keeping them."""
        checkpoint_activations(self.encoder)
