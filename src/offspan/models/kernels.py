"""CPU kernels that keep a long run's memory flat."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from offspan.models.precision import Precision, uses_bfloat16


@contextmanager
def steady_memory(precision: Precision) -> Iterator[None]:
    """Do without oneDNN where it gains little: in float32 on x86, it runs only GELU.

    It keeps a kernel for each batch shape, and those splinter the heap. The switch is the whole
    process's, so a command may turn it, and a `Predictor` may not.
    """
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    needed = uses_bfloat16(precision, "cpu") or not is_x86
    before = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = before and needed  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before
