from pathlib import Path

import pytest
import torch
import yaml

from offspan import OffspanError
from offspan.cli.training import main
from tests.support.commands import (
    checkpoint,
    contents,
    exported,
    metrics,
    offspan,
    on_run,
    refusal,
    scores,
    short_fit,
)


@pytest.fixture
def run(encoder, tmp_path):
    offspan(*short_fit("xlmr_baseline", encoder(), tmp_path / "run"))
    return tmp_path / "run"


def test_a_fit_leaves_its_files_and_ends_with_scores_and_the_next_command(encoder, capsys):
    arguments = short_fit("xlmr_baseline", encoder(), None, {"trainer.precision": "auto"})
    offspan(*arguments, "--trainer.enable_progress_bar=true")
    (run,) = Path("runs").iterdir()
    files = {"config.yaml", "checkpoints/best.ckpt", "checkpoints/last.ckpt", "metrics.json"}
    files |= {"spans.html", "model/offspan.json", "model/model.safetensors", "model/tokenizer.json"}
    assert files <= {path.relative_to(run).as_posix() for path in contents(run)}
    trainer = yaml.safe_load((run / "config.yaml").read_text())["trainer"]
    assert (trainer["precision"], trainer["devices"]) == ("auto", "auto")
    assert all(0 <= score <= 1 for key, score in metrics(run).items() if "f1" in key)
    assert "<mark" in (run / "spans.html").read_text()
    output = capsys.readouterr()
    assert "mark everything" in output.out
    assert "Epoch" not in output.out
    assert f"offspan test --config {run}/config.yaml" in output.err


def test_validate_repeats_the_fits_scores_after_the_folder_has_moved(run):
    before, moved = scores(run), run.rename("moved")
    offspan(*on_run("validate", moved))
    assert scores(moved) == pytest.approx(before)
    assert not run.exists()


def test_test_keeps_the_validation_scores_and_the_config(run):
    before, config = scores(run), (run / "config.yaml").read_text()
    offspan(*on_run("test", run, {"spans.methods": ["lime"], "spans.lime.samples": 20}))
    assert before.items() < scores(run).items()
    assert "test/char_f1/lime" in scores(run)
    assert (run / "config.yaml").read_text() == config


def test_a_fit_that_never_validated_exports_its_last_weights(encoder, tmp_path):
    offspan(*short_fit("xlmr_baseline", encoder(), tmp_path, {"trainer.limit_val_batches": 0}))
    last = checkpoint(tmp_path)["state_dict"]["classifier.heads.0.output.weight"]
    assert torch.equal(exported(tmp_path)["0.output.weight"], last)
    assert not (tmp_path / "checkpoints" / "best.ckpt").exists()


def test_a_folder_that_holds_a_run_is_left_as_it_is(run, encoder, capsys):
    before = contents(run)
    again = short_fit("xlmr_baseline", encoder(), run)
    assert "already holds a run" in refusal(capsys, *again)
    assert "already holds a run" in refusal(capsys, *on_run("fit", run))
    other = short_fit("xlmr_baseline", encoder(), run, {"seed_everything": 5, "ckpt_path": "last"})
    assert "seed_everything 1, not 5" in refusal(capsys, *other)
    assert "only weights" in refusal(capsys, *on_run("fit", run, {"ckpt_path": "best"}))
    assert contents(run) == before


def test_one_runs_scores_never_go_into_the_folder_of_another(run, encoder, tmp_path, capsys):
    offspan(*short_fit("xlmr_baseline", encoder(), tmp_path / "other", {"seed_everything": 2}))
    assert "another run" in refusal(capsys, *on_run("test", run, {"run_dir": tmp_path / "other"}))


def test_one_command_starts_a_run_and_finds_it_finished(encoder, tmp_path):
    arguments = short_fit("xlmr_baseline", encoder(), tmp_path, {"ckpt_path": "last"})
    offspan(*arguments)
    weights, before = exported(tmp_path), scores(tmp_path)
    offspan(*arguments)
    torch.testing.assert_close(exported(tmp_path), weights, atol=0, rtol=0)
    assert scores(tmp_path) == before
    assert metrics(tmp_path)["run/first_step"] == 6


def test_there_is_nothing_to_test_before_a_fit(encoder):
    with pytest.raises(OffspanError, match="no checkpoint"):
        main("test", ["--config=xlmr_baseline", f"--model.encoder={encoder()}"])
