import math
import warnings

import pytest
import torch
from pytorch_lightning import Callback

from offspan import load
from offspan.training.trainer import best_precision
from tests.support.commands import MODULES, metrics, offspan, on_run, scores, short_fit, spawn

CUDA = {"trainer.accelerator": "cuda", "trainer.devices": 1}


@pytest.mark.gpu(1)
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("config", MODULES)
def test_half_precision_trains_and_explains(encoder, tmp_path, config, precision):
    if precision == "bf16-mixed" != best_precision("cuda"):
        pytest.skip("needs a GPU with bf16")
    settings = CUDA | {"trainer.precision": precision, "model.gradient_checkpointing": True}
    settings |= {"spans.methods": ["ig", "lime"], "spans.lime.samples": 50}
    offspan(*short_fit(config, encoder(), tmp_path, settings))
    offspan(*on_run("test", tmp_path))
    assert "test/comments/lime" in scores(tmp_path)
    assert all(map(math.isfinite, scores(tmp_path).values()))


@pytest.mark.gpu(1)
@pytest.mark.parametrize("method", ["ig", "lime"])
@pytest.mark.parametrize("config", MODULES)
def test_an_explainer_gives_its_cpu_result(trained, config, method):
    models = [load(trained(config) / "model", device) for device in ("cpu", "cuda")]
    (on_cpu,), (on_gpu,) = (m.explain("nalla zork grr padam", method, words=True) for m in models)
    for ours, theirs in zip(on_cpu.words, on_gpu.words, strict=True):
        assert theirs.scores == pytest.approx(ours.scores, abs=1e-2)


@pytest.mark.gpu(2)
@pytest.mark.parametrize("config", MODULES)
def test_nccl_trains_and_scores_as_one_gpu_does(encoder, tmp_path, config):
    one, two = tmp_path / "one", tmp_path / "two"
    settings = CUDA | {"trainer.devices": 2, "trainer.precision": "auto"}
    spawn(short_fit(config, encoder(), two, settings))
    offspan(*on_run("validate", two, CUDA | {"run_dir": one}))
    assert metrics(two)["run/processes"] == 2
    assert scores(one) == pytest.approx(scores(two), abs=1e-3)


class CountWaits(Callback):
    """Has torch warn of each wait for the device, in the second epoch."""

    def on_train_epoch_start(self, trainer, pl_module):
        torch.cuda.set_sync_debug_mode(trainer.current_epoch)

    def on_train_batch_end(self, trainer, *args):
        if trainer.is_last_batch:
            torch.cuda.set_sync_debug_mode(0)


@pytest.mark.gpu(1)
@pytest.mark.parametrize("config", [*MODULES, "spans_supervised"])
def test_only_the_logged_steps_wait_for_the_device(encoder, tmp_path, config, recwarn):
    warnings.simplefilter("always")
    settings = CUDA | {"trainer.precision": "auto", "trainer.max_epochs": 2}
    settings |= {"data.epoch_rows": 160, "data.batch_size": 4}
    settings |= {"trainer.callbacks+": {"class_path": f"{__name__}.CountWaits"}}
    offspan(*short_fit(config, encoder(), tmp_path, settings))
    waits = [
        f"{w.filename}:{w.lineno}" for w in recwarn if "called a synchronizing" in str(w.message)
    ]
    assert len(waits) == 4, set(waits)


@pytest.mark.gpu(1)
@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_compiled_encoder_learns_what_a_plain_one_does(encoder, tmp_path, accumulate):
    settings = CUDA | {"model.dropout": 0, "model.learning_rate": 1e-3, "data.epoch_rows": 480}
    settings |= {"trainer.accumulate_grad_batches": accumulate}
    plain, compiled = tmp_path / "plain", tmp_path / "compiled"
    for run in (plain, compiled):
        chosen = settings | {"model.compile": run is compiled}
        offspan(*short_fit("xlmr_multilabel", encoder(dropout=0), run, chosen))
    assert scores(compiled)["val/loss"] == pytest.approx(scores(plain)["val/loss"], abs=1e-3)
