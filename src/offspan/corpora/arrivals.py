"""Batching rows without waiting for those that have not arrived."""

from collections.abc import Iterable, Iterator
from queue import Empty, SimpleQueue
from threading import Semaphore, Thread

from offspan.schema import InputRow

_SECONDS_TO_WAIT_FOR_MORE = 0.02


def as_they_arrive(rows: Iterable[InputRow], most: int) -> Iterator[list[InputRow]]:
    """Lists of up to `most` rows, in order. A list is cut short when the source pauses.

    A thread reads up to two lists ahead. Its error is raised here, after the rows before it.
    """
    # A bounded `Queue` takes a lock in Python for every row, which costs more than labelling it.
    queue: SimpleQueue[InputRow | BaseException | None] = SimpleQueue()
    room = Semaphore(1)

    def read() -> None:
        try:
            for count, row in enumerate(rows, 1):
                queue.put(row)
                if count % most == 0:
                    room.acquire()
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    batch: list[InputRow] = []
    taken = 0
    while True:
        try:
            message = queue.get(timeout=_SECONDS_TO_WAIT_FOR_MORE if batch else None)
        except Empty:
            yield batch
            batch = []
            continue
        if not isinstance(message, InputRow):
            break
        batch.append(message)
        taken += 1
        if taken % most == 0:
            room.release()
            yield batch
            batch = []
    if batch:
        yield batch
    if message:
        raise message
