import pytest
import torch

from offspan.training.trainer import Trainer, best_precision


@pytest.mark.parametrize(
    ("features", "precision"),
    [({"avx2": True}, "32-true"), ({"avx512_bf16": True}, "bf16-mixed")],
)
def test_a_cpu_trains_in_bf16_only_where_it_is_native(monkeypatch, features, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features, raising=False)
    assert best_precision("cpu") == precision


def slurm_job(monkeypatch, tasks, nodes):
    job = {
        "NTASKS": tasks,
        "NNODES": nodes,
        "NTASKS_PER_NODE": tasks // nodes,
    }
    job |= {"PROCID": 0, "NODEID": 0, "LOCALID": 0}
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))


def test_the_tasks_of_srun_become_devices_and_nodes(monkeypatch):
    slurm_job(monkeypatch, tasks=8, nodes=2)
    trainer = Trainer(accelerator="cpu", logger=False)
    assert (trainer.num_devices, trainer.num_nodes) == (4, 2)


def test_a_lone_slurm_task_starts_its_own_processes(monkeypatch):
    slurm_job(monkeypatch, tasks=1, nodes=1)
    trainer = Trainer(accelerator="cpu", devices=2, logger=False)
    assert not trainer.strategy.cluster_environment.creates_processes_externally
