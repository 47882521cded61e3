"""More processes change only the speed."""

import socket

import pytest
import torch

from tests.support.commands import (
    MODULES,
    checkpoint,
    exported,
    finished,
    metrics,
    offspan,
    on_run,
    scores,
    short_fit,
    spawn,
    started,
)
from tests.support.faults import at_step
from tests.support.wandb_files import offline_runs

pytestmark = pytest.mark.slow
TWO = ["--config=overlays/ddp", "--trainer.accelerator=cpu"]
# Each epoch ends with a batch of one row, which leaves a process without any.
NO_DROPOUT = {"model.dropout": 0, "data.epoch_rows": 81, "trainer.max_epochs": 2}
NO_DROPOUT |= {"model.learning_rate": 1e-3, "spans.val_count": 1, "spans.interval": 1}


def assert_same_training(run, other):
    # The softmax cancels a key's bias, so its gradient is rounding noise, which Adam scales up.
    ours, theirs = (
        {name: w for name, w in checkpoint(each)["state_dict"].items() if "key.bias" not in name}
        for each in (run, other)
    )
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=0)
    assert scores(run) == pytest.approx(scores(other), abs=1e-3)


@pytest.mark.parametrize("config", MODULES)
def test_two_processes_reach_the_weights_of_one_and_log_once(encoder, tmp_path, config):
    one, two = tmp_path / "one", tmp_path / "two"
    offspan(*short_fit(config, encoder(dropout=0), one, NO_DROPOUT))
    logged = NO_DROPOUT | {"wandb.mode": "offline"}
    spawn([*short_fit(config, encoder(dropout=0), two, logged), *TWO])
    assert metrics(two)["run/processes"] == 2
    assert_same_training(one, two)
    assert exported(two).keys() == exported(one).keys()
    (logged,) = offline_runs(two)
    assert len(logged.steps()["val/macro_f1"]) == len(logged.tables("val_charts/comments")) == 2


@pytest.mark.parametrize("config", MODULES)
def test_a_checkpoint_scores_and_predicts_the_same_on_two_processes(encoder, tmp_path, config):
    run, one, two = tmp_path / "run", tmp_path / "one", tmp_path / "two"
    offspan(*short_fit(config, encoder(), run, {"spans.test_count": 1}))
    for command in ("test", "predict"):
        offspan(*on_run(command, run, {"run_dir": one}))
        spawn([*on_run(command, run, {"run_dir": two}), *TWO])
    assert metrics(two)["run/processes"] == 2
    assert scores(two)["test/comments/ig"] == 1
    assert scores(two) == pytest.approx(scores(one), abs=1e-6)
    (submission,) = one.glob("pred_*.tsv")
    assert (two / submission.name).read_bytes() == submission.read_bytes()


def test_two_torchrun_nodes_reach_the_weights_of_one_process(encoder, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    offspan(*short_fit("xlmr_multilabel", encoder(dropout=0), one, NO_DROPOUT))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = short_fit("xlmr_multilabel", encoder(dropout=0), two, NO_DROPOUT)
    torchrun = ["-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    with (
        started(arguments, [*torchrun, "--node-rank=0"]) as first,
        started(arguments, [*torchrun, "--node-rank=1"]) as second,
    ):
        finished(first)
        finished(second)
    assert metrics(two)["run/processes"] == 2
    assert_same_training(one, two)


@pytest.mark.parametrize("rank", [0, 1])
def test_the_job_ends_when_one_process_fails(encoder, tmp_path, rank):
    failing = at_step(3, "memory under NCCL", rank)
    arguments = short_fit("xlmr_baseline", encoder(), tmp_path, failing)
    with started([*arguments, *TWO]) as job:
        _, errors = job.communicate(timeout=200)
    assert job.returncode != 0
    assert "Out of memory" in errors
    assert "Traceback" not in errors
