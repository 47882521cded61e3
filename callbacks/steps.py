"""Seeding each training step, and reporting on the steps without making the device wait."""

import math
import time
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ProgressBar, RichProgressBar
from rich.console import Console
from torch import Tensor

from offspan.encoder.tensors import Batch
from offspan.errors import diverged
from offspan.output.progress import ProgressLines

from .context import is_fitting

_LOSS = "train/loss"


class StepSeeding(Callback):
    """Seeds each step by its place in the fit, since a checkpoint holds no random state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Batch, batch_idx: int
    ) -> None:
        place = [self.seed, trainer.current_epoch, batch_idx, trainer.global_rank]
        seed = int(np.random.SeedSequence(place).generate_state(1)[0])
        # `torch.manual_seed` would also queue a call, with a stack trace, for each absent device.
        torch.default_generator.manual_seed(seed)
        if (device := pl_module.device.type) != "cpu":
            torch.get_device_module(device).manual_seed(seed)


class TrainingLog(Callback):
    """Logs the mean losses, the learning rate and the speed, and stops a fit that has diverged.

    Reading a tensor stops the host until the device has caught up. So the losses stay on the
    device, and are read together at the logging interval and before anything is scored or saved.
    """

    def __init__(self) -> None:
        self._losses: dict[str, list[Tensor]] = defaultdict(list)
        self._comments = self._seconds = self._clock = self._learning_rate = 0.0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A resume in the middle of an epoch skips the next hook, and a sanity check comes earlier.
        self._seconds, self._clock = 0.0, time.perf_counter()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._clock = time.perf_counter()

    def on_train_batch_start(self, trainer: Trainer, *args: Any) -> None:
        # By the batch's end, the schedule has moved on. The light model's optimiser has no groups.
        if trainer.optimizers and (groups := trainer.optimizers[0].param_groups):
            self._learning_rate = groups[0].get("lr", 0.0)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, _: int
    ) -> None:
        if not outputs:  # The light model is solved at once, and has no steps.
            return
        losses = outputs.get("losses") or {"": outputs["loss"] * trainer.accumulate_grad_batches}
        for name, loss in losses.items():
            self._losses[name].append(loss)
        self._comments += _comments_in(trainer, batch)
        every = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if every and trainer.global_step % every == 0 and not trainer.fit_loop._should_accumulate():
            self._log(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._catch_up(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        loss = trainer.callback_metrics.get("val/loss")
        if loss is not None and not loss.isfinite():
            raise diverged(trainer.global_step)
        self._clock = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._catch_up(trainer)

    def on_save_checkpoint(self, trainer: Trainer, *args: Any) -> None:
        self._catch_up(trainer)

    def _catch_up(self, trainer: Trainer) -> dict[str, float]:
        """Each mean loss since the last log, over all processes. Every one must call this."""
        means: list[float] = []
        if self._losses:
            own = torch.stack([torch.stack(each).mean() for each in self._losses.values()])
            means = torch.as_tensor(trainer.strategy.reduce(own)).tolist()
        if not all(map(math.isfinite, means)):
            raise diverged(trainer.global_step)
        # The read has waited for the device, so the clock now covers all of the steps' work.
        started, self._clock = self._clock, time.perf_counter()
        self._seconds += self._clock - started
        return dict(zip(self._losses, means, strict=True))

    def _log(self, trainer: Trainer) -> None:
        losses = self._catch_up(trainer)
        logged = {
            _LOSS: sum(losses.values()),
            **{f"{_LOSS}/{name}": loss for name, loss in losses.items() if len(losses) > 1},
            "train/learning_rate": self._learning_rate,
            "train/comments_per_second": self._comments / self._seconds,
        }
        self._losses.clear()
        self._comments = self._seconds = 0.0
        # `LightningModule.log` would send each number to the device, and read it back.
        trainer.callback_metrics.update({key: torch.tensor(x) for key, x in logged.items()})
        trainer.progress_bar_metrics[_LOSS] = logged[_LOSS]
        trainer._logger_connector.log_metrics(logged)  # type: ignore[arg-type]


def progress_display() -> ProgressBar:
    """A bar for a terminal or a notebook, and plain lines for a job's log."""
    console = Console(stderr=True)
    return _Bar() if console.is_terminal or console.is_jupyter else _Lines()


class _Bar(RichProgressBar):
    """Lightning's bar, on standard error, with epochs counted from 1 as in our messages."""

    def __init__(self) -> None:
        super().__init__(refresh_rate=2, console_kwargs={"stderr": True})

    def get_metrics(self, trainer: Trainer, pl_module: LightningModule) -> dict[str, Any]:
        metrics = super().get_metrics(trainer, pl_module)
        metrics.pop("v_num", None)
        return metrics

    def _get_train_description(self, current_epoch: int) -> str:
        return f"Epoch {current_epoch + 1}/{self.trainer.max_epochs}"


class _Lines(ProgressBar):
    """A line about once a minute, from the first process."""

    _enabled = True

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        self._enabled = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        steps = int(trainer.estimated_stepping_batches)
        self._training = ProgressLines("Training", "steps", steps, trainer.global_step)
        self._comments = 0.0

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, _: int
    ) -> None:
        if not (self._enabled and outputs):
            return
        self._comments += _comments_in(trainer, batch)
        if self._training.is_due():
            logged = trainer.progress_bar_metrics.get(_LOSS)
            loss = logged or float(outputs["loss"]) * trainer.accumulate_grad_batches
            self._training.print(trainer.global_step, self._comments, f"loss {loss:.3f}")

    def on_validation_batch_start(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not batch_idx:
            job = "Validating" if is_fitting(trainer) else "Labelling"
            batches = sum(trainer._active_loop.max_batches)  # type: ignore[union-attr, arg-type]
            self._scoring, self._scored = ProgressLines(job, "batches", int(batches)), 0.0
        if self._enabled and self._scoring.is_due():
            self._scoring.print(batch_idx, self._scored)
        self._scored += _comments_in(trainer, batch)

    on_test_batch_start = on_predict_batch_start = on_validation_batch_start


def _comments_in(trainer: Trainer, batch: Batch) -> float:
    """Those of all processes together."""
    return len(batch.rows) * trainer.world_size / batch.weight if batch.weight else 0
