"""Training only the embedding rows that a corpus uses."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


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
