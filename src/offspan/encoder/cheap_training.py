"""Cheaper training steps: in their dropout, their attention mask, their embeddings, or compiled."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from offspan.encoder.tensors import TokenBatch
from offspan.errors import OffspanError, first_line

_ATTENTION = "offspan_sdpa"
_PLAIN_ATTENTION = {"bert", "electra", "roberta", "xlm-roberta"}
_LEVELS = 2**16


def prepared_mask(encoder: PreTrainedModel, mask: Tensor) -> Tensor:
    """The mask as attention takes it, where that is known.

    transformers asks whether a (rows, tokens) mask is all ones, and so waits for the device.
    """
    config = encoder.config
    is_plain = config.model_type in _PLAIN_ATTENTION and not getattr(config, "is_decoder", False)
    takes_booleans = is_plain and config._attn_implementation in ("sdpa", _ATTENTION)
    return mask.bool()[:, None, None] if takes_booleans else mask


def compiled(
    states: Callable[[TokenBatch], Tensor], pad_id: int, longest: int | None, cuda_graphs: bool
) -> Callable[[TokenBatch], Tensor]:
    """`states`, compiled once for all shapes.

    Args:
        longest: How many tokens the encoder has positions for.
        cuda_graphs: Launch each pass as one graph. Each shape needs its own, so rows are padded
            to a few widths.
    """
    options: dict[str, Any] = {"triton.cudagraphs": True}
    options["triton.cudagraph_dynamic_shape_warn_limit"] = None
    run = torch.compile(states, options=options if cuda_graphs else None)

    def padded_states(batch: TokenBatch) -> Tensor:
        width = batch.ids.shape[1]
        extra = -width % (8 if width <= 64 else 32)
        padding = (0, min(extra, longest - width) if longest else extra)
        ids, mask = (
            functional.pad(batch.ids, padding, value=pad_id),
            functional.pad(batch.mask, padding),
        )
        for tensor in (ids, mask):
            torch._dynamo.maybe_mark_dynamic(tensor, [0, 1])
        torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
        try:
            return run(TokenBatch(ids, mask))[:, :width]
        except torch._dynamo.exc.BackendCompilerFailed as error:
            raise OffspanError(
                f"Cannot compile the encoder: {first_line(error.inner_exception)[:200]}\n"
                "Install a C++ compiler, or pass --model.compile false."
            ) from error

    return padded_states


def use_cheap_dropout(encoder: PreTrainedModel) -> None:
    """Swap the encoder's dropout, since on a CPU torch spends a sixth of a step on its masks.

    The encoder's weights and what it saves stay the same.
    """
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
    source = np.random.SFC64(torch.randint(2**62, (1,)).numpy())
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


class PartlyTrainedEmbedding(nn.Module):
    """An embedding table in which only the given rows learn.

    Most of a multilingual encoder is rows that a corpus never uses, yet AdamW keeps two
    moments for each and updates all of them at every step. The state dict is that of the whole
    plain table, so checkpoints and model folders are the same with and without this class.
    """

    rows: Tensor
    slots: Tensor

    def __init__(self, table: nn.Embedding, token_ids: Iterable[int]) -> None:
        super().__init__()
        rows = torch.tensor(sorted(set(token_ids)), dtype=torch.long)
        slots = torch.full((table.num_embeddings,), -1)
        slots[rows] = torch.arange(len(rows))
        self.register_buffer("rows", rows, persistent=False)
        self.register_buffer("slots", slots, persistent=False)
        self.weight = table.weight.requires_grad_(False)
        self.trained = nn.Parameter(table.weight[rows].clone())

    def forward(self, ids: Tensor) -> Tensor:
        slots = self.slots[ids]
        trained = functional.embedding(slots.clamp(min=0), self.trained)
        return torch.where((slots >= 0)[..., None], trained, functional.embedding(ids, self.weight))

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        with torch.no_grad():
            self.weight[self.rows] = self.trained
        destination[f"{prefix}weight"] = self.weight.detach()

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        with torch.no_grad():
            self.weight.copy_(state_dict[f"{prefix}weight"])
            self.trained.copy_(self.weight[self.rows])
