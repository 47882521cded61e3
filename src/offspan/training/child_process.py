"""Running a job of several processes from Python.

Lightning would start the other processes by running the caller's script again, and it cannot do so
in a notebook. The job therefore runs as an `offspan` command, which is safe to start again.
"""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence

import torch
from jsonargparse import Namespace

from offspan.errors import OffspanError
from offspan.training.cluster import starts_own_processes

_LINES_KEPT = 20


def starts_processes(trainer: Namespace) -> bool:
    """Whether Lightning would start more processes for a Trainer with these settings."""
    if "LOCAL_RANK" in os.environ or not starts_own_processes():
        return False  # torchrun or srun has started them already.
    devices = trainer.devices
    if str(devices) in ("auto", "-1"):
        devices = 1 if trainer.accelerator == "cpu" else torch.cuda.device_count()
    several = len(devices) > 1 if isinstance(devices, list) else str(devices) not in ("0", "1")
    return bool(several or trainer.num_nodes > 1 or trainer.strategy != "auto")


def run_in_child(command: str, arguments: Sequence[str]) -> None:
    """Run an `offspan` command, show what it prints, and raise if it fails."""
    # The child must find the caller's own classes too.
    paths = os.pathsep.join(path or os.curdir for path in sys.path)
    last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
    with subprocess.Popen(
        [sys.executable, "-m", "offspan", command, *arguments],
        env={**os.environ, "PYTHONPATH": paths, "PYTHONIOENCODING": "utf-8"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as child:
        assert child.stdout is not None
        try:
            for line in child.stdout:
                last_lines.append(line)
                print(line, end="", file=sys.stderr)
        except BaseException:
            child.terminate()  # A fit saves its checkpoint before it stops.
            print(child.communicate()[0], end="", file=sys.stderr)
            raise
    if child.returncode:
        _, marker, message = "".join(["\n", *last_lines]).rpartition("\nerror: ")
        ending = f"`offspan {command}` ended with status {child.returncode}. See its output above."
        raise OffspanError(message.strip() if marker else ending)
