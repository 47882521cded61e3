"""Dropout that is cheap on a CPU, where torch spends a sixth of a step on drawing the masks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_ATTENTION = "offspan_sdpa"
_PLAIN_ATTENTION = {"bert", "electra", "roberta", "xlm-roberta"}
_LEVELS = 2**16


def use_cheap_dropout(encoder: PreTrainedModel) -> None:
    """Swap the encoder's dropout. Its weights and what it saves stay the same."""
    for module in list(encoder.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                module.register_module(name, _Dropout(child.p).train(child.training))
    if encoder.config.model_type in _PLAIN_ATTENTION:
        AttentionInterface.register(_ATTENTION, _attention)
        AttentionMaskInterface.register(_ATTENTION, sdpa_mask)
        encoder.set_attn_implementation(_ATTENTION)


def drop(values: Tensor, share: float) -> Tensor:
    """Zero this share of a CPU tensor at random, and scale the rest up."""
    kept = round((1 - share) * _LEVELS)
    # Seeded by torch, so runs repeat and gradient checkpointing draws the same masks again.
    source = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = source.random_raw(-(-values.numel() // 4)).view(np.uint16)[: values.numel()]
    mask = torch.from_numpy((draws < kept).view(np.uint8)).view(values.shape).to(values)
    return (values * mask).mul_(_LEVELS / max(kept, 1))


class _Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self.p) if self.training and self.p else input


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if not dropout or module.is_causal:
        return sdpa_attention_forward(
            module, query, key, value, attention_mask, dropout, scaling, **options
        )
    scores = query * (scaling or query.shape[-1] ** -0.5) @ key.mT
    if attention_mask is not None:
        scores = scores.masked_fill(~attention_mask, -torch.inf)
    return (drop(scores.softmax(dim=-1), dropout) @ value).transpose(1, 2).contiguous(), None
