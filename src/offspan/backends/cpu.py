"""The checks of a backend that runs only on a CPU, in the precision that it was saved in."""

from contextlib import AbstractContextManager, nullcontext

from offspan.errors import require
from offspan.explain.protocols import Precision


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
