"""A process that answers requests: its connections, its signals and its memory."""

import asyncio
import gc
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from offspan.errors import warn
from offspan.serving.app import App, Loaded

STOP_SECONDS = 20  # Kubernetes waits for 30.
IDLE_SECONDS = 75  # longer than a load balancer's, which is usually 60
SILENT_SECONDS = 30
CROWDED_SECONDS = 3
STOPS = [signal.SIGTERM, signal.SIGINT]
_MOST_HEADER_BYTES = 2**16
_CROWDED_SHARE = 0.9  # of the file descriptors
# Each time that NumPy lets go of the GIL, a busy thread keeps it this long. Python's is 5 ms.
_SWITCH_SECONDS = 0.0002


@contextmanager
def noting(numbers: Iterable[int]) -> Iterator[set[int]]:
    """A set that gains each of these signals as it arrives, in place of its usual effect."""
    received: set[int] = set()
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            before = signal.signal(number, lambda arrived, _: received.add(arrived))
            stack.callback(signal.signal, number, before)
        yield received


def collect_garbage() -> None:
    """Free the model that a reload has replaced, which may have been frozen."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


class Server(uvicorn.Server):
    """Closes connections whose clients keep it waiting, which uvicorn would do only if idle."""

    def __init__(self, app: App) -> None:
        config = uvicorn.Config(
            app,
            access_log=False,  # A key may be in the query.
            log_level="error",
            http=_HttpConnection,
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=STOP_SECONDS + 2,
        )
        super().__init__(config)
        self._app, self._undo, self._stops = app, ExitStack(), set[int]()
        self._waits: dict[Any, tuple[object, float]] = {}

    def run_beside(
        self, follow: Callable[[], None], listener: socket.socket, on_ready: Callable[[], None]
    ) -> None:
        """Serve until told to stop, with a function that follows the reloads in a thread."""
        with self._undo as undo:
            self._steady_memory()
            undo.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            undo.callback(gc.unfreeze)
            gc.freeze()  # or the collector would pause a request to go through all that is loaded
            # These may come before uvicorn listens for them, and it raises them again at its end.
            self._stops = undo.enter_context(noting(STOPS))
            undo.callback(setattr, self, "should_exit", True)
            on_ready()
            threading.Thread(target=follow, daemon=True).start()
            self.run([listener])

    def take(self, loaded: Loaded) -> None:
        """Answer new requests with these models, which may be the first to need torch."""
        self._app.take(loaded)
        self._steady_memory()

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # once a second
            self._close_stalled()
        return await super().on_tick(counter) or bool(self._stops)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        def close_all() -> None:
            for connection in list(self.server_state.connections):
                connection.transport.abort()

        asyncio.get_running_loop().call_later(STOP_SECONDS, close_all)
        await super().shutdown(sockets)

    def _steady_memory(self) -> None:
        if "torch" in sys.modules:  # Only a model that needs torch has imported it.
            from offspan.encoder.devices import steady_memory

            self._undo.enter_context(steady_memory(self._app.service.precision))

    def _close_stalled(self) -> None:
        connections: list[Any] = list(self.server_state.connections)
        most = math.inf if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
        is_crowded = 0 < _CROWDED_SHARE * most < len(connections)
        if is_crowded:
            warn(f"Connections have taken nearly all {most:,} file descriptors. Raise ulimit -n.")
        now, before, self._waits = time.monotonic(), self._waits, {}
        for connection in connections:
            cycle = connection.cycle  # its latest request, once the headers have arrived
            is_ours = cycle and not (cycle.more_body or cycle.response_complete)
            if is_ours and not connection.flow.write_paused:
                continue
            step = (cycle, cycle and cycle.response_complete)
            last_step, since = before.get(connection, (None, now))
            self._waits[connection] = (step, since := since if last_step == step else now)
            patience = IDLE_SECONDS if cycle else SILENT_SECONDS
            if now - since > (CROWDED_SECONDS if is_crowded else patience):
                connection.transport.abort()


class _HttpConnection(HttpToolsProtocol):
    """Limits the size of the headers, and keeps the body of a request that offers HTTP/2."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._settings = settings
        self._is_new = True
        self._header_bytes = 0

    def data_received(self, data: bytes) -> None:
        is_new, self._is_new = self._is_new, False
        # Java's HttpClient makes this offer by default, and httptools then drops the body.
        if is_new and b"\r\nupgrade: h2c" in data.partition(b"\r\n\r\n")[0].lower():
            self.connections.discard(self)
            self.transport.set_protocol(slow := H11Protocol(**self._settings))
            slow.connection_made(self.transport)
            slow.data_received(data)
            return
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > _MOST_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers may have {_MOST_HEADER_BYTES:,} bytes.")

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()
