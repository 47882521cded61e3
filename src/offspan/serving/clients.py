"""Reading a request's body, and ending the request if its client stalls or leaves."""

import asyncio
from dataclasses import dataclass
from time import perf_counter

from starlette.types import Receive

from offspan.serving.limits import RefusedError

BODY_SECONDS = 30
_SECONDS_BETWEEN_CHECKS = 0.02
_CLIENT_LEFT = 499  # as nginx logs it


@dataclass(eq=False, slots=True)
class Client:
    """The sender of a request that has no answer yet.

    Attributes:
        refusal: Why the request's task was cancelled, if it was because of the client.
    """

    task: asyncio.Task[object]
    receive: Receive
    started: float
    has_sent: bool = False
    watcher: asyncio.Task[None] | None = None
    refusal: RefusedError | None = None

    async def body(self, announced: int, most: int) -> bytes:
        """The body, which is refused as soon as it is known to have more than `most` bytes."""
        parts, size = [], 0
        while announced <= most and size <= most:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise RefusedError(_CLIENT_LEFT, "The client has left.")
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            if size <= most and not message.get("more_body"):
                self.has_sent = True
                return b"".join(parts)
        raise RefusedError(413, f"A body may have {most:,} bytes. Send less.", "COMMENT_TOO_LONG")

    def check(self) -> None:
        if self.has_sent:
            self.watcher = self.watcher or asyncio.create_task(self._watch())
        elif perf_counter() - self.started > BODY_SECONDS and not self.refusal:
            self._end(RefusedError(408, f"The body did not arrive in {BODY_SECONDS} seconds."))

    async def _watch(self) -> None:
        await self.receive()  # After the body, the only message is that the client has left.
        self._end(RefusedError(_CLIENT_LEFT, "The client has left."))

    def _end(self, refusal: RefusedError) -> None:
        self.refusal = refusal
        self.task.cancel()


class Clients:
    """Checks all waiting clients on one timer, which costs much less than a timer for each."""

    def __init__(self) -> None:
        self._waiting: set[Client] = set()
        self._checker: asyncio.Task[None] | None = None

    def add(self, receive: Receive) -> Client:
        """The client of the current task."""
        task = asyncio.current_task()
        assert task
        self._waiting.add(client := Client(task, receive, perf_counter()))
        if not self._checker or self._checker.done():
            self._checker = asyncio.create_task(self._check())
        return client

    def remove(self, client: Client) -> None:
        self._waiting.remove(client)
        if client.watcher:
            client.watcher.cancel()

    async def _check(self) -> None:
        while self._waiting:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            due = perf_counter() - _SECONDS_BETWEEN_CHECKS
            for client in self._waiting:
                if client.started < due:
                    client.check()
