"""A callback that measures a command from inside, added with `--trainer.callbacks+`."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

REPORT = "probe.json"
BATCHES = "batches.pt"


class Probe(Callback):
    """Writes each step's loss, the last epoch's speed and batches, and the peak memory.

    The first epoch is slow, because it allocates memory, loads kernels and may compile.

    Args:
        kill_at_step: Kill the process at this step, unless the fit has been resumed.
    """

    def __init__(self, kill_at_step: int | None = None) -> None:
        self.kill_at_step = kill_at_step
        self.losses: list[torch.Tensor] = []
        self.batches: list[tuple[torch.Tensor, ...]] = []
        self.rate: float | None = None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.batches, self._started = [], clock(pl_module.device.type)

    def on_train_batch_start(self, trainer: Trainer, *args: Any) -> None:
        if trainer.global_step == self.kill_at_step and trainer.ckpt_path is None:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, _: int
    ) -> None:
        self.losses.append(outputs["loss"])
        self.batches.append((*batch.tokens, *batch.labels.values()))
        if trainer.is_last_batch:
            comments = trainer.world_size * sum(len(ids) for ids, *_ in self.batches)
            self.rate = comments / (clock(pl_module.device.type) - self._started)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.is_global_zero:
            losses, device = list(map(float, self.losses)), trainer.strategy.root_device.type
            report = {"losses": losses, "rate": self.rate, "peak_mb": peak_mb(device)}
            Path(trainer.default_root_dir, REPORT).write_text(json.dumps(report), "utf-8")
            if self.batches:
                torch.save(self.batches, Path(trainer.default_root_dir, BATCHES))


def clock(device: str) -> float:
    """The time at which the device has done all that it was given."""
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_mb(device: str) -> float | None:
    """The most that this process has held: in tensors on its GPU, or else in RAM on Linux."""
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e6
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
