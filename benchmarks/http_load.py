"""A load generator that needs little CPU, since it shares the machine with the server."""

import asyncio
import json
import re
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import cast

_LENGTH = re.compile(rb"content-length: (\d+)")
Check = Callable[[int, bytes], bool]
"""Whether a body is the right answer for the comments that start at this place."""


@dataclass
class Tally:
    """What came back. The status 0 stands for a connection that was closed with no answer."""

    statuses: Counter[int] = field(default_factory=Counter)
    wrong: int = 0
    seconds: float = 0
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=100_000))

    @property
    def rate(self) -> float:
        return self.statuses[200] / self.seconds


class Load:
    """Posts `size` comments in each request, and goes on through the comments from call to call."""

    def __init__(
        self, port: int, texts: Sequence[str], check: Check | None = None, size: int = 1
    ) -> None:
        head = (
            b"POST /v1/explain HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
            b"content-length: %d\r\n\r\n%s"
        )
        bodies = {
            place: json.dumps({"texts": texts[place : place + size]}, ensure_ascii=False).encode()
            for place in range(0, len(texts), size)
        }
        self.requests = cycle([(place, head % (len(body), body)) for place, body in bodies.items()])
        self.port, self.check, self.tally = port, check, Tally()

    async def closed(self, connections: int, seconds: float) -> Tally:
        """Each connection sends a request as soon as it has its last answer."""

        def again(connection: _Connection) -> None:
            if time.perf_counter() < started + seconds:
                connection.send()

        pool = await self._connect(connections, again)
        started = time.perf_counter()
        for connection in pool:
            connection.send()
        await asyncio.sleep(seconds)
        return await self._finish(pool, started)

    async def at_rate(self, rate: float, connections: int, seconds: float) -> Tally:
        """Requests go out at this rate, whatever comes back, as long as a connection is free."""
        free: deque[_Connection] = deque()
        pool = await self._connect(connections, free.append)
        free.extend(pool)
        started, sent = time.perf_counter(), 0
        while (passed := time.perf_counter() - started) < seconds:
            for _ in range(min(int(rate * passed) - sent, len(free))):
                free.popleft().send()
                sent += 1
            await asyncio.sleep(0.002)
        return await self._finish(pool, started)

    async def _connect(
        self, count: int, on_answer: Callable[["_Connection"], None]
    ) -> list["_Connection"]:
        self.tally, connect = Tally(), asyncio.get_running_loop().create_connection
        return [
            (await connect(lambda: _Connection(self, on_answer), "127.0.0.1", self.port))[1]
            for _ in range(count)
        ]

    async def _finish(self, pool: Sequence["_Connection"], started: float) -> Tally:
        while any(connection.place is not None for connection in pool):
            await asyncio.sleep(0.002)
        self.tally.seconds = time.perf_counter() - started
        for connection in pool:
            connection.transport.close()
        return self.tally


class _Connection(asyncio.Protocol):
    def __init__(self, load: Load, on_answer: Callable[["_Connection"], None]) -> None:
        self.load, self.on_answer = load, on_answer
        self.place: int | None = None
        self.received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def send(self) -> None:
        self.place, request = next(self.load.requests)
        self.sent_at = time.perf_counter()
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        if not body or len(body) < int(_LENGTH.findall(head)[0]) or self.place is None:
            return
        tally, check, status = self.load.tally, self.load.check, int(head[9:12])
        tally.statuses[status] += 1
        if status == 200:
            tally.latencies.append(time.perf_counter() - self.sent_at)
            tally.wrong += check is not None and not check(self.place, body)
        self.place, self.received = None, b""
        self.on_answer(self)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.place is not None:
            self.load.tally.statuses[0] += 1
            self.place = None
