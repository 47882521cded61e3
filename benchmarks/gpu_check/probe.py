"""A callback that measures a command from inside, added with `--trainer.callbacks+`."""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

REPORT = "probe.json"


class Probe(Callback):
    """Writes each step's loss, the speed and the peak memory to the run folder.

    Args:
        kill_at_step: Kill the process at this step, unless the fit has been resumed.
    """

    def __init__(self, kill_at_step: int | None = None) -> None:
        self.kill_at_step = kill_at_step
        self.losses: list[float] = []
        self.rates: list[float] = []

    def on_train_batch_start(self, trainer: Trainer, *args: Any) -> None:
        if trainer.global_step == self.kill_at_step and trainer.ckpt_path is None:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self.losses.append(float(trainer.callback_metrics["train/loss"]))
        self.rates.append(float(trainer.callback_metrics["train/comments_per_second"]))

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.is_global_zero:
            device = trainer.strategy.root_device.type
            report = {"losses": self.losses, "rates": self.rates, "peak_mb": peak_mb(device)}
            Path(trainer.default_root_dir, REPORT).write_text(json.dumps(report), "utf-8")


def peak_mb(device: str) -> float | None:
    """The most that this process has held: in tensors on its GPU, or else in RAM on Linux."""
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e6
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
