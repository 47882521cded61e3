import resource
import shutil
import signal
from pathlib import Path

import pytest
import torch

from offspan import OffspanError
from offspan.callbacks import WholeCheckpointIO
from tests.support.commands import (
    checkpoint,
    contents,
    exported,
    metrics,
    offspan,
    on_run,
    refusal,
    short_fit,
)


def test_a_save_that_runs_out_of_room_leaves_the_earlier_checkpoint_whole(tmp_path):
    io, path = WholeCheckpointIO(), tmp_path / "last.ckpt"
    io.save_checkpoint({"offspan": 1}, path)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OffspanError, match="Free some disk space"):
            io.save_checkpoint({"offspan": torch.zeros(2**20)}, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("share_kept", [0, 0.5])
def test_a_damaged_checkpoint_is_named_and_left_alone(trained, capsys, share_kept):
    run = Path(shutil.copytree(trained("xlmr_baseline"), "run"))
    last = run / "checkpoints" / "last.ckpt"
    last.write_bytes(last.read_bytes()[: int(share_kept * last.stat().st_size)])
    before = contents(run)
    assert "last.ckpt is damaged" in refusal(capsys, *on_run("fit", run, {"ckpt_path": "last"}))
    assert contents(run) == before


def test_loading_a_checkpoint_runs_no_code_from_it(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"offspan": Marker()}, "odd.ckpt")
    with pytest.raises(OffspanError, match="not a checkpoint"):
        WholeCheckpointIO().load_checkpoint("odd.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("config", "family", "cause"),
    [
        ("comma_multi_mean", "xlmr", "labels"),
        ("xlmr_multilabel", "xlmr", "head softmax"),
        ("xlmr_baseline", "roberta", "another encoder"),
    ],
)
def test_a_checkpoint_of_another_model_is_refused(trained, encoder, capsys, config, family, cause):
    last = trained("xlmr_baseline") / "checkpoints" / "last.ckpt"
    settings = {"ckpt_path": last, "model.pooler": "mean"}
    assert cause in refusal(capsys, *short_fit(config, encoder(family), "run", settings))
    assert not Path("run/config.yaml").exists()


def test_the_best_weights_are_exported_while_last_moves_on(encoder, tmp_path):
    # This score never changes, so the first validation stays the best.
    settings = {"checkpoints.monitor": "val/macro_f1/always_clean", "trainer.max_epochs": 3}
    offspan(*short_fit("xlmr_baseline", encoder(), tmp_path, settings))
    best, last = checkpoint(tmp_path, "best"), checkpoint(tmp_path)
    assert (best["global_step"], last["global_step"]) == (6, 18)
    assert metrics(tmp_path)["run/best_step"] == metrics(tmp_path)["run/span_step"] == 6
    weights = exported(tmp_path)["0.output.weight"]
    assert torch.equal(weights, best["state_dict"]["classifier.heads.0.output.weight"])
    assert not torch.equal(weights, last["state_dict"]["classifier.heads.0.output.weight"])
