"""What every DataModule shares: batching by length, and dividing batches among processes."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol, cast

import numpy as np
from pytorch_lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader

from offspan.backends.folder import TrainedBackend
from offspan.corpora.corrections import repeated, rows_for_ngrams
from offspan.corpora.disguised_copies import disguised_copies
from offspan.errors import require, require_number
from offspan.explain.protocols import LearnsFrom
from offspan.models.batches import Batch
from offspan.models.classifier import Classifier
from offspan.schema import Comment

from .loading import CommentBatches, ResumingSampler
from .sampling import TrainingOrder, batches_by_length, training_shares
from .source import CommentSource, Split
from .texts import TextBatches

_MIN_EVALUATION_BATCH = 32


class _Module(Protocol):
    """What the rows and batches depend on in the module that is being trained."""

    classifier: TrainedBackend
    part_penalty: float | None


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
    ) -> None:
        super().__init__()
        require(batch_size > 0, f"data.batch_size is {batch_size}. It must be at least 1.")
        require(
            epoch_rows is None or epoch_rows > 0,
            f"data.epoch_rows is {epoch_rows}. It must be at least 1, or null for every row.",
        )
        require_number("data.disguised_share", disguised_share, 0, 1)
        if fold:
            self.cleaning = replace(self.cleaning, fold=True)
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
        """The training comments, their disguised copies, and an epoch's repeats of corrections."""
        return [*self._rows_to_draw(), *self._repeats()]

    def some_training_rows(self, most: int) -> Sequence[Comment]:
        """As `training_rows`, for a model that is solved at once on at most so many of them."""
        rows = self._rows_to_draw()
        rows = random.Random(self.seed).sample(rows, most) if len(rows) > most else rows
        return [*rows, *self._repeats_for_ngrams(len(rows))]

    def training_token_ids(self) -> set[int]:
        """Every token that training reads, those around and after a comment included."""
        batches = self._batches_of("train")
        tokenizer = batches.tokenizer
        return {*tokenizer.prefix, *tokenizer.suffix}.union(*batches.ids)

    def train_dataloader(self) -> DataLoader[Batch]:
        always = len(self._repeats())
        if not self._model_reads_tokens:  # such a model is solved on all its rows at once
            texts = TextBatches(self._some_comments("train"), self.tasks)
            count = len(texts.comments) - always
            drawn = np.random.default_rng(self.seed).permutation(count)[: self.epoch_rows]
            rows = np.append(np.sort(drawn), count + np.arange(always))
            return DataLoader(texts, batch_size=None, sampler=[rows])
        batches = self._batches_of("train")
        to_draw = batches.comments[: len(batches.comments) - always]
        order = TrainingOrder(
            batches.lengths,
            self.batch_size,
            epoch_rows=self.rows_in_an_epoch(len(to_draw)),
            seed=self.seed,
            shares=training_shares(to_draw, self.tasks, self.balance),
            always=always,
        )
        return DataLoader(batches, batch_size=None, sampler=ResumingSampler(order, self._trainer))

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._evaluation_loader("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self._evaluation_loader("predict")

    @property
    def _trainer(self) -> Trainer:
        assert self.trainer is not None, "batches are made for the model of a Trainer"
        return self.trainer

    @property
    def _module(self) -> _Module:
        return cast(_Module, self._trainer.lightning_module)

    @property
    def _model_reads_tokens(self) -> bool:
        return hasattr(self._module.classifier, "tokenizer")

    @property
    def _learns_from(self) -> Mapping[str, LearnsFrom]:
        return self._module.classifier.learns_from

    def _rows_to_draw(self) -> Sequence[Comment]:
        rows = self.comments("train")
        if not self.disguised_share:
            return rows
        return [*rows, *disguised_copies(rows, self.disguised_share, self.seed)]

    def _repeats(self) -> Sequence[Comment]:
        epoch_rows = self.rows_in_an_epoch(len(self.comments("train")))
        if self.trainer and not self._model_reads_tokens:
            return self._repeats_for_ngrams(epoch_rows)
        return repeated(self.corrected_comments(), epoch_rows)

    def _repeats_for_ngrams(self, other_rows: int) -> Sequence[Comment]:
        by_parts = self.trainer is not None and self._module.part_penalty is not None
        return rows_for_ngrams(self.corrected_comments(), self.tasks, other_rows, by_parts)

    def _some_comments(self, split: Split) -> Sequence[Comment]:
        comments = self.training_rows() if split == "train" else self.comments(split)
        require(bool(comments), f"The {split} set has no comments. Add some to its file.")
        return comments

    def _evaluation_loader(self, split: Split) -> DataLoader[Batch]:
        batches = (
            self._batches_of(split)
            if self._model_reads_tokens
            else TextBatches(self._some_comments(split), self.tasks)
        )
        order = batches_by_length(batches.lengths, self.evaluation_batch_size)
        return DataLoader(batches, batch_size=None, sampler=order)

    def _batches_of(self, split: Split) -> CommentBatches:
        trainer = self._trainer
        tokenizer = cast(Classifier, self._module.classifier).tokenizer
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
