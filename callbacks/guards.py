"""Ending a fit on every process at the same step when a signal arrives."""

import signal
import threading
from types import FrameType
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import distributed

from .context import is_fitting

# A scheduler sends SIGUSR1 shortly before the time limit. Windows has no such signal.
_REQUEUE = getattr(signal, "SIGUSR1", None)
_STOP_SIGNALS = tuple(filter(None, (signal.SIGINT, signal.SIGTERM, _REQUEUE)))


class Stopped(SystemExit):
    """A signal ended the fit, after a checkpoint. The exit status is the shell's for it."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.asks_for_requeue = number == _REQUEUE


class SignalWatch:
    """Records a stop signal for the loop to act on. A second Ctrl-C interrupts at once.

    It replaces Lightning's handlers, which save or communicate in the middle of a step.
    """

    def __init__(self) -> None:
        self.received = 0
        self._former: dict[int, Any] = {}

    def start(self, trainer: Trainer) -> None:
        lightnings = trainer._signal_connector
        self.received = signal.SIGTERM if lightnings.received_sigterm else 0
        lightnings.received_sigterm = False
        # Before each step, every process would wait for its device to hear of that flag.
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
        if threading.current_thread() is threading.main_thread():
            self._former = {number: signal.signal(number, self._record) for number in _STOP_SIGNALS}

    def stop(self) -> None:
        while self._former:
            signal.signal(*self._former.popitem())

    def _record(self, number: int, frame: FrameType | None) -> None:
        if self.received == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number


class PromptTermination(Callback):
    """Lets SIGTERM end `validate`, `test` and `predict`, which Lightning would run to the end."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # Lightning has not yet replaced the process's own handler.
        self._handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not is_fitting(trainer) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)

    on_test_start = on_predict_start = on_validation_start


def agree(trainer: Trainer, *numbers: int) -> list[int]:
    """The largest of each number over the processes. Every process must call this."""
    if trainer.world_size == 1:
        return list(numbers)
    shared = torch.tensor(numbers, dtype=torch.long, device=trainer.strategy.root_device)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.tolist()
