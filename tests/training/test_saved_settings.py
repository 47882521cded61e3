"""A command on a run uses the run's own settings and data, and ignores no flag."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from offspan import OffspanError
from offspan.lightning_modules import MultiTaskModule
from offspan.output.run_folder import RunFolder, RunInUseError, locked
from offspan.training import configs
from offspan.training.command import RunCLI
from offspan.training.ignored_flags import EvaluationFlags
from tests.support.commands import (
    checkpoint,
    contents,
    flags,
    metrics,
    offspan,
    on_run,
    refusal,
    short_fit,
    started,
)
from tests.support.tables import write_table
from tests.support.toy import own_rows

RESUME = ["--run_dir=run", "--ckpt_path=last"]


@pytest.fixture(scope="module")
def first_run(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    rows = write_table(folder / "comments.csv", own_rows(120))
    settings = {"data.train_file": rows, "model.ngram_weight": 0, "spans.methods": ["token"]}
    offspan(*short_fit("own_data", encoder(), folder / "run", settings))
    return folder


@pytest.fixture
def run(first_run):
    return Path(shutil.copytree(first_run / "run", "run"))


@pytest.fixture
def upgraded(monkeypatch):
    """A later release, in which the shipped config has changed."""
    config = yaml.safe_load(configs.find_config("own_data").read_text())
    config["model"]["init_args"] |= {"dropout": 0.4, "warmup": 0.3}
    config["trainer"] |= {"max_epochs": 9, "gradient_clip_val": 5.0}
    Path("shipped.yaml").write_text(yaml.dump(config))
    shipped = configs.shipped_configs() | {"own_data": Path("shipped.yaml")}
    monkeypatch.setattr(configs, "shipped_configs", lambda: shipped)


def saved_config(run):
    return RunFolder(run).read_config() | {"run_dir": None}


@pytest.mark.usefixtures("upgraded")
@pytest.mark.parametrize("released", [False, True])
def test_a_run_keeps_its_settings_when_the_shipped_config_changes(run, encoder, capsys, released):
    if released:
        (run / "inputs.json").unlink()
    before = saved_config(run)
    offspan("fit", "--config=own_data", f"--model.encoder={encoder()}", *RESUME)
    assert saved_config(run) == before
    assert metrics(run)["run/first_step"] == checkpoint(run)["global_step"] == 6
    said = capsys.readouterr().err
    assert "settings saved in run/config.yaml" in said
    assert "model.dropout 0.1 (not 0.4)" in said


def test_a_released_run_on_several_files_opens(run):
    names = ["a, b.csv", "it's 😀.csv"]
    files = [Path(write_table(name, own_rows(120))).absolute() for name in names]
    (run / "inputs.json").unlink()
    header, _, text = (run / "config.yaml").read_text().partition("\n")
    config = yaml.safe_load(text)
    config["data"]["init_args"]["train_file"] = str(files)
    (run / "config.yaml").write_text(f"{header}\n{yaml.dump(config)}")
    cli = RunCLI("fit", ["--config=run/config.yaml", "--ckpt_path=last"])
    assert (cli.config.data.init_args.train_file, cli.saved.passed) == (files, [])
    offspan("test", "--config=run/config.yaml")
    assert "test/macro_f1" in metrics(run)


def test_a_setting_that_is_newer_than_the_run_is_no_conflict(run):
    text = (run / "config.yaml").read_text()
    (run / "config.yaml").write_text(text.replace("    held_out: 0.1\n", ""))
    cli = RunCLI("fit", ["--config=own_data", "--data.held_out=0.1", *RESUME])
    assert cli.saved.passed == []


@pytest.mark.parametrize(
    ("passed", "cause"),
    [
        (["--config=own_data", "--model.dropout=0.2"], "model.dropout 0.1, not 0.2"),
        (["--config=own_data", "--config=mine.yaml"], "data.held_out 0.1, not 0.2"),
        (["--config=own_data", "--config=overlays/cpu"], "has model.learning_rate"),
        (["--config=spans_zero_shot"], "has model.class_path"),
        (["--data.label_map={insult: null}"], "has data.label_map null"),
        (["--trainer.gradient_clip_val=3"], "no steps left, so --trainer.gradient_clip_val"),
    ],
)
def test_what_the_user_passed_can_conflict(run, capsys, passed, cause):
    Path("mine.yaml").write_text("data: {init_args: {held_out: 0.2}}")
    before = contents(run)
    assert cause in refusal(capsys, "fit", *passed, *RESUME)
    assert contents(run) == before


def test_a_shipped_config_still_overrides_the_users_file_before_it(run):
    Path("mine.yaml").write_text("trainer: {max_epochs: 1}\ncheckpoints: {settle: 0.2}")
    cli = RunCLI("fit", ["--config=mine.yaml", "--config=own_data", *RESUME])
    assert (cli.config.checkpoints.settle, cli.config.trainer.max_epochs) == (0.7, 1)


def test_flags_and_a_new_overlay_take_effect_on_a_resume(run):
    passed = ["--config=own_data", "--config=overlays/ddp", "--trainer.max_epochs=4"]
    trainer = RunCLI("fit", [*passed, *RESUME]).config.trainer
    assert (trainer.devices, trainer.max_epochs, trainer.precision) == (2, 4, "32-true")


def test_a_checkpoint_never_overrides_a_learning_rate_in_silence(run, capsys):
    settings = {"run_dir": "new", "ckpt_path": run / "checkpoints" / "last.ckpt"}
    settings |= {"model.learning_rate": 0.5, "trainer.max_epochs": 2}
    assert "another learning rate" in refusal(capsys, *on_run("fit", run, settings))
    assert not Path("new/config.yaml").exists()


@pytest.mark.parametrize("released", [False, True])
def test_a_resume_compares_the_content_of_the_data(run, first_run, capsys, released):
    if released:
        (run / "inputs.json").unlink()
    header, first, *rest = own_rows(120)
    relabelled = (*first[:2], "ok" if first[2] == "insult" else "insult", *first[3:])
    write_table("changed.csv", [header, relabelled, *rest])
    message = refusal(capsys, "fit", *RESUME, "--data.train_file=changed.csv")
    assert ("has data.train_file" if released else "data has changed") in message

    shutil.copy(first_run / "comments.csv", "moved.csv")
    offspan("fit", *RESUME, "--data.train_file=moved.csv", "--trainer.max_epochs=2")
    assert checkpoint(run)["global_step"] == 12
    shutil.copy("changed.csv", "moved.csv")
    assert "data has changed" in refusal(capsys, "fit", *RESUME)


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("validate", {"model.false_alarm_rate": 0.01}),
        ("test", {"model.threshold": "likeliest"}),
        ("test", {"seed_everything": 2}),
        ("test", {"data.balance": False}),
        ("test", {"trainer.max_epochs": 5}),
        ("test", {"trainer.precision": "bf16-mixed"}),
        ("test", {"checkpoints.monitor": "val/loss"}),
        ("test", {"spans.val_count": 9}),
        ("test", {"spans.lime.samples": 9}),
        ("test", {"spans.decoder.threshold": 0.9}),
        ("validate", {"trainer.limit_test_batches": 1}),
        ("predict", {"spans.methods": ["ig"]}),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused(run, capsys, command, settings):
    before, (name,) = contents(run), settings
    assert f"--{name} would have no effect" in refusal(capsys, *on_run(command, run, settings))
    assert contents(run) == before


def test_another_encoder_is_refused_since_the_checkpoint_has_the_weights(run, encoder, capsys):
    other = {"model.encoder": shutil.copytree(encoder(), "other")}
    assert "--model.encoder would have" in refusal(capsys, *on_run("test", run, other))


def test_a_checkpoint_without_its_run_ignores_no_flag_either(run, first_run, encoder, capsys):
    settings = {"ckpt_path": shutil.copy(run / "checkpoints" / "best.ckpt", ".")}
    settings |= {"model.encoder": encoder(), "data.train_file": first_run / "comments.csv"}
    arguments = ["validate", "--config=own_data", *flags(settings), "--model.false_alarm_rate=0.1"]
    assert "--model.false_alarm_rate would have" in refusal(capsys, *arguments)


def test_flags_that_have_an_effect_are_taken(run):
    settings = {"data.batch_size": 4, "spans.methods": ["lime"], "spans.lime.samples": 9}
    settings |= {"model.max_tokens": 20, "model.learning_rate": 3e-3}  # the run's own rate
    cli = RunCLI("test", on_run("test", run, settings)[1:])
    cli.build()
    assert cli.datamodule.evaluation_batch_size == 4


def test_scoring_on_changed_comments_warns(run, first_run, caplog):
    RunCLI("test", ["--run_dir=run"]).build()
    assert "has changed" not in caplog.text
    other = write_table("other.csv", own_rows(120, seed=1))
    config = RunFolder(run).config
    config.write_text(config.read_text().replace(str(first_run / "comments.csv"), str(other)))
    RunCLI("test", ["--run_dir=run"]).build()
    assert "The test data has changed" in caplog.text


class Tempered(MultiTaskModule):
    def __init__(self, temperature: float = 1.0, dropout: float = 0.0, **kwargs):
        super().__init__(dropout=dropout, **kwargs)


def test_the_own_settings_of_a_subclass_are_left_to_it():
    settings = {"model.class_path": f"{__name__}.Tempered"}
    evaluation = EvaluationFlags("test", settings, settings, ["ig"])
    evaluation.refuse_ignored(["model.temperature"])
    with pytest.raises(OffspanError, match="dropout would have no effect"):
        evaluation.refuse_ignored(["model.dropout"])


def test_a_checkpoint_is_not_scored_into_the_folder_of_another_run(run, first_run, capsys):
    other = {"ckpt_path": first_run / "run" / "checkpoints" / "best.ckpt"}
    assert "holds another run" in refusal(capsys, *on_run("test", run, other))


@pytest.mark.parametrize("command", ["fit", "test"])
def test_a_folder_in_use_is_refused(run, capsys, command):
    with locked(RunFolder(run)):
        assert "Another offspan command" in refusal(capsys, command, *RESUME)


def test_a_fit_notices_a_run_that_was_made_while_it_loaded(first_run):
    late = RunCLI("fit", on_run("fit", first_run / "run", {"run_dir": "run"})[1:])
    late.build()
    shutil.copytree(first_run / "run", "run")
    with pytest.raises(OffspanError, match="since this one started"), late.holding_the_folder():
        pass


def test_a_killed_process_leaves_the_folder_free():
    run = RunFolder(Path("run"))
    script = (
        "import pathlib; from offspan.output import run_folder\n"
        "with run_folder.locked(run_folder.RunFolder(pathlib.Path('run'))): input('held\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as holder:
        assert holder.stdout.readline().strip() == b"held"
        with pytest.raises(RunInUseError), locked(run):
            pass
        holder.kill()
        holder.wait()
    with locked(run):
        pass


@pytest.mark.slow
def test_one_of_two_fits_that_start_together_is_refused(encoder):
    fits = [short_fit("xlmr_baseline", encoder(), "run", {"seed_everything": n}) for n in (1, 2)]
    with started(fits[0]) as first, started(fits[1]) as second:
        first.communicate(), second.communicate()
    assert sorted([first.returncode, second.returncode]) == [0, 1]
    assert saved_config(Path("run"))["seed_everything"] == (2 if first.returncode else 1)
    assert json.loads(Path("run/inputs.json").read_text())["configs"] == ["xlmr_baseline"]
