"""What a backend needs to be stored in a model folder, hashed and loaded again."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from offspan.errors import CHECK_PATH, OffspanError, first_line, require
from offspan.explain.protocols import Backend, LearnsFrom, Precision
from offspan.schema import Task

SETTINGS_FILE = "offspan.json"
HEADS_FILE = "heads.safetensors"
SIGNS_OF_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError)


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


class CpuOnly:
    """A base for light and exported models."""

    def running(self, precision: Precision = "float32") -> AbstractContextManager[object]:
        require(
            precision != "bfloat16",
            "A light or exported model cannot run in bfloat16. Leave out the precision.",
        )
        return nullcontext()


def require_cpu(device: object) -> None:
    """Refuse any device but the CPU."""
    require(
        device is None or str(device) in ("auto", "cpu"),
        f"A light or exported model runs on the CPU, not on {device!s:.40}. Leave out the device.",
    )


class SavableBackend(Backend, Protocol):
    """A backend that a model folder can hold."""

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the backend's files, and return its settings, with its name under `backend`."""

    def content(self) -> Iterator[object]:
        """Its weights and settings, but not its tasks, as the parts of a `digest`."""


class TrainedBackend(SavableBackend, Protocol):
    """A backend that a fit makes."""

    @property
    def learns_from(self) -> Mapping[str, LearnsFrom]:
        """The tasks for which the model has word scores of its own, and what taught it each."""

    def set_thresholds(self, thresholds: Mapping[str, float | None]) -> None:
        """Flag at these probabilities from now on. Other tasks take the likeliest label."""


@dataclass(frozen=True)
class SavedModel:
    """What a backend is loaded from.

    Attributes:
        settings: The content of `offspan.json`, as the current format version has it.
        device: Where the user wants the model to run.
        allowed: The outside classes or packages that the model may import.
    """

    folder: Path
    settings: Mapping[str, Any]
    tasks: tuple[Task, ...]
    device: object = None
    allowed: Collection[str] = ()


@contextmanager
def checking_settings(folder: Path) -> Iterator[None]:
    """Report whatever is wrong with a folder's settings as an error that names their file."""
    try:
        yield
    except (OffspanError, *SIGNS_OF_DAMAGE) as error:
        raise OffspanError(
            f"{folder / SETTINGS_FILE} is damaged: {_cause(error).rstrip('.')}. "
            "Correct it, or copy the model again."
        ) from error


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Report what the system refuses while a model is saved, such as a full disk, in short."""
    try:
        yield
    except Exception as error:
        # safetensors and tokenizers raise errors of their own, with the system's code in the text.
        code = re.search(r"(?:os error|Os \{ code:) (\d+)", str(error))
        if not (code or isinstance(error, OSError)):
            raise
        cause = os.strerror(int(code[1])) if code else getattr(error, "strerror", None)
        raise OffspanError(
            f"Cannot write {folder}: {cause or first_line(error)}. {CHECK_PATH}"
        ) from error


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file's arrays. They are never mapped, so later writes do not reach them."""
    return safetensors.numpy.load(path.read_bytes())


def damaged(folder: Path, error: BaseException) -> OffspanError:
    """The error for a model folder whose files cannot be used."""
    return OffspanError(f"The model folder {folder} is damaged ({_cause(error)}). Copy it again.")


def _cause(error: BaseException) -> str:
    return f"{error} is missing or unknown" if isinstance(error, KeyError) else first_line(error)
