"""Shares of comments with their 95% intervals. Unlike a bootstrap's, these hold near 0 and 1."""

import math
from dataclasses import dataclass

_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A share, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def proportion(hits: float, total: float) -> Estimate:
    """The share of hits among one or more comments, with Wilson's interval."""
    share = hits / total
    middle, width = hits + _Z**2 / 2, _Z * math.sqrt(hits * (1 - share) + _Z**2 / 4)
    low, high = ((middle + side) / (total + _Z**2) for side in (-width, width))
    return Estimate(share, low if hits else 0.0, high if hits < total else 1.0)


# The next two combine the intervals of independent shares by the method of variance estimates
# recovery (MOVER), which needs no resampling.


def mixture(first: Estimate, second: Estimate, weight: float) -> Estimate:
    """`weight * first + (1 - weight) * second`."""
    parts = ((weight, first), (1 - weight, second))
    value = sum(share * each.value for share, each in parts)
    below = math.hypot(*(share * (each.value - each.low) for share, each in parts))
    above = math.hypot(*(share * (each.high - each.value) for share, each in parts))
    return Estimate(value, max(value - below, 0.0), min(value + above, 1.0))


def share_of_mixture(first: Estimate, second: Estimate, weight: float) -> Estimate:
    """The part of their `mixture` that comes from `first`. They must not both be 0."""

    def share(own: float, other: float) -> float:
        return weight * own / (weight * own + (1 - weight) * other)

    low, high = _least_ratio(first, second), _least_ratio(second, first)
    return Estimate(share(first.value, second.value), share(low, 1), share(1, high))


def _least_ratio(top: Estimate, bottom: Estimate) -> float:
    if not top.value:
        return 0.0
    product = top.value * bottom.value
    above = top.low * (2 * top.value - top.low)
    below = bottom.high * (2 * bottom.value - bottom.high)
    return above / (product + math.sqrt(max(product**2 - above * below, 0)))
