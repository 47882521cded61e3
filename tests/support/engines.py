"""Runs an example job with a model that notes what each worker does, and kills one of them."""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.local_engines import ENGINES

import offspan
from offspan.predictor import Predictor

WORKERS = 2
_SECONDS_TO_WAIT = 60


class Watched(Predictor):
    """Leaves a line in `notes` for each copy that arrives, and for each batch of rows."""

    def __setstate__(self, state):
        super().__setstate__(state)
        self.due = time.monotonic() + _SECONDS_TO_WAIT
        self._note("loaded")

    def explain_table(self, table, *arguments, **options):
        self._note("explaining")
        # A quick worker could otherwise do the whole job before the other has started.
        while len(set(noted(self.notes, "explaining"))) < WORKERS and time.monotonic() < self.due:
            time.sleep(0.1)
        # It dies with a batch in hand, after it has handed in another.
        if noted(self.notes, "explaining").count(os.getpid()) > 1:
            with suppress(FileExistsError):
                (self.notes / "has_killed").touch(exist_ok=False)
                self._note("killed")
                os.kill(os.getpid(), signal.SIGKILL)
        return super().explain_table(table, *arguments, **options)

    def _note(self, event):
        with (self.notes / event).open("a") as file:
            file.write(f"{os.getpid()}\n")


def noted(notes, event):
    """The process id of each such event."""
    return list(map(int, (notes / event).read_text().split()))


def main():
    engine, model, source, target, notes = sys.argv[1:]
    load = offspan.load

    def load_and_delete(folder, **options):
        watched = Watched.__new__(Watched)
        vars(watched).update(vars(load(folder, **options)), notes=Path(notes))
        shutil.rmtree(folder)  # To a worker, this is the same as a disk that it cannot see.
        return watched

    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"  # Java starts much sooner so.
    offspan.load = load_and_delete
    with ENGINES[engine](WORKERS) as job:
        job(model, source, target)
