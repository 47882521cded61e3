"""Deciding whether to compute in bfloat16."""

import torch

from offspan.explain.protocols import Precision as Precision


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
