"""The classifier: an encoder with a pooler and a head for each task."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

import torch
from safetensors import numpy as numpy_files
from safetensors.torch import save_file
from torch import Tensor, nn

from offspan.backends.folder import HEADS_FILE
from offspan.backends.linear import NGRAMS_FILE, ngrams_from
from offspan.backends.torch import ByTask, TorchBackend
from offspan.errors import require
from offspan.models.architecture import Architecture
from offspan.models.batches import TokenBatch, WordBatch
from offspan.models.embeddings import PartlyTrainedEmbedding
from offspan.models.encoder import (
    checkpoint_activations,
    load_encoder,
    longest_input,
    save_pretrained,
)
from offspan.models.heads import HEADS, Head, ThirdsHead
from offspan.models.poolers import new_pooler
from offspan.models.token_head import TokenHead
from offspan.models.tokenizer import WordTokenizer
from offspan.schema import Task

__all__ = ["Architecture", "Classifier", "EncoderClassifier"]

Classifier = TorchBackend
"""What an outside explainer is given by a model that runs on torch."""


class EncoderClassifier(TorchBackend):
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
        self.learns_from = architecture.token_head
        self.token_head = TokenHead(self.learns_from, width) if self.learns_from else None
        self.ngram_weight = architecture.ngram_weight

    @property
    def span_certainty(self) -> float:  # type: ignore[override]
        return self.architecture.span_certainty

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

    def outputs(
        self, tokens: TokenBatch, words: WordBatch | None = None
    ) -> tuple[ByTask, ByTask, ByTask]:
        states = self.states(tokens)
        word_logits = self.token_head(states, words) if self.token_head and words else {}
        return *self.head_outputs(states, tokens.mask), word_logits

    def head_outputs(self, states: Tensor, mask: Tensor) -> tuple[ByTask, ByTask]:
        """Each task's probabilities, and those of its thirds if it predicts them."""
        logits = self.logits_of(states, mask)
        thirds = {
            head.task.name: head.targets(logits[head.task.name])
            for head in self.heads
            if isinstance(head, ThirdsHead)
        }
        return self.probabilities_of(logits), thirds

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

    def own_parts(self) -> dict[str, nn.Module]:
        """The modules that are not the encoder's, under the names of their files."""
        parts = {HEADS_FILE: self.heads, "token_head.safetensors": self.token_head}
        return {name: part for name, part in parts.items() if part is not None}

    def write(self, folder: Path) -> dict[str, Any]:
        save_pretrained(self.encoder, self.tokenizer.pretrained, folder)
        for name, part in self.own_parts().items():
            # Copies, since on a GPU an LSTM's weights share one block, which safetensors refuses.
            save_file({key: each.clone() for key, each in part.state_dict().items()}, folder / name)
        if self.ngrams:
            numpy_files.save_file(dict(self.ngrams.arrays()), folder / NGRAMS_FILE)
        return {"backend": "torch", **asdict(self.architecture)}

    # The n-gram model is no torch module, but a checkpoint must hold it.

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, array in (self.ngrams.arrays() if self.ngrams else {}).items():
            destination[f"{prefix}ngrams.{name}"] = torch.tensor(array)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        start = f"{prefix}ngrams."
        own = {k.removeprefix(start): t for k, t in state_dict.items() if k.startswith(start)}
        if own:
            self.ngrams = ngrams_from(self.tasks, {k: t.cpu().numpy() for k, t in own.items()})
