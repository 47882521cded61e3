"""Callbacks that make a real fit fail at a chosen step."""

import atexit
import os
import signal
import threading

import psutil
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
        elif self.fault == "memory under NCCL":
            # There, Lightning's exit handler blocks for as long as another process waits.
            atexit.register(threading.Event().wait)
            batch.rows.new_empty(2**58)
        elif self.fault == "lost W&B":
            end_wandb_helper()
        elif self.fault == "pre-emption":  # a scheduler signals every process of the job
            end_wandb_helper()
            os.kill(os.getpid(), signal.SIGTERM)
        elif self.fault == "power cut":
            os.killpg(0, signal.SIGKILL)
        else:
            os.kill(os.getpid(), getattr(signal, self.fault))


def end_wandb_helper():
    children = [each for each in psutil.Process().children() if each.status() != "zombie"]
    (helper,) = [each for each in children if each.name() == "wandb-core"]
    helper.terminate()
    helper.wait()


def at_step(step, fault, rank=0):
    """The setting that adds the callback."""
    settings = {"step": step, "fault": fault, "rank": rank}
    return {"trainer.callbacks+": {"class_path": f"{__name__}.AtStep", "init_args": settings}}
