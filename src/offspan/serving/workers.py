"""The processes that answer requests.

uvicorn's own workers can only import an application by name, so they could not serve a model that
was loaded or changed in Python.
"""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from prometheus_client.multiprocess import mark_process_dead

from offspan.errors import OffspanError, warn
from offspan.predictor import Predictor
from offspan.serving.app import create_app
from offspan.serving.connections import HttpConnection
from offspan.serving.limits import Limits
from offspan.serving.metrics import SHARED_FOLDER

# Each time that NumPy lets go of the GIL, a busy thread keeps it this long. Python's is 5 ms.
_SWITCH_SECONDS = 0.0002
_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's, which is usually 60


@dataclass(frozen=True, repr=False)
class Worker:
    """The arguments of `create_app`, which can be sent to another process."""

    model: Predictor
    attributes: Mapping[str, str]
    feedback: Path | None
    key: str | None
    limits: Limits | None

    def run(self, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        """Serve in this process until it is told to stop."""
        app = create_app(
            self.model,
            attributes=self.attributes,
            feedback=self.feedback,
            key=self.key or "",
            limits=self.limits,
        )
        config = uvicorn.Config(
            app,
            access_log=False,  # A key may be in the query.
            log_level="error",
            http=HttpConnection,
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        server = uvicorn.Server(config)
        with self._tuned(), _at_signals(lambda: setattr(server, "should_exit", True)):
            on_ready()
            server.run([listener])

    @contextmanager
    def _tuned(self) -> Iterator[None]:
        """Settings of the whole process."""
        with ExitStack() as stack:
            if "torch" in sys.modules:  # Only a model that needs torch has imported it.
                from offspan.models.kernels import steady_memory

                stack.enter_context(steady_memory(self.model.precision))
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            stack.callback(gc.unfreeze)
            gc.freeze()  # or the collector would pause a request to go through all that is loaded
            yield


def run_workers(
    worker: Worker, count: int, listener: socket.socket, on_ready: Callable[[], None]
) -> None:
    """Serve in this many processes until told to stop, and replace any that dies."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, (cores or 1) // count))
    stopping = threading.Event()
    running: dict[BaseProcess, Connection] = {}
    with (
        TemporaryDirectory(prefix="offspan-metrics-") as folder,
        _environment({SHARED_FOLDER: folder, "OMP_NUM_THREADS": threads}),
        _at_signals(stopping.set),
    ):
        try:
            _start(worker, count, listener, running)
            on_ready()
            while not stopping.is_set():
                wait([process.sentinel for process in running], timeout=0.1)
                for process in [p for p in running if not (p.is_alive() or stopping.is_set())]:
                    warn(f"Worker {process.pid} ended with {process.exitcode}. Starting another.")
                    running.pop(process).close()
                    mark_process_dead(process.pid, folder)  # type: ignore[no-untyped-call]
                    _start(worker, 1, listener, running)
        except (EOFError, ConnectionError):
            if not stopping.is_set():
                raise OffspanError(
                    "A worker ended as it started. Check its message above, and the free memory."
                ) from None
        finally:
            listener.close()
            for pipe in running.values():
                pipe.close()
            for process in running:
                process.join()


def _start(
    worker: Worker, count: int, listener: socket.socket, running: dict[BaseProcess, Connection]
) -> None:
    """Add this many processes to `running`, and wait until they are ready."""
    context = multiprocessing.get_context("spawn")  # CUDA and threads do not survive a fork.
    pipes = []
    for _ in range(count):
        ours, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs, listener))
        process.start()
        theirs.close()
        running[process] = ours
        pipes.append(ours)
    for pipe in pipes:
        pipe.send(worker)  # As an argument, it would block for ever if the process died early.
    for pipe in pipes:
        pipe.recv()


def _work(pipe: Connection, listener: socket.socket) -> None:
    """Serve until the parent closes the pipe, which it also does by dying."""

    def stop_with_the_parent() -> None:
        wait([pipe])
        signal.raise_signal(signal.SIGTERM)

    def on_ready() -> None:
        pipe.send(None)
        threading.Thread(target=stop_with_the_parent, daemon=True).start()

    try:
        with suppress(KeyboardInterrupt, EOFError, ConnectionError):
            pipe.recv().run(listener, on_ready)
    except OffspanError as error:
        sys.exit(f"error: {error}")


@contextmanager
def _at_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Call this at SIGTERM and Ctrl+C. uvicorn raises them again once it has finished."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop()))
        yield


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables that a new process must have before it imports anything."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
