"""Hashing what a model is made of, whichever files and library versions it came through."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def digest(parts: Iterable[object]) -> str:
    """The SHA-256 of bytes, arrays, and values that JSON can hold, in hexadecimal."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            whole.update(f"{part.dtype.name}{part.shape}".encode())
            whole.update(hashlib.sha256(np.ascontiguousarray(part).data).digest())
        else:
            content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            whole.update(hashlib.sha256(content).digest())
    return whole.hexdigest()


def named_arrays(arrays: Mapping[str, NDArray[Any]]) -> Iterator[object]:
    """Each name and its array, in an order that does not depend on how they were loaded."""
    for name in sorted(arrays):
        yield from (name, arrays[name])
