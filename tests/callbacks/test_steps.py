import csv
import re
import sys
import time
from collections import Counter

import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.utilities import move_data_to_device
from torch._dynamo.utils import counters
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from offspan.datamodules.batches import CommentBatches
from offspan.schema import Comment
from tests.support.commands import exported, light_fit, offspan, on_run, refusal, short_fit, spawn
from tests.support.faults import at_step

STEPS = 40
LONG = {"data.epoch_rows": 4 * STEPS, "data.batch_size": 4, "spans.val_count": 0}
READS = Counter()


class Operators(TorchDispatchMode):
    """Those that give the host a value, or whose result's size depends on one."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name, kwargs = operator.overloadpacket.__name__, kwargs or {}
        sized = name == "repeat_interleave" and "output_size" not in kwargs
        if sized or name in ("_local_scalar_dense", "nonzero", "masked_select", "equal"):
            READS[name] += 1
        return operator(*args, **kwargs)


class Copies(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.Tensor.tolist, torch.Tensor.cpu):
            READS[function.__name__] += 1
        return function(*args, **(kwargs or {}))


class CountReads(Callback):
    def on_train_epoch_start(self, trainer, pl_module):
        self.modes = [Operators().__enter__(), Copies().__enter__()]

    def on_train_batch_end(self, trainer, *args):
        if trainer.is_last_batch:
            for mode in self.modes:
                mode.__exit__(None, None, None)
            print("Reads:", dict(sorted(READS.items())), file=sys.stderr)


def logged_fit(config, encoder, run, settings):
    """What a fit logged of its steps, by name."""
    logger = {"class_path": "CSVLogger", "init_args": {"save_dir": f"{run}-log", "version": ""}}
    offspan(*short_fit(config, encoder, run, LONG | {"trainer.logger": logger} | settings))
    with next(run.parent.glob(f"{run.name}-log/**/metrics.csv")).open() as file:
        rows = [row for row in csv.DictReader(file) if row["train/loss"]]
    return {key: [float(row[key]) for row in rows] for key in rows[0] if rows[0][key]}


@pytest.mark.parametrize("config", ["xlmr_multilabel", "spans_supervised", "comma_best"])
def test_only_the_logged_steps_read_a_tensor(encoder, tmp_path, config):
    READS.clear()
    counting = {"trainer.callbacks+": {"class_path": f"{__name__}.CountReads"}}
    counting |= {"trainer.enable_progress_bar": True}
    logged = logged_fit(config, encoder(), tmp_path / "run", counting)
    assert logged["step"] == [9, 19, 29, 39]
    assert dict(READS) == {"tolist": 4}


def test_no_copy_of_a_batch_to_a_gpu_blocks(untrained):
    asked = []

    class Transfers(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is not torch.Tensor.to:
                return function(*args, **(kwargs or {}))
            asked.append(kwargs["non_blocking"])
            return args[0]

    model = untrained()
    batch = CommentBatches([Comment("", "zork")], model.tasks, model.tokenizer)[torch.tensor([0])]
    with Transfers():
        move_data_to_device(batch, torch.device("cuda", 0))
    assert asked == [True] * 4


@pytest.mark.slow
def test_two_processes_wait_in_a_step_only_to_find_the_used_embeddings(encoder, tmp_path):
    settings = {"trainer.callbacks+": {"class_path": f"{__name__}.CountReads"}}
    settings |= {"trainer.devices": 2, "trainer.strategy": "ddp"}
    log = spawn(short_fit("xlmr_multilabel", encoder(), tmp_path, LONG | settings))
    assert log.count(f"Reads: {{'nonzero': {STEPS}, 'tolist': 7}}") == 2, log


def test_the_logged_loss_is_the_mean_of_the_intervals_steps(encoder, tmp_path):
    each, tenth = (
        logged_fit("xlmr_baseline", encoder(), tmp_path / f"{n}", {"trainer.log_every_n_steps": n})
        for n in (1, 10)
    )
    means = torch.tensor(each["train/loss"]).view(-1, 10).mean(dim=1)
    assert tenth["train/loss"] == pytest.approx(means.tolist())


def test_the_rate_counts_the_time_to_build_a_batch(encoder, tmp_path, monkeypatch):
    build, now, built = CommentBatches.__getitem__, time.perf_counter, []
    # By this clock, a batch takes an hour to build.
    monkeypatch.setattr(CommentBatches, "__getitem__", lambda *a: built.append(1) or build(*a))
    monkeypatch.setattr(time, "perf_counter", lambda: now() + 3600 * len(built))
    logged = logged_fit(
        "xlmr_baseline", encoder(), tmp_path / "run", {"trainer.log_every_n_steps": STEPS}
    )
    assert logged["train/comments_per_second"] == pytest.approx([4 / 3600], rel=0.01)


def test_the_first_rate_of_a_resume_counts_only_its_own_time(encoder, tmp_path, monkeypatch):
    run, now, settings = tmp_path / "run", time.perf_counter, {"ckpt_path": "last"}
    with pytest.raises(SystemExit):
        logged_fit("xlmr_baseline", encoder(), run, settings | at_step(3, "SIGTERM"))
    monkeypatch.setattr(time, "perf_counter", lambda: now() + 1e9)
    rates = logged_fit("xlmr_baseline", encoder(), run, settings)["train/comments_per_second"]
    assert min(rates) > 1e-3


@pytest.mark.parametrize("step", [3, STEPS - 1])
def test_a_bad_loss_between_two_logs_is_never_saved(encoder, tmp_path, capsys, step):
    settings = LONG | at_step(step, "nan") | {"trainer.log_every_n_steps": 1000}
    assert "not finite" in refusal(
        capsys, *short_fit("xlmr_baseline", encoder(), tmp_path, settings)
    )
    assert not [*tmp_path.rglob("*.ckpt"), *tmp_path.rglob("*.safetensors")]


def test_a_log_gets_plain_lines(encoder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("offspan.output.progress.SECONDS_BETWEEN_LINES", 0)
    offspan(*short_fit("xlmr_baseline", encoder(), tmp_path, {"trainer.enable_progress_bar": True}))
    offspan(*on_run("test", tmp_path))
    (tmp_path / "new.txt").write_text("nalla padam\nzork padam\n")
    offspan("label", tmp_path / "model", "new.txt", "--output", "new.jsonl")
    log, rate = capsys.readouterr().err, r"[\d,.]+ comments/s"
    assert re.search(rf"^Training: 3 of 6 steps, loss \d\.\d+, {rate}, 0 min left$", log, re.M)
    assert re.search(r"^Epoch 1, step 6: validation loss", log, re.M)
    assert re.search(rf"^Labelling: 1 of \d+ batches, {rate}, 0 min left$", log, re.M)
    assert re.search(rf"^Explaining with ig: 1 of 4 comments, {rate}, 0 min left$", log, re.M)
    assert re.search(rf"^Labelling: 2 comments, {rate}$", log, re.M)
    assert "\x1b" not in log


@pytest.mark.parametrize("shown", [True, False])
def test_a_log_hears_of_a_fit_that_has_no_steps(capsys, monkeypatch, shown):
    monkeypatch.setattr("offspan.output.progress.SECONDS_BETWEEN_LINES", 0.001)
    offspan(*light_fit("spans_zero_shot", "run", {"trainer.enable_progress_bar": shown}))
    assert ("Fitting the n-grams: 0 min so far" in capsys.readouterr().err) == shown


@pytest.mark.slow
def test_compiling_makes_one_graph_and_changes_no_loss_or_weight(encoder, tmp_path):
    settings = {"model.dropout": 0, "model.learning_rate": 1e-3, "trainer.log_every_n_steps": 1}
    settings |= {"data.epoch_rows": 4 * STEPS + 3}  # The last batch has another number of rows.
    runs = plain, fast = tmp_path / "plain", tmp_path / "fast"
    wanted = logged_fit("xlmr_multilabel", encoder(dropout=0), plain, settings)
    torch.compiler.reset()
    counters.clear()
    # This traces both passes, and spares the C++ compiler. `make gpu-check` runs that too.
    with torch.compiler.set_stance(force_backend="aot_eager"):
        found = logged_fit(
            "xlmr_multilabel", encoder(dropout=0), fast, settings | {"model.compile": True}
        )
    assert not counters["graph_break"]
    assert counters["stats"]["unique_graphs"] == 1
    assert found["train/loss"] == pytest.approx(wanted["train/loss"], abs=1e-4)
    # The softmax cancels a key's bias, so its gradient is rounding noise, which Adam scales up.
    weights = [{k: w for k, w in exported(run).items() if "key.bias" not in k} for run in runs]
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
    assert len({tuple(sorted(f.name for f in (run / "model").iterdir())) for run in runs}) == 1
    for name in ("config.json", "offspan.json"):
        assert (plain / "model" / name).read_text() == (fast / "model" / name).read_text()
