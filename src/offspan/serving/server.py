"""`serve`: listening on an address, loading the models at each SIGHUP, and keeping workers alive.

uvicorn's own workers can only import an application by name, so they could not serve a model that
was loaded or changed in Python.
"""

import ipaddress
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory

from prometheus_client.multiprocess import mark_process_dead

from offspan.encoder.threads import thread_count
from offspan.errors import (
    OffspanError,
    excerpt,
    first_line,
    listing,
    require,
    require_number,
    warn,
)
from offspan.inference.folder import model_path
from offspan.output.highlights import visible
from offspan.predictor import Predictor, load
from offspan.serving.app import App, Loaded
from offspan.serving.attributes import AttributeNames, map_attributes, task_names
from offspan.serving.service import (
    KEY_VARIABLE,
    SHARED_FOLDER,
    Limits,
    Settings,
    shadowed_tasks,
    warm_up,
)
from offspan.serving.workers import STOP_SECONDS, STOPS, Server, collect_garbage, noting

Model = Predictor | str | os.PathLike[str]
_RELOADS = [] if sys.platform == "win32" else [signal.SIGHUP]
RELOAD_SECONDS = 60  # for each worker to take a model
_BACKLOG = 2048
_POLL_SECONDS = 0.1
_WORKER_LOST = (EOFError, ConnectionError)


