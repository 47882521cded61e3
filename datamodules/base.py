"""What every DataModule shares: batching by length, and dividing batches among processes."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from pytorch_lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader

from offspan.encoder.torch_backend import TorchBackend
from offspan.errors import require, require_number
from offspan.explain.protocols import LearnsFrom
from offspan.explain.storage import TrainedBackend
from offspan.schema import Comment
from offspan.text.disguises import disguised_copies

from .batches import (
    CommentBatches,
    TextBatches,
    TrainingBatches,
    TrainingOrder,
    batches_by_length,
    training_shares,
)
from .source import CommentSource, Split

_MIN_EVALUATION_BATCH = 32


class CommentDataModule(LightningDataModule, CommentSource):
    """Comments with labels, in batches for the model that is being trained.

    Args:
        batch_size: Comments in a batch, over all devices together.
        epoch_rows: Cut each epoch to this many rows. The next epoch goes on with other rows.
        balance: Draw a task, then one of its classes, then a comment of that class.
        sample: Use the embedded, model-labelled sample in place of the corpus.
        seed: Decides the data's order and augmentation.
        fold: Undo disguised spellings, and find words by more than the spaces between them. The
            saved model then reads all text so.
        disguised_share: Also train on a disguised copy of this share of the labelled comments.
        only_words: Do not read links, mentions, numbers, times or friendly emoji. The saved model
            then reads all text so.
    """

    def __init__(
        self,
        batch_size: int = 64,
        epoch_rows: int | None = None,
        balance: bool = False,
        sample: bool = False,
        seed: int = 0,
        fold: bool = False,
        disguised_share: float = 0.0,
        only_words: bool = False,
    ) -> None:
        super().__init__()
        require(batch_size > 0, f"data.batch_size is {batch_size}. It must be at least 1.")
        require(
            epoch_rows is None or epoch_rows > 0,
            f"data.epoch_rows is {epoch_rows}. It must be at least 1, or null for every row.",
        )
        require_number("data.disguised_share", disguised_share, 0, 1)
        asked = {"fold": fold, "only_words": only_words}
        self.cleaning = replace(self.cleaning, **{name: on for name, on in asked.items() if on})
        self.disguised_share = disguised_share
        self.batch_size = batch_size
        self.evaluation_batch_size = max(batch_size, _MIN_EVALUATION_BATCH)
        self.epoch_rows = epoch_rows
        self.balance = balance
        self.sample = sample
        self.seed = seed
        self._batches: dict[Split, CommentBatches] = {}

    def needs_a_gpu(self) -> bool:
        """Whether a fit would take hours on a CPU."""
        return not self.sample and self.epoch_rows is None

    def rows_in_an_epoch(self, rows: int) -> int:
        """How many rows an epoch draws from a training set of this size."""
        return min(rows, self.epoch_rows or rows)

    def count_long_comments(self, split: Split) -> int:
        """How many comments of a split have more tokens than a batch takes."""
        if not self._model_reads_tokens:
            return 0
        return sum(self._batches_of(split).is_long[: len(self.comments(split))])

    def training_rows(self) -> Sequence[Comment]:
        """The training comments, and their disguised copies."""
        rows = self.comments("train")
        if not self.disguised_share:
            return rows
        return [*rows, *disguised_copies(rows, self.disguised_share, self.seed)]

    def some_training_rows(self, most: int) -> Sequence[Comment]:
        """As `training_rows`, for a model that is solved at once on at most so many of them."""
        rows = self.training_rows()
        return random.Random(self.seed).sample(rows, most) if len(rows) > most else rows

    def training_token_ids(self) -> set[int]:
        """Every token that training reads, those around and after a comment included."""
        batches = self._batches_of("train")
        tokenizer = batches.tokenizer
        return {*tokenizer.prefix, *tokenizer.suffix}.union(*batches.ids)

    def train_dataloader(self) -> Iterable[Any]:
        if not self._model_reads_tokens:  # such a model is solved on all its rows at once
            rows = self._some_comments("train")
            texts = TextBatches(rows, self.tasks, self.balance, self.comments("val"))
            drawn = np.random.default_rng(self.seed).permutation(len(texts.comments))
            return DataLoader(texts, batch_size=None, sampler=[np.sort(drawn[: self.epoch_rows])])
        batches = self._batches_of("train")
        order = TrainingOrder(
            batches.lengths,
            self.batch_size,
            epoch_rows=self.rows_in_an_epoch(len(batches.comments)),
            seed=self.seed,
            shares=training_shares(batches.comments, self.tasks, self.balance),
        )
        return TrainingBatches(batches, order, self._trainer)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("predict")

    @property
    def _trainer(self) -> Trainer:
        assert self.trainer is not None, "batches are made for the model of a Trainer"
        return self.trainer

    @property
    def _classifier(self) -> TrainedBackend:
        return cast(TrainedBackend, self._trainer.lightning_module.classifier)

    @property
    def _model_reads_tokens(self) -> bool:
        return hasattr(self._classifier, "tokenizer")

    @property
    def _learns_from(self) -> Mapping[str, LearnsFrom]:
        return self._classifier.learns_from

    def _some_comments(self, split: Split) -> Sequence[Comment]:
        comments = self.training_rows() if split == "train" else self.comments(split)
        require(bool(comments), f"The {split} set has no comments. Add some to its file.")
        return comments

    def _evaluation_loader(self, split: Split) -> DataLoader[Any]:
        batches: CommentBatches | TextBatches = (
            self._batches_of(split)
            if self._model_reads_tokens
            else TextBatches(self._some_comments(split), self.tasks)
        )
        order = batches_by_length(batches.lengths, self.evaluation_batch_size)
        return DataLoader(batches, batch_size=None, sampler=order)

    def _batches_of(self, split: Split) -> CommentBatches:
        trainer = self._trainer
        tokenizer = cast(TorchBackend, self._classifier).tokenizer
        if split not in self._batches or self._batches[split].tokenizer is not tokenizer:
            self._batches[split] = CommentBatches(
                self._some_comments(split),
                self.tasks,
                tokenizer,
                self.positions(),
                trainer.global_rank,
                trainer.world_size,
                self._learns_from if split == "train" else None,
            )
        return self._batches[split]
