import pytest
import wandb

from tests.support.commands import checkpoint, metrics, offspan, on_run, short_fit
from tests.support.faults import at_step
from tests.support.wandb_files import offline_runs

LOGGED = {"wandb.mode": "offline", "trainer.log_every_n_steps": 1, "spans.val_count": 0}


def places(run_dir):
    return [(each.run.project, each.run.run_group) for each in offline_runs(run_dir)]


def test_wandbs_variables_count_unless_ours_are_set(encoder, tmp_path, monkeypatch):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    own_settings = {"wandb.project": "offspan", "wandb.group": "mine"}
    with monkeypatch.context() as patch:
        patch.setenv("WANDB_PROJECT", "lab")
        patch.setenv("WANDB_RUN_GROUP", "friday")
        offspan(*short_fit("xlmr_baseline", encoder(), theirs, LOGGED))
        offspan(*short_fit("xlmr_baseline", encoder(), ours, LOGGED | own_settings))
    assert places(ours) == [("offspan", "mine")]
    # A later command goes on with the same W&B run, though the variables are gone.
    offspan(*on_run("validate", theirs))
    assert places(theirs) == [("lab", "friday")] * 2
    assert all(each.run.resume for each in offline_runs(theirs))


def test_a_signal_that_also_ends_wandbs_helper_still_saves(encoder, tmp_path, capsys):
    # The last step of the epoch is followed by logging and a validation, and only then the save.
    settings = LOGGED | at_step(5, "pre-emption")
    with pytest.raises(SystemExit) as ending:
        offspan(*short_fit("xlmr_baseline", encoder(), tmp_path, settings))
    assert ending.value.code == 143
    assert checkpoint(tmp_path)["global_step"] == 6
    assert "--ckpt_path last" in capsys.readouterr().err


def test_a_fit_finishes_without_wandbs_helper_and_the_next_one_logs(encoder, tmp_path, capsys):
    lost, later = tmp_path / "lost", tmp_path / "later"
    settings = LOGGED | {"wandb.artifact": True}
    offspan(*short_fit("xlmr_baseline", encoder(), lost, settings | at_step(2, "lost W&B")))
    assert capsys.readouterr().err.count("W&B log may be incomplete") == 1
    assert metrics(lost)["run/best_step"] == 6
    offspan(*short_fit("xlmr_baseline", encoder(), later, LOGGED))
    (run,) = offline_runs(later)
    assert run.steps()["val/loss"] == [5]


def test_the_callers_own_wandb_run_is_left_alone(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    with wandb.init(mode="offline", dir=tmp_path, settings={"silent": True}) as own:
        offspan(*short_fit("xlmr_baseline", encoder(), tmp_path / "run", LOGGED))
        own.log({"mine": 1, "trainer/global_step": 0})
    (own_log,), (run,) = offline_runs(tmp_path), offline_runs(tmp_path / "run")
    assert [row.get("mine") for row in own_log.history] == [1]
    assert run.steps()["val/loss"] == [5]
