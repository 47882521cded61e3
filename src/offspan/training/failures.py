"""Ending every process of a job when one fails or is stopped, with one short message."""

import os
import re
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import distributed

from offspan.callbacks import Stopped
from offspan.errors import OffspanError, first_line
from offspan.output.terminal import messages
from offspan.training.cluster import requeue

_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory", re.IGNORECASE)
_LOST_PEER = re.compile(r"Connection (closed|reset) by peer|Broken pipe|remote process exited")
_TRAINER_SETTING = re.compile(r"val_check_interval|in Lightning, but")
_SECONDS_TO_WAIT_FOR_RANK_ZERO = 5


@contextmanager
def ending_together(trainer: Trainer) -> Iterator[None]:
    """Translate the failures that a user can fix, and leave no process waiting.

    A failure raises as usual when the job is one process. With several, it ends the process.
    """
    try:
        yield
    except Stopped as stop:
        environment = trainer._accelerator_connector.cluster_environment
        may_requeue = getattr(environment, "auto_requeue", True)
        if stop.asks_for_requeue and may_requeue and trainer.is_global_zero:
            requeue()
        raise
    except SystemExit as ending:
        # This is Lightning's answer to a second Ctrl-C, which finds each process at another point.
        if isinstance(ending.__context__, KeyboardInterrupt) and _has_peers(trainer):
            _exit_at_once(trainer, 128 + signal.SIGINT)
        raise
    except Exception as error:
        explanation = _explained(error)
        if _has_peers(trainer):
            _report(trainer, explanation)
            _exit_at_once(trainer, 1)
        _kill_children(trainer)
        if explanation is None:
            raise
        raise OffspanError(explanation) from error


def _has_peers(trainer: Trainer) -> bool:
    return trainer.world_size > 1 and distributed.is_initialized()


def _report(trainer: Trainer, explanation: str | None) -> None:
    if explanation is None:
        traceback.print_exc()
        return
    if not trainer.is_global_zero:
        # If all processes fail alike, the first one reports it and ends the others meanwhile.
        time.sleep(_SECONDS_TO_WAIT_FOR_RANK_ZERO)
    messages().print(f"error: {explanation}")


def _exit_at_once(trainer: Trainer, status: int) -> NoReturn:
    """Skip the exit handlers. Under NCCL, Lightning's handler blocks while a peer waits."""
    sys.stdout.flush()
    sys.stderr.flush()
    _kill_children(trainer)
    os._exit(status)


def _kill_children(trainer: Trainer) -> None:
    """Lightning would leave the processes that it started running."""
    if launcher := trainer.strategy.launcher:
        # Windows has no SIGKILL, and there SIGTERM cannot be caught.
        launcher.kill(getattr(signal, "SIGKILL", signal.SIGTERM))


def _explained(error: Exception) -> str | None:
    if isinstance(error, OffspanError):
        return str(error)
    bad_value = isinstance(error, ValueError) and _TRAINER_SETTING.search(str(error))
    if isinstance(error, MisconfigurationException) or bad_value:
        return f"{first_line(error)}\nCheck the --trainer.* settings."
    message = str(error) if isinstance(error, RuntimeError) else ""
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(message):
        return (
            "Out of memory. Pass --model.gradient_checkpointing true. Or, in a new --run_dir, "
            "halve --data.batch_size and double --trainer.accumulate_grad_batches, or lower "
            "--model.max_tokens."
        )
    if _LOST_PEER.search(message):
        return "Another process of this job has ended. Resume with --ckpt_path last."
    return None