def serve(
    model: Model,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    shadow: Model | None = None,
    loader: Callable[[str], Predictor] = load,
    attributes: AttributeNames | None = None,
    feedback: str | os.PathLike[str] | None = None,
    key: str | None = None,
    no_key: bool = False,
    allowed_hosts: str | Iterable[str] = (),
    root_path: str = "",
    limits: Limits | None = None,
) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl+C. At SIGHUP, load the models' paths again.

    Args:
        model: A loaded model, or what `offspan.load` opens.
        port: 0 takes a free one. The address is printed on standard error.
        workers: The number of processes. With more than one, a script must call this under
            `if __name__ == "__main__"`.
        shadow: A second model. It changes no answer, and /metrics counts where it disagrees.
        loader: Opens a path, as `functools.partial(offspan.load, threshold=0.8)` does.
        attributes: The task, or the tasks, under each of Perspective's or OpenAI's names.
        feedback: The JSON Lines file that takes moderators' decisions.
        key: What clients must send. The default is the variable `OFFSPAN_API_KEY`.
        no_key: Go without a key on an address that other machines can reach.
        allowed_hosts: The public names under which a service without a key answers.
        root_path: The path under which a proxy shows the service, such as `/moderation`.

    Example:
        serve("models/live", port=8000, feedback="feedback.jsonl")
    """
    require_number("workers", workers, least=1, whole=True)
    settings = Settings(attributes, feedback, key, no_key, allowed_hosts, root_path, limits)
    with noting(_RELOADS) as hangups, _listen(host, port, bool(settings.key) or no_key) as listener:
        parent = _Parent(model, shadow, loader, settings, listener, hangups)
        if workers == 1:
            parent.run_alone()
        else:
            parent.run_workers(workers)


@dataclass
class _Parent:
    """Loads the models. Workers get copies, so all serve the same, whatever happens to the files.

    Attributes:
        hangups: Gains a member at SIGHUP.
    """

    model: Model
    shadow: Model | None
    loader: Callable[[str], Predictor]
    settings: Settings
    listener: socket.socket
    hangups: set[int]

    def __post_init__(self) -> None:
        first = self._open(self.model)
        self._promised = map_attributes(first.tasks, self.settings.attributes)
        self._loaded = Loaded(first, self._open_shadow(first))
        self._running: dict[BaseProcess, Connection] = {}

    def run_alone(self) -> None:
        """Serve in this process until told to stop."""

        def follow_the_signals() -> None:
            while not server.should_exit:
                self._reload_if_asked(server.take)

        server = Server(App(self._loaded, self.settings))
        server.run_beside(follow_the_signals, self.listener, self._announce)

    def run_workers(self, count: int) -> None:
        """Serve in this many processes until told to stop, and replace any that dies."""
        with (
            TemporaryDirectory(prefix="offspan-metrics-") as folder,
            _variable(SHARED_FOLDER, folder),
            _variable("OMP_NUM_THREADS", str(thread_count(count))),
            noting(STOPS) as stops,
        ):
            ended = threading.Event()
            threading.Thread(target=self._enforce, args=(stops, ended), daemon=True).start()
            try:
                self._start(count)
                self._announce()
                while not stops:
                    self._reload_if_asked(self._hand_over)
                    for dead in [p for p in self._running if not (p.is_alive() or stops)]:
                        warn(f"Worker {dead.pid} ended with {dead.exitcode}. Starting another.")
                        self._running.pop(dead).close()
                        mark_process_dead(dead.pid, folder)  # type: ignore[no-untyped-call]
                        with suppress(*_WORKER_LOST):  # The next round replaces that one too.
                            self._start(1)
            except _WORKER_LOST:
                require(bool(stops), "A new worker died. See its message, and the free memory.")
            finally:
                stops.add(signal.SIGTERM)
                self.listener.close()
                for pipe in self._running.values():
                    pipe.close()
                for process in self._running:
                    process.join()
                ended.set()

    def _enforce(self, stops: set[int], ended: threading.Event) -> None:
        """End the workers in time after a stop, also while the main thread waits for a hung one."""
        while not stops:
            time.sleep(_POLL_SECONDS)
        for process in list(self._running) if sys.platform != "win32" else ():
            process.terminate()  # On Windows, this would kill it.
        if not ended.wait(STOP_SECONDS + 3):
            for process in list(self._running):
                process.kill()

    def _announce(self) -> None:
        address, port = self.listener.getsockname()[:2]
        names = [f"{name}: {tasks}" for name, tasks in task_names(self._promised).items()]
        _say(
            f"Serving the model {self._loaded.model.fingerprint} at "
            f"http://{f'[{address}]' if ':' in address else address}:{port}\n"
            f"Perspective's and OpenAI's names: {', '.join(names) or 'none. See --attributes.'}"
        )

    def _start(self, count: int) -> None:
        """Start this many workers, and wait until they are ready."""
        context = multiprocessing.get_context("spawn")  # CUDA and threads do not survive a fork.
        pipes = []
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_work, args=(theirs, self.listener, self.settings))
            process.start()
            theirs.close()
            self._running[process] = ours
            pipes.append(ours)
        for pipe in pipes:
            pipe.send(self._loaded)  # As an argument, it would block for ever if the process died.
        for pipe in pipes:
            pipe.recv()

    def _hand_over(self, loaded: Loaded) -> None:
        for process, pipe in self._running.items():
            # The replacement of a hung or dead worker starts with the new models.
            with suppress(*_WORKER_LOST), ExitStack() as stack:
                (timer := threading.Timer(RELOAD_SECONDS, process.kill)).start()
                stack.callback(timer.cancel)
                pipe.send(loaded)
                pipe.recv()

    def _reload_if_asked(self, hand_over: Callable[[Loaded], None]) -> None:
        """After a pause, hand over the new models or the reason for keeping the old."""
        time.sleep(_POLL_SECONDS)
        if not self.hangups:
            return
        self.hangups.clear()
        reloads, now = self._loaded.reloads + 1, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        try:
            hand_over(loaded := self._fresh(reloads))
        except Exception as error:  # Nothing that a folder holds may stop a running service.
            hand_over(loaded := replace(self._loaded, reloads=reloads, error=first_line(error)))
            kept = loaded.model.fingerprint
            warn(f"Reload {reloads} failed at {now}, so {kept} still serves. {loaded.error}")
        else:
            _say(f"Reload {reloads} at {now}: serving the model {loaded.model.fingerprint}")
        self._loaded = loaded
        collect_garbage()

    def _fresh(self, reloads: int) -> Loaded:
        require(not isinstance(self.model, Predictor), "Give serve() a path, not a loaded model.")
        model = self._open(self.model)
        lost = sorted(self._promised.keys() - map_attributes(model.tasks, self.settings.attributes))
        require(not lost, f"The new model has no task for {listing(lost)}. See --attributes.")
        labels = {task.name: set(task.labels) for task in model.tasks}
        if gone := [t.name for t in self._loaded.model.tasks if labels.get(t.name) != {*t.labels}]:
            warn(f"Reload {reloads} drops or relabels the task {listing(gone)}. Check its clients.")
        try:
            return Loaded(model, self._open_shadow(model), reloads)
        except Exception as error:  # A shadow must not hold up a rollback.
            warn(f"Reload {reloads} goes on without the shadow. {first_line(error)}")
            return Loaded(model, None, reloads)

    def _open_shadow(self, served: Predictor) -> Predictor | None:
        if self.shadow is None:
            return None
        shadow = self._open(self.shadow)
        shadowed_tasks(served.tasks, shadow.tasks)
        return shadow

    def _open(self, model: Model) -> Predictor:
        if not isinstance(model, Predictor):
            # A link is followed once, since it may be repointed while the files are read.
            path = model_path(model)
            is_there = path.is_dir() or path.is_symlink()
            model = self.loader(os.path.realpath(path) if is_there else os.fspath(model))
        warm_up(model)
        return model


def _work(pipe: Connection, listener: socket.socket, settings: Settings) -> None:
    """Serve each model that the parent sends, until it closes the pipe, as it does by dying."""

    def follow_the_parent() -> None:
        try:
            with suppress(*_WORKER_LOST):
                while True:
                    server.take(pipe.recv())
                    collect_garbage()
                    pipe.send(None)
        finally:
            server.should_exit = True

    # A SIGHUP to the whole process group is the parent's to act on.
    with noting(_RELOADS), suppress(KeyboardInterrupt, *_WORKER_LOST):
        server = Server(App(pipe.recv(), settings))
        server.run_beside(follow_the_parent, listener, lambda: pipe.send(None))


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    """Set a variable that a new process must have before it imports anything."""
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


def _say(message: str) -> None:
    with suppress(OSError):  # SIGHUP also comes when the terminal has closed.
        print(visible(message, keep="\n"), file=sys.stderr, flush=True)


def _listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    require_number("port", port, 0, 65535, whole=True)
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        require(
            may_be_public or ipaddress.ip_address(address[0]).is_loopback,
            f"Other machines can reach {address[0]}, so the service needs a key. Set "
            f"{KEY_VARIABLE}, or pass --no_key if something else guards it.",
        )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or "It is not a host name").partition(" (")[0]
        raise OffspanError(
            f"Cannot listen on {excerpt(host)}, port {port}: {cause}. Check --host and --port."
        ) from error
    # A reply is two writes, and the second would wait 40 ms. Connections inherit this setting.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
