"""The processes of a run: who starts them, how they end together, and what Lightning leaves."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import rich
import torch
from jsonargparse import Namespace
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import (
    LSFEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.seed import isolate_rng
from torch import distributed

from offspan.callbacks import Stopped
from offspan.encoder.threads import follow_cpu_quota
from offspan.errors import OffspanError, first_line, warn
from offspan.output.terminal import messages

# This advice does not apply: batches are tokenized ahead, scores are already summed over the
# processes, the sampler resumes by itself, and run folders are checked before a fit.
_NEEDLESS_WARNINGS = (
    r".*does not have many workers",
    r".*`(LightningModule.configure_optimizers|training_step)` returned `None`",
    r".*is smaller than the logging interval",
    r".*It is recommended to use `self.log\(.*sync_dist=True",
    r".*resuming from a checkpoint that ended before the epoch ended",
    r".*Checkpoint directory .* exists and is not empty",
    r".*Be aware that when using `ckpt_path`",
    r".*isinstance\(treespec, LeafSpec\)",
    r'install "ipywidgets"',  # Without it, a notebook still shows a line for each validation.
    r"\s*Changing class_path",  # overlays/light keeps the threshold, as jsonargparse 4 does.
)
# The random generators belong to the whole process, so threads must take turns.
_TURN = threading.RLock()
# Each is set by one kind of mpirun. Lightning would import mpi4py to find out, which can hang or
# fail on a machine that has the package but no working MPI.
_MPI_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK")
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory", re.IGNORECASE)
_LOST_PEER = re.compile(r"Connection (closed|reset) by peer|Broken pipe|remote process exited")
_TRAINER_SETTING = re.compile(r"val_check_interval|in Lightning, but")
_SECONDS_TO_WAIT_FOR_RANK_ZERO = 5


@contextmanager
def borrowed_process() -> Iterator[None]:
    """Quieten Lightning inside the block, and undo its changes to the process afterwards."""
    with _TURN, warnings.catch_warnings(), isolate_rng(include_cuda=False), ExitStack() as undo:
        for pattern in _NEEDLESS_WARNINGS:
            warnings.filterwarnings("ignore", pattern)
        for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        undo.callback(_restore_environment, dict(os.environ))
        follow_cpu_quota()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if (handler := signal.getsignal(number)) is not None:
                    undo.callback(signal.signal, number, handler)
        undo.callback(_restore_determinism, torch.get_deterministic_debug_mode())
        undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        attention = torch.backends.cuda.cudnn_sdp_enabled()  # type: ignore[no-untyped-call]
        undo.callback(torch.backends.cuda.enable_cudnn_sdp, attention)
        # The progress bar sends rich's shared console to standard error.
        undo.callback(setattr, rich.get_console(), "__dict__", vars(rich.get_console()))
        yield


def starts_own_processes() -> bool:
    """Whether this process is alone, so that it must start one for each further device."""
    if TorchElasticEnvironment.detect() or _is_one_of_srun_tasks():
        return False
    if os.environ.get("SLURM_NTASKS") == "1":  # srun may set the MPI variables for a lone task
        return True
    return not (LSFEnvironment.detect() or any(name in os.environ for name in _MPI_VARIABLES))


def launched_layout() -> dict[str, int]:
    """The processes that `torchrun` or `srun` has started, as arguments of the Trainer."""
    if TorchElasticEnvironment.detect():
        on_this_node = int(os.environ["LOCAL_WORLD_SIZE"])
        return {"devices": on_this_node, "num_nodes": int(os.environ["WORLD_SIZE"]) // on_this_node}
    if _is_one_of_srun_tasks():
        nodes = int(os.environ["SLURM_NNODES"])
        return {"devices": int(os.environ["SLURM_NTASKS"]) // nodes, "num_nodes": nodes}
    return {}


def starts_processes(trainer: Namespace) -> bool:
    """Whether Lightning would start more processes for a Trainer with these settings."""
    if "LOCAL_RANK" in os.environ or not starts_own_processes():
        return False  # torchrun or srun has started them already.
    devices = trainer.devices
    if str(devices) in ("auto", "-1"):
        devices = 1 if trainer.accelerator == "cpu" else torch.cuda.device_count()
    several = len(devices) > 1 if isinstance(devices, list) else str(devices) not in ("0", "1")
    return bool(several or trainer.num_nodes > 1 or trainer.strategy != "auto")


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
            _requeue()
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


def _restore_environment(former: dict[str, str]) -> None:
    for name in os.environ.keys() - former.keys():
        del os.environ[name]
    os.environ.update({k: value for k, value in former.items() if os.environ.get(k) != value})


def _restore_determinism(former: int) -> None:
    if torch.get_deterministic_debug_mode() != former:
        torch.set_deterministic_debug_mode(former)


def _requeue() -> None:
    """Put this SLURM job back in the queue. Outside SLURM, do nothing."""
    job = os.environ.get("SLURM_JOB_ID")
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    if not job:
        return
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
    except (OSError, subprocess.CalledProcessError):
        warn(f"`scontrol requeue {job}` failed. Submit the job again.")


def _is_one_of_srun_tasks() -> bool:
    # A batch script sees the job's number of tasks too, but only srun starts those tasks.
    in_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    has_several = os.environ.get("SLURM_NTASKS", "1") != "1"
    return has_several and not in_script and SLURMEnvironment.detect()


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
