"""Seeding and timing each training step."""

import time
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.models.batches import MISSING, Batch


class StepSeeding(Callback):
    """Seeds each step by its place in the fit, since a checkpoint holds no random state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Batch, batch_idx: int
    ) -> None:
        place = [self.seed, trainer.current_epoch, batch_idx, trainer.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))


class Throughput(Callback):
    """Logs the comments trained on per second, by all processes together."""

    def __init__(self) -> None:
        self._started = 0.0

    def on_train_batch_start(self, *args: Any) -> None:
        self._started = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, _: int
    ) -> None:
        # Reading the tensor waits for the device, so it comes before reading the clock.
        own = int((batch.rows != MISSING).sum())
        whole = own * trainer.world_size / batch.weight if own else 0
        pl_module.log("train/comments_per_second", whole / (time.perf_counter() - self._started))
