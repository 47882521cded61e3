"""Where bfloat16 pays."""

from typing import Literal, get_args

import torch

from offspan.errors import require

Precision = Literal["float32", "bfloat16", "auto"]


def has_bfloat16(device: str) -> bool:
    """Whether a type of device has it natively. Emulated, it is far slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return device == "cpu" and any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))


def uses_bfloat16(precision: Precision, device: str) -> bool:
    """What a setting comes to on a type of device."""
    require(
        precision in get_args(Precision),
        f"There is no precision {precision!r}. Choose from {', '.join(get_args(Precision))}.",
    )
    return precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
