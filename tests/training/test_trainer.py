import os
import signal
import subprocess

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.accelerators import CUDAAccelerator
from pytorch_lightning.plugins.environments import MPIEnvironment

from offspan import OffspanError
from offspan.encoder.devices import without_cudnn_attention
from offspan.training.processes import ending_together
from offspan.training.trainer import Trainer, best_precision
from tests.support.commands import checkpoint, offspan, short_fit
from tests.support.faults import at_step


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


def test_a_batch_script_without_srun_starts_its_own_processes(monkeypatch):
    slurm_job(monkeypatch, tasks=4, nodes=1)
    monkeypatch.setenv("ENVIRONMENT", "BATCH")
    assert Trainer(accelerator="cpu", logger=False).world_size == 1
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    assert Trainer(accelerator="cpu", logger=False).world_size == 4


def test_srun_without_tasks_per_node_gets_a_short_error(monkeypatch):
    slurm_job(monkeypatch, tasks=4, nodes=1)
    monkeypatch.delenv("SLURM_NTASKS_PER_NODE")
    with pytest.raises(OffspanError, match="--ntasks-per-node=4"):
        Trainer(accelerator="cpu", logger=False)


def test_mpi_is_probed_only_under_mpirun(monkeypatch):
    probes = []
    monkeypatch.setattr(MPIEnvironment, "detect", lambda: probes.append("probe"))
    Trainer(accelerator="cpu", logger=False)
    assert not probes
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    Trainer(accelerator="cpu", logger=False)
    assert probes


def test_a_gpu_trainer_turns_cudnn_attention_off(monkeypatch):
    monkeypatch.setattr(CUDAAccelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    monkeypatch.setattr(pl.Trainer, "__init__", lambda *_, **__: None)
    with without_cudnn_attention():  # to put the switch back afterwards
        torch.backends.cuda.enable_cudnn_sdp(True)
        Trainer(precision="32-true")
        assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    ("job", "name"),
    [({"JOB_ID": "7"}, "7"), ({"JOB_ID": "7", "ARRAY_JOB_ID": "5", "ARRAY_TASK_ID": "2"}, "5_2")],
)
def test_sigusr1_saves_and_requeues_a_lone_task(encoder, tmp_path, monkeypatch, job, name):
    slurm_job(monkeypatch, tasks=1, nodes=1)
    for variable, value in job.items():
        monkeypatch.setenv(f"SLURM_{variable}", value)
    scontrol = tmp_path / "scontrol"
    scontrol.write_text('#!/bin/sh\ntest -f run/checkpoints/last.ckpt && echo "$@" > asked\n')
    scontrol.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(SystemExit):
        offspan(*short_fit("xlmr_baseline", encoder(), "run", at_step(2, "SIGUSR1")))
    assert checkpoint(tmp_path / "run")["global_step"] == 3
    assert (tmp_path / "asked").read_text() == f"requeue {name}\n"


def test_a_failure_before_the_processes_meet_needs_no_sigkill(monkeypatch):
    trainer = Trainer(accelerator="cpu", devices=2, logger=False)
    child = subprocess.Popen(["sleep", "60"])
    trainer.strategy.launcher.procs = [child]
    monkeypatch.delattr(signal, "SIGKILL")  # as on Windows
    with pytest.raises(OffspanError, match="Out of memory"), ending_together(trainer):
        raise MemoryError
    assert child.wait() == -signal.SIGTERM
