import csv
import math

import pytest
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins import MixedPrecision

from offspan.datamodules import BaselineDataModule, CommaDataModule, MultiLabelDataModule
from offspan.lightning_modules import MultiLabelModule, MultiTaskModule, SingleLabelModule
from tests.support.commands import MODULES, checkpoint, exported, offspan, on_run, scores, short_fit


@pytest.fixture
def weights_after(encoder, tmp_path_factory):
    def fit(settings):
        run = tmp_path_factory.mktemp("run")
        offspan(*short_fit("xlmr_baseline", encoder(), run, {"spans.val_count": 0} | settings))
        return exported(run)

    return fit


def test_the_rate_warms_up_and_falls_linearly_and_norms_escape_decay(encoder, tmp_path):
    logger = {"class_path": "CSVLogger", "init_args": {"save_dir": "csv", "version": ""}}
    settings = {"trainer.logger": logger, "trainer.log_every_n_steps": 1, "data.epoch_rows": 320}
    offspan(*short_fit("xlmr_baseline", encoder(), tmp_path, settings))
    with next(tmp_path.glob("csv/**/metrics.csv")).open() as file:
        rates = [row["train/learning_rate"] for row in csv.DictReader(file)]
    expected = [3e-3 * min(step / 2, (20 - step) / 18) for step in range(20)]
    assert [float(rate) for rate in rates if rate] == pytest.approx(expected)
    (optimizer,) = checkpoint(tmp_path)["optimizer_states"]
    assert [group["weight_decay"] for group in optimizer["param_groups"]] == [0.1, 0]


@pytest.mark.parametrize("config", MODULES)
def test_bf16_trains_and_explains_with_finite_numbers(encoder, tmp_path, config):
    offspan(*short_fit(config, encoder(), tmp_path, {"trainer.precision": "bf16-mixed"}))
    assert all(map(math.isfinite, scores(tmp_path).values()))
    assert all(tensor.dtype == torch.float32 for tensor in exported(tmp_path).values())


@pytest.mark.parametrize(
    ("module", "data"),
    [
        (SingleLabelModule, BaselineDataModule),
        (MultiLabelModule, MultiLabelDataModule),
        (MultiTaskModule, CommaDataModule),
    ],
)
def test_fp16_with_loss_scaling_and_clipping_lowers_the_loss(encoder, module, data):
    # The command line refuses fp16 on a CPU, but the plugin that a GPU gets runs there too.
    data = data(batch_size=16)
    model = module(tasks=data.tasks, encoder=encoder(), learning_rate=3e-3)
    trainer = Trainer(
        accelerator="cpu",
        plugins=MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu")),
        gradient_clip_val=1.0,
        max_steps=40,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    (before,) = trainer.validate(model, data, verbose=False)
    trainer.fit(model, data)
    (after,) = trainer.validate(model, data, verbose=False)
    assert after["val/loss"] < before["val/loss"]


def test_gradient_checkpointing_changes_no_weight(weights_after):
    checkpointed = weights_after({"model.gradient_checkpointing": True})
    torch.testing.assert_close(checkpointed, weights_after({}))


def test_training_only_used_embeddings_differs_only_by_weight_decay(weights_after):
    used, every = (
        weights_after({"model.train_embeddings": rows, "model.weight_decay": 0})
        for rows in ("used", "all")
    )
    torch.testing.assert_close(used, every, atol=1e-4, rtol=0)


@pytest.mark.parametrize("change", [{"seed_everything": 2}, {"trainer.gradient_clip_val": 0}])
def test_the_seed_and_clipping_matter(weights_after, change):
    changed, plain = weights_after(change), weights_after({})
    assert not torch.allclose(changed["0.output.weight"], plain["0.output.weight"])


def test_the_validation_loss_does_not_depend_on_the_batches(trained, tmp_path):
    run = trained("xlmr_baseline")
    settings = {"run_dir": tmp_path, "data.batch_size": 40, "spans.val_count": 0}
    offspan(*on_run("validate", run, settings))
    assert scores(tmp_path)["val/loss"] == pytest.approx(scores(run)["val/loss"], rel=1e-4)
