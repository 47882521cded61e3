"""Leaving the calling process as it was, which Lightning does not."""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import rich
import torch
from pytorch_lightning.utilities.seed import isolate_rng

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
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if (handler := signal.getsignal(number)) is not None:
                    undo.callback(signal.signal, number, handler)
        undo.callback(_restore_determinism, _determinism())
        undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        attention = torch.backends.cuda.cudnn_sdp_enabled()  # type: ignore[no-untyped-call]
        undo.callback(torch.backends.cuda.enable_cudnn_sdp, attention)
        # The progress bar sends rich's shared console to standard error.
        undo.callback(setattr, rich.get_console(), "__dict__", vars(rich.get_console()))
        yield


def _restore_environment(former: dict[str, str]) -> None:
    for name in os.environ.keys() - former.keys():
        del os.environ[name]
    os.environ.update({k: value for k, value in former.items() if os.environ.get(k) != value})


def _determinism() -> int:
    return torch.get_deterministic_debug_mode()


def _restore_determinism(former: int) -> None:
    if _determinism() != former:
        torch.set_deterministic_debug_mode(former)
