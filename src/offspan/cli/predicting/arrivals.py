"""Batching rows without waiting for those that have not arrived."""

from collections.abc import Iterator
from queue import Empty, Queue
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_TO_WAIT_FOR_MORE = 0.02


def as_they_arrive(items: Iterator[Item], most: int) -> Iterator[list[Item]]:
    """Lists of up to `most` items, in order. A list is cut short when the source pauses."""
    queue: Queue[tuple[Item] | BaseException | None] = Queue(most)

    def read() -> None:
        try:
            for item in items:
                queue.put((item,))
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    chunk: list[Item] = []
    while True:
        try:
            message = queue.get(timeout=_SECONDS_TO_WAIT_FOR_MORE if chunk else None)
        except Empty:
            yield chunk
            chunk = []
            continue
        if not isinstance(message, tuple):
            break
        chunk += message
        if len(chunk) == most:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
    if message:
        raise message
