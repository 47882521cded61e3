from types import SimpleNamespace

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from offspan.callbacks import UsedRowExchange


def test_only_the_used_rows_are_sent(monkeypatch):
    """tests/training/test_processes.py shows that two processes reach the weights of one."""
    model = nn.Sequential(nn.Embedding(100_000, 4), nn.Linear(4, 1))
    ids = torch.tensor([5, 70_000, 5])
    wanted = torch.autograd.grad(model(ids).sum(), list(model.parameters()))
    sent, all_reduce = [], distributed.all_reduce

    def record(tensor, **options):
        sent.append(tensor)
        return all_reduce(tensor, **options)

    monkeypatch.setattr(distributed, "all_reduce", record)
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        wrapped = DistributedDataParallel(model)
        trainer = SimpleNamespace(strategy=SimpleNamespace(model=wrapped))
        for _ in range(2):  # the second call finds a hook already there
            UsedRowExchange().on_train_start(trainer, model)
        for _ in range(3):  # DDP rearranges its buckets after the first step
            sent.clear()
            model.zero_grad()
            wrapped(ids).sum().backward()
            assert sum(each.numel() for each in sent if each.is_floating_point()) == 2 * 4 + 5
            torch.testing.assert_close(tuple(p.grad for p in model.parameters()), wanted)
    finally:
        distributed.destroy_process_group()
