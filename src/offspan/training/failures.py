"""Ending every process of a job when one fails, with one short message."""

import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from offspan.errors import OffspanError, first_line

_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory", re.IGNORECASE)
_LOST_PEER = re.compile(r"Connection (closed|reset) by peer|Broken pipe")
_TRAINER_SETTING = re.compile(r"val_check_interval|in Lightning, but")
_SECONDS_FOR_THE_FIRST_TO_SPEAK = 5


@contextmanager
def ending_together(trainer: Trainer) -> Iterator[None]:
    """Translate the failures that a user can fix, and leave no process waiting."""
    try:
        yield
    except Exception as error:
        # Lightning would leave the processes that it started running.
        if launcher := trainer.strategy.launcher:
            launcher.kill(signal.SIGKILL)
        known = _explained(error)
        if known is None:
            raise
        if not trainer.is_global_zero:
            # If all fail alike, the first process says so and ends the others meanwhile.
            time.sleep(_SECONDS_FOR_THE_FIRST_TO_SPEAK)
        raise OffspanError(known) from error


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
