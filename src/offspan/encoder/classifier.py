"""The classifier: an encoder with a pooler and a head for each task."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, cast

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from offspan import plugins
from offspan.encoder.backend import stored_ngrams
from offspan.encoder.cheap_training import PartlyTrainedEmbedding, prepared_mask
from offspan.encoder.heads import HEADS, Head, ThirdsHead, new_pooler
from offspan.encoder.loading import (
    ENCODER_FILE,
    LoadError,
    load_encoder,
    longest_input,
    save_pretrained,
)
from offspan.encoder.tensors import TokenBatch, WordBatch, WordTokenizer
from offspan.encoder.token_head import TokenHead
from offspan.encoder.torch_backend import ByTask, TorchBackend, usable_device
from offspan.errors import require, require_number
from offspan.explain.protocols import LearnsFrom
from offspan.explain.storage import HEADS_FILE, SavedModel, checking_settings, damaged
from offspan.explain.token_scores import SPAN_CERTAINTY
from offspan.light.label_model import ngrams_from
from offspan.schema import Task
from offspan.text.cleaning import Cleaning


@dataclass(frozen=True)
class Architecture:
    """All that is needed, beside an encoder, to build a classifier again.

    Attributes:
        token_head: The tasks that a token head scores words for, and what teaches it each.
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
    span_certainty: float = SPAN_CERTAINTY
    encoder_votes: int = 1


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
        self.encoder_votes = architecture.encoder_votes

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
        mask = prepared_mask(self.encoder, batch.mask) if self.training else batch.mask
        output = self.encoder(input_ids=batch.ids, attention_mask=mask)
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
        encoder = self.encoder
        require(
            encoder.supports_gradient_checkpointing,
            "This encoder has no gradient checkpointing. Turn --model.gradient_checkpointing off.",
        )
        # transformers renamed this method, and its later versions warn about the old name.
        enable = getattr(
            encoder, "activation_checkpointing_enable", encoder.gradient_checkpointing_enable
        )
        enable({"use_reentrant": False})

    def own_parts(self) -> dict[str, nn.Module]:
        """The modules that are not the encoder's, under the names of their files."""
        parts = {HEADS_FILE: self.heads, "token_head.safetensors": self.token_head}
        return {name: part for name, part in parts.items() if part is not None}

    def write(self, folder: Path) -> dict[str, Any]:
        save_pretrained(self.encoder, self.tokenizer.pretrained, folder)
        for name, part in self.own_parts().items():
            # Copies, since on a GPU an LSTM's weights share one block, which safetensors refuses.
            save_file({key: each.clone() for key, each in part.state_dict().items()}, folder / name)
        self.write_ngrams(folder)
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


def load(saved: SavedModel) -> EncoderClassifier:
    """The classifier, ready to predict."""
    folder, device = saved.folder, usable_device(saved.device)
    ngrams = stored_ngrams(saved)
    with checking_settings(folder):
        stored = {each.name: saved.settings[each.name] for each in fields(Architecture)}
        require_number("dropout", stored["dropout"], 0, 1)
        stored |= {"tasks": saved.tasks, "cleaning": Cleaning(**stored["cleaning"])}
        architecture = Architecture(**stored)
    if plugins.is_class_path(architecture.pooler):
        plugins.require_allowed(architecture.pooler, saved.allowed)
    (folder / ENCODER_FILE).stat()  # without it, transformers would look for a pickle
    try:
        classifier = EncoderClassifier(str(folder), architecture)
    except LoadError as error:
        raise damaged(folder, error.__cause__ or error) from error
    for name, part in classifier.own_parts().items():
        part.load_state_dict(load_file(folder / name))
    classifier.ngrams = ngrams
    return classifier.eval().to(device)
