"""Drawing the comments that are most worth labelling from a stream of any length."""

import heapq
from collections.abc import Mapping, Sequence

import numpy as np

from offspan.explain.protocols import Floats, abuse_of
from offspan.schema import InputRow, Task
from offspan.text.fingerprints import stable_random
from offspan.text.near_duplicates import NearDuplicates, signature

_TINY = 1e-12


def log_weights(tasks: Sequence[Task], probabilities: Mapping[str, Floats]) -> Floats:
    """How strongly each comment is favoured in the draw, by the task that wants it most.

    The weight peaks where abuse has a probability of two thirds, since abuse is the rarer label.
    To take only the least certain comments teaches less: they are too like each other.
    """
    abuse = np.array([abuse_of(task, probabilities[task.name]) for task in tasks])
    found: Floats = 3 * np.log((abuse**2 * (1 - abuse)).max(axis=0).clip(_TINY))
    return found


class Draw:
    """A weighted random sample without near-duplicates. It holds only the rows that lead.

    Each row gets its log weight plus Gumbel noise, and the highest sums win. The noise comes from
    the text, so a comment that is posted many times has no more chances than one posted once.

    Args:
        seed: Another seed gives another draw.
    """

    def __init__(self, count: int, seed: str) -> None:
        self._count, self._seed = count, seed
        self._leaders: dict[bytes, tuple[float, InputRow]] = {}
        self._lowest_first: list[tuple[float, bytes]] = []
        self._near = NearDuplicates()

    def offer(self, rows: Sequence[InputRow], log_weights: Floats) -> None:
        """Enter some rows."""
        uniform = np.array([stable_random(row.text, self._seed) for row in rows])
        sums = log_weights - np.log(-np.log(uniform.clip(_TINY)))
        for place in np.argsort(-sums, kind="stable").tolist():
            if len(self._leaders) == self._count and sums[place] <= self._lowest()[0]:
                break
            self._enter(rows[place], float(sums[place]))

    def winners(self) -> list[InputRow]:
        """The rows that lead now, the highest first."""
        return [row for _, row in sorted(self._leaders.values(), key=lambda pair: -pair[0])]

    def _enter(self, row: InputRow, total: float) -> None:
        own = signature(row.text)
        rivals = self._near.like(own)
        # To replace two rivals would leave a gap, and the rows that could fill it are gone.
        if len(rivals) > 1 or (rivals and self._leaders[rivals[0]][0] >= total):
            return
        if rivals or len(self._leaders) == self._count:
            loser = rivals[0] if rivals else self._lowest()[1]
            del self._leaders[loser]
            self._near.remove(loser)
        self._leaders[own] = total, row
        self._near.add(own)
        heapq.heappush(self._lowest_first, (total, own))

    def _lowest(self) -> tuple[float, bytes]:
        """The last of the leaders. The heap still lists those that were replaced."""
        while True:
            total, own = self._lowest_first[0]
            if own in self._leaders and self._leaders[own][0] == total:
                return total, own
            heapq.heappop(self._lowest_first)
