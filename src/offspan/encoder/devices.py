"""What an encoder needs of its device: a usable GPU, its kernels and its precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from offspan.errors import OffspanError, first_line
from offspan.explain.protocols import Precision

_FIX = (
    "Install a build of torch for an older CUDA: `pip install --force-reinstall torch "
    "--index-url https://download.pytorch.org/whl/cu126`. To use the CPU, set "
    "CUDA_VISIBLE_DEVICES=-1."
)


def require_usable_gpu() -> None:
    """Refuse a GPU or a driver that is too old for this build of torch.

    The builds on PyPI use CUDA 13, which needs a recent driver and has no kernels for a V100.
    """
    try:
        major, minor = torch.cuda.get_device_capability()
    except RuntimeError as error:
        raise OffspanError(
            f"torch cannot use the GPU: {first_line(error)[:200]}\n{_FIX}"
        ) from error
    # The names are like sm_75 and sm_90a. A build for AMD has none of them.
    names = [name for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    oldest = min((int(name.strip("sm_af")) for name in names), default=0)
    if 10 * major + minor < oldest:
        raise OffspanError(
            f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()}.\n"
            f"{_FIX}"
        )


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Use torch's other attention kernels in the block.

    On an H100 torch prefers cuDNN's, which builds a plan for each new shape of batch. Our batches
    are padded to their longest comment, so they have many shapes.
    """
    before = torch.backends.cuda.cudnn_sdp_enabled()  # type: ignore[no-untyped-call]
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(before)


def has_bfloat16(device: str) -> bool:
    """Whether a type of device has it natively. Emulated, it is far slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device != "cpu":
        return False
    if not hasattr(torch.cpu, "get_capabilities"):  # torch 2.10 has only a private function
        return torch.cpu._is_avx512_bf16_supported()
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def uses_bfloat16(precision: Precision, device: str) -> bool:
    """Whether a precision setting means bfloat16 on a type of device."""
    return precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))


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
