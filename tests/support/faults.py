"""Callbacks that make a real fit fail at a chosen step."""

import os
import signal

from pytorch_lightning import Callback


class AtStep(Callback):
    """Acts on one rank, just before the given step is taken."""

    def __init__(self, step: int, fault: str, rank: int = 0):
        self.step = step
        self.fault = fault
        self.rank = rank

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if (trainer.global_step, trainer.global_rank) != (self.step, self.rank):
            return
        self.step = -1  # with accumulation, a step has several batches
        if self.fault == "nan":
            pl_module.classifier.heads[0].output.bias.data.fill_(float("nan"))
        elif self.fault == "memory":
            batch.rows.new_empty(2**58)
        elif self.fault == "power cut":
            os.killpg(0, signal.SIGKILL)
        else:
            os.kill(os.getpid(), getattr(signal, self.fault))


def at_step(step, fault, rank=0):
    """The setting that adds the callback."""
    settings = {"step": step, "fault": fault, "rank": rank}
    return {"trainer.callbacks+": {"class_path": f"{__name__}.AtStep", "init_args": settings}}
