"""A run that is killed or stopped goes on to the weights of an unbroken one."""

import signal

import pytest
import torch

from tests.support.commands import (
    MODULES,
    checkpoint,
    exported,
    metrics,
    offspan,
    on_run,
    scores,
    short_fit,
    spawn,
)
from tests.support.faults import at_step
from tests.support.wandb_files import offline_runs

# Three epochs of six steps, with dropout on.
SETTINGS = {"trainer.max_epochs": 3, "checkpoints.steps": 4, "ckpt_path": "last"}
TWO = ["--config=overlays/ddp", "--trainer.accelerator=cpu"]


def assert_same_run(run, other):
    for read in (exported, lambda each: checkpoint(each)["state_dict"]):
        torch.testing.assert_close(read(run), read(other), atol=0, rtol=0)
    assert scores(run) == scores(other)
    assert metrics(run)["run/best_step"] == metrics(other)["run/best_step"]


@pytest.mark.slow
@pytest.mark.parametrize("config", [*MODULES, "quickstart"])
def test_sigkill_at_an_epochs_end_and_then_in_the_middle_of_one(encoder, tmp_path, config):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    offspan(*short_fit(config, encoder(), whole, SETTINGS))
    for killed_at, saved_at in ((6, 6), (9, 8)):
        settings = SETTINGS | at_step(killed_at, "SIGKILL")
        spawn(short_fit(config, encoder(), broken, settings), -signal.SIGKILL)
        assert checkpoint(broken)["global_step"] == saved_at
    assert metrics(broken)["run/first_step"] == 6
    offspan(*short_fit(config, encoder(), broken, SETTINGS))
    assert metrics(broken)["run/first_step"] == 8
    assert_same_run(whole, broken)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_signal_saves_stops_and_prints_how_to_resume(encoder, tmp_path, capsys, name, accumulate):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    settings = SETTINGS | {"trainer.accumulate_grad_batches": accumulate}
    offspan(*short_fit("xlmr_baseline", encoder(), whole, settings))
    with pytest.raises(SystemExit) as ending:
        offspan(*short_fit("xlmr_baseline", encoder(), broken, settings | at_step(4, name)))
    assert ending.value.code == 128 + getattr(signal, name)
    assert f"offspan fit --config {broken}/config.yaml --ckpt_path last" in capsys.readouterr().err
    assert checkpoint(broken)["global_step"] == 5
    offspan(*on_run("fit", broken, {"ckpt_path": "last"}))
    assert_same_run(whole, broken)


@pytest.mark.parametrize(
    ("limits", "failing_step"),
    [
        ({"trainer.max_steps": 16}, 7),
        ({"trainer.max_steps": 16}, 9),
        ({"trainer.val_check_interval": 2}, 5),
        ({"trainer.val_check_interval": 2}, 7),
        ({"trainer.check_val_every_n_epoch": 3}, 7),
    ],
)
def test_limits_and_validation_intervals_resume_too(
    encoder, tmp_path, capsys, limits, failing_step
):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    arguments = short_fit("xlmr_baseline", encoder(), whole, SETTINGS | limits)
    offspan(*arguments)
    validations = set(capsys.readouterr().err.splitlines())
    failing = SETTINGS | limits | at_step(failing_step, "memory")
    with pytest.raises(SystemExit):
        offspan(*short_fit("xlmr_baseline", encoder(), broken, failing))
    (leftover := broken / "checkpoints" / ".killed.draft").touch()
    offspan(*arguments, f"--run_dir={broken}")
    assert_same_run(whole, broken)
    missed = validations - set(capsys.readouterr().err.splitlines())
    assert not [line for line in missed if "validation loss" in line]
    assert not leftover.exists()


@pytest.mark.slow
def test_two_processes_resume_after_a_kill_and_stop_together_when_one_is_told_to(encoder, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    spawn([*short_fit("xlmr_multilabel", encoder(), whole, SETTINGS), *TWO])
    killing = SETTINGS | at_step(5, "power cut")
    spawn([*short_fit("xlmr_multilabel", encoder(), broken, killing), *TWO], -signal.SIGKILL)
    stopping = SETTINGS | at_step(8, "SIGTERM", rank=1)
    errors = spawn([*short_fit("xlmr_multilabel", encoder(), broken, stopping), *TWO], 143)
    assert errors.count("--ckpt_path last") == 1
    spawn(on_run("fit", broken, {"ckpt_path": "last"}))
    assert (metrics(broken)["run/first_step"], metrics(broken)["run/processes"]) == (10, 2)
    assert_same_run(whole, broken)


def test_a_resumed_run_keeps_its_best_score_and_its_wandb_run(encoder, tmp_path):
    # This score never changes, so the first validation stays the best.
    settings = {"checkpoints.monitor": "val/macro_f1/always_clean", "wandb.mode": "offline"}
    with pytest.raises(SystemExit):
        offspan(
            *short_fit(
                "xlmr_baseline", encoder(), tmp_path, SETTINGS | settings | at_step(8, "SIGTERM")
            )
        )
    offspan(*on_run("fit", tmp_path, {"ckpt_path": "last"}))
    assert checkpoint(tmp_path, "best")["global_step"] == metrics(tmp_path)["run/best_step"] == 6
    before, after = offline_runs(tmp_path)
    assert before.run.run_id == after.run.run_id
    assert before.run.run_group == after.run.run_group
    assert (len(before.steps()["val/loss"]), len(after.steps()["val/loss"])) == (1, 2)
