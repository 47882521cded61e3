"""Running a job's commands, each as a process of its own.

That frees a run's memory, lets the grid outlive a crash, and gives DDP a command to start again.
"""

import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from types import FrameType

from filelock import FileLock, Timeout

from offspan.errors import OffspanError
from offspan.experiments.jobs import Job
from offspan.output.terminal import messages
from offspan.training.runs import RunStoppedError

_STANDARD_ERROR = 2


def finish(job: Job) -> None:
    """Run what is left of a job, or raise an `OffspanError` that says what failed."""
    job.output.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(job.output / f".{job.name}.lock", blocking=False):
            # Hours may have passed since the plan was checked.
            if conflict := job.conflict():
                raise OffspanError(f"Its folder now holds a run with {conflict}.")
            for arguments in job.commands():
                messages().print(shown(arguments), style="dim")
                if status := execute(arguments):
                    ending = f"signal {-status}" if status < 0 else f"status {status}"
                    raise OffspanError(f"This ended with {ending}: {shown(arguments)}")
    except Timeout as error:
        raise OffspanError("Another `offspan reproduce` is running it.") from error


def shown(arguments: Sequence[str]) -> str:
    """The command as a user would type it."""
    return shlex.join(["offspan", *arguments])


def execute(arguments: Sequence[str]) -> int:
    """Run an `offspan` command and give its status.

    On Ctrl-C or SIGTERM, this waits until the command has saved its work, and then stops the grid.
    """
    received: list[int] = []
    # Our standard output is for the tables alone. PYTHONSAFEPATH keeps the files in the working
    # folder from shadowing the modules that the command imports.
    process = subprocess.Popen(
        [sys.executable, "-m", "offspan", *arguments],
        stdout=_STANDARD_ERROR,
        env={**os.environ, "PYTHONSAFEPATH": "1"},
    )

    def note(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if number == signal.SIGTERM:  # The terminal itself sends Ctrl-C to both processes.
            process.terminate()

    # Only the main thread may handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    former = {number: signal.signal(number, note) for number in numbers}
    try:
        status = process.wait()
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)
    if received:
        messages().print("Stopped. The same `offspan reproduce` goes on from here.")
        if received[0] == signal.SIGINT:
            raise KeyboardInterrupt
        stop = RunStoppedError("SIGTERM has stopped the grid.")
        stop.signal = received[0]
        raise stop
    return status
