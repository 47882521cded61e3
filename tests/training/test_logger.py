import json
import os
from itertools import cycle
from pathlib import Path

import pytest
import wandb
from pytorch_lightning import Callback

from offspan.datamodules import CommentDataModule
from offspan.schema import Comment, Task
from offspan.training.logger import has_own_comments
from tests.support.commands import checkpoint, contents, metrics, offspan, on_run, short_fit
from tests.support.faults import at_step
from tests.support.tables import write_table
from tests.support.toy import own_rows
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


def logged_bytes(run_dir):
    """All that W&B would upload, in its log, its files and its staged artifacts."""
    assert offline_runs(run_dir)
    folders = [run_dir / "wandb", Path(os.environ["WANDB_DATA_DIR"])]
    return b"".join(content for folder in folders for content in contents(folder).values())


class Inline(CommentDataModule):
    tasks = (Task("mood", ("calm", "angry"), ("calm",)),)

    def __init__(self, texts: list[str], **kwargs):
        super().__init__(**kwargs)
        self.texts = texts

    def comments(self, split):
        labels = cycle(self.tasks[0].labels)
        return [Comment(text, text, {"mood": next(labels)}) for text in self.texts]

    def describe(self):
        return "Moods."

    def write_submission(self, folder, results):
        raise NotImplementedError


class Quoting(Callback):
    def on_train_start(self, trainer, pl_module):
        print(trainer.datamodule.comments("train")[0].text)


@pytest.mark.parametrize("way", ["file", "class", "logger"])
def test_own_comments_reach_wandb_only_by_a_flag(encoder, tmp_path, monkeypatch, way):
    # An offline run holds just what an online one sends.
    for name, value in {"MODE": "offline", "CONSOLE": "wrap", "SAVE_CODE": "true"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    secret, run = f"secret{way}", tmp_path / "run"
    rows = [(f"{row[1]} {secret}", row[2]) for row in own_rows(100)[1:]]
    settings = {"wandb.mode": None, "wandb.artifact": True}
    settings["trainer.callbacks+"] = f"{__name__}.Quoting"
    config = "own_data"
    if way == "class":
        data = {"class_path": f"{__name__}.Inline", "init_args": {"texts": [r[0] for r in rows]}}
        model = {"class_path": "offspan.lightning_modules.SingleLabelModule"}
        (config := Path("mine.yaml")).write_text(json.dumps({"data": data, "model": model}))
    else:
        settings["data.train_file"] = write_table("mine.csv", [("text", "label"), *rows])
    if way == "logger":
        settings |= {"trainer.logger": "WandbLogger", "trainer.logger.save_dir": run}
    offspan(*short_fit(config, encoder(), run, settings))
    assert "comments: true" in (run / "config.yaml").read_text()
    offspan(*on_run("test", run))
    offspan("test", "--wandb.comments", "false", "--config", run / "config.yaml")
    assert secret.encode() not in logged_bytes(run)
    assert not offline_runs(run)[0].of_kind("output_raw")

    offspan(*on_run("test", run), "--wandb.comments", "true")
    (table,) = offline_runs(run)[-1].tables("test_charts/comments")
    assert secret in table[0]["predicted"]


@pytest.mark.parametrize(
    ("settings", "own"),
    [
        ({"data.sample": True, "model.encoder": Path("encoder")}, False),
        ({"data.train_file": None, "data.sources": None}, False),
        ({"data.corrections": [Path("a.csv")]}, True),
        ({"data.test_span_file": Path("a.csv")}, True),
        ({"data.sources": "sources.yaml"}, True),
        ({"data.sources": [{"train_file": "a.csv"}]}, True),
    ],
)
def test_any_file_of_data_counts_as_the_users_own(settings, own):
    published = {"data.class_path": "offspan.datamodules.BaselineDataModule"}
    assert has_own_comments(published | settings) == own
