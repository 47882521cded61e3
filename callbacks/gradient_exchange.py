"""Sending less between the processes of a DDP job."""

from contextlib import suppress

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, distributed, nn
from torch.distributed import GradBucket  # type: ignore[attr-defined]
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel


class UsedRowExchange(Callback):
    """Averages only those rows of the word embeddings' gradient that a step has used.

    XLM-R's table is 770 MB of its 1,110 MB, and a batch uses about a thousand of its 250,002
    rows. The other rows are zero on every process, so the average is the same.
    """

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        model = trainer.strategy.model
        if not isinstance(model, DistributedDataParallel):
            return
        tables = [each.weight for each in pl_module.modules() if isinstance(each, nn.Embedding)]
        largest = max((p for p in pl_module.parameters() if p.requires_grad), key=Tensor.numel)
        if any(largest is t for t in tables):
            # DDP takes only one hook. If the user's strategy has set one, that one stays.
            with suppress(RuntimeError):
                model.register_comm_hook(largest, _average)


def _average(table: Tensor, bucket: GradBucket) -> Future[Tensor]:
    gradients = bucket.gradients()
    index = next((i for i, each in enumerate(bucket.parameters()) if each is table), None)
    if index is None:
        return allreduce_hook(distributed.group.WORLD, bucket)  # type: ignore[arg-type]
    whole = gradients.pop(index)
    is_used = whole.any(dim=1).to(torch.int32)
    distributed.all_reduce(is_used)
    rows = is_used.nonzero().flatten()
    parts = [whole[rows], *gradients]
    message = torch.cat([part.flatten() for part in parts]) / distributed.get_world_size()
    distributed.all_reduce(message)
    for part, average in zip(parts, torch.split(message, [p.numel() for p in parts]), strict=True):
        part.copy_(average.view_as(part))
    whole[rows] = parts[0]
    done: Future[Tensor] = Future()
    done.set_result(bucket.buffer())
    return done
