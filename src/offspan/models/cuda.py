"""Making a CUDA GPU ready for an encoder."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from offspan.errors import OffspanError, first_line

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
