"""The steps of the check. They use only the public commands and the public Python API."""

import json
import math
import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import AutoModel, get_scheduler

import offspan
from benchmarks.gpu_check.probe import BATCHES, REPORT, Probe, clock, peak_mb

_ROOT = Path(__file__).parents[2]
_HEADLINE = ("--config", "configs/xlmr_multilabel.yaml")
_TIME_LIMIT = 600
_BATCH = 64
_COMMENT = "indha padam trailer romba semma mokka da bro vera level loosu waste"


class StepError(Exception):
    """A step did not do what it should."""


@dataclass(frozen=True)
class Measured:
    """What a step that passed has to report."""

    comments_per_second: float | None
    peak_mb: float | None


@dataclass(frozen=True)
class Steps:
    """Each method is a step. Later steps use the runs that earlier ones leave in `folder`."""

    folder: Path
    encoder: Path
    device: str
    epoch_steps: int

    def fit(
        self, precision: str, keep_as: str | None = None, devices: int = 1, compiled: bool = False
    ) -> Measured:
        """Train the headline config for two epochs."""
        run = self.folder / (keep_as or "scratch")
        try:
            self._run(*self._fit(run, _HEADLINE, precision, devices), f"--model.compile={compiled}")
            losses = _read(run / REPORT)["losses"]
            first, last = fmean(losses[:5]), fmean(losses[-5:])
            _expect(last < first, f"The training loss went from {first:.3f} to {last:.3f}.")
            _expect(_metrics(run)["run/processes"] == devices, "Not every device was used.")
            return _measured(run)
        finally:
            if not keep_as:
                shutil.rmtree(run, ignore_errors=True)

    def bare_loop(self, precision: str, name: str) -> Measured:
        """Train the same encoder on a fit's batches, built ahead, with nothing but PyTorch."""
        batches = torch.load(self.folder / name / BATCHES, map_location="cpu", weights_only=True)
        encoder = AutoModel.from_pretrained(self.encoder, add_pooling_layer=False).train()
        head = torch.nn.Linear(encoder.config.hidden_size, 2)
        parameters = list(torch.nn.ModuleList([encoder, head]).to(self.device).parameters())
        optimizer = torch.optim.AdamW(parameters, 3e-5, fused=True)
        schedule = get_scheduler("linear", optimizer, 0, 2 * len(batches))
        half = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}.get(precision)
        if self.device == "cuda":
            batches = [[each.pin_memory() for each in batch] for batch in batches]
            torch.backends.cuda.enable_cudnn_sdp(False)  # as offspan does
            torch.cuda.reset_peak_memory_stats()
        for _ in range(2):  # As in the fit, the second epoch is timed.
            started = clock(self.device)
            for batch in batches:
                ids, mask, labels = (each.to(self.device, non_blocking=True) for each in batch)
                with torch.autocast(self.device, half, enabled=half is not None):
                    logits = head(encoder(ids, mask).last_hidden_state[:, 0])
                    loss = torch.nn.functional.cross_entropy(logits, labels)
                optimizer.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                torch.nn.utils.clip_grad_norm_(parameters, 1.0)
                optimizer.step()
                schedule.step()
        rate = sum(len(ids) for ids, *_ in batches) / (clock(self.device) - started)
        return Measured(rate, peak_mb(self.device))

    def kill_and_resume(self, precision: str, unbroken: str) -> Measured:
        """Kill a fit in its second epoch, repeat its command, and compare with an unbroken fit."""
        run, saved_at = self.folder / "killed", self.epoch_steps
        arguments = self._fit(run, _HEADLINE, precision, kill_at_step=saved_at + 3)
        self._run(*arguments, killed=True)
        self._run(*arguments)
        _expect(_metrics(run)["run/first_step"] == saved_at, "It did not resume from last.ckpt.")
        resumed = fmean(_read(run / REPORT)["losses"])
        wanted = fmean(_read(self.folder / unbroken / REPORT)["losses"][saved_at:])
        # A GPU adds numbers in an order that varies, so two runs drift apart.
        tolerance = 0.1 if self.device == "cuda" else 0
        _expect(
            abs(resumed - wanted) <= tolerance,
            f"The second epoch's loss is {resumed}, but {wanted} in the unbroken fit.",
        )
        measured = _measured(run)
        shutil.rmtree(run)
        return measured

    def fit_recipe(self, precision: str, keep_as: str) -> Measured:
        """Train a recipe, which adds the token head and the n-gram model."""
        run = self.folder / keep_as
        self._run(*self._fit(run, ("--config", "spans_supervised"), precision))
        _expect("val/char_f1/token" in _metrics(run), "The token head was not scored.")
        return _measured(run)

    def test(self, name: str) -> Measured:
        """Run `test` on a saved run."""
        run, methods = self.folder / name, ("ig", "lime", "occlusion")
        self._run("test", f"--config={run / 'config.yaml'}", f"--spans.methods={list(methods)}")
        missing = {f"test/char_f1/{method}" for method in methods} - _metrics(run).keys()
        _expect(not missing, f"metrics.json lacks {sorted(missing)}.")
        return _measured(run)

    def explain(self, name: str, method: str, count: int) -> Measured:
        """Explain this many comments, each with the same words in another order."""
        model = offspan.load(self.folder / name / "model", self.device)
        rng, words = random.Random(0), _COMMENT.split()
        warm_up, *texts = (" ".join(rng.sample(words, len(words))) for _ in range(count + 1))
        model.explain(warm_up, method, words=True)
        if self.device == "cuda":
            torch.cuda.reset_peak_memory_stats()
        started = time.perf_counter()
        results = model.explain(texts, method, words=True)
        seconds = time.perf_counter() - started
        scores = [
            s for result in results for word in result.words or () for s in word.scores.values()
        ]
        _expect(len(scores) == len(words) * count, "Some words have no score.")
        _expect(all(map(math.isfinite, scores)), "Some word scores are not finite.")
        _expect(len(set(scores)) > 1, "All words have the same score.")
        return Measured(count / seconds, peak_mb(self.device))

    def _fit(
        self,
        run: Path,
        config: tuple[str, ...],
        precision: str,
        devices: int = 1,
        kill_at_step: int | None = None,
    ) -> list[str]:
        probe = {
            "class_path": f"{Probe.__module__}.{Probe.__name__}",
            "init_args": {"kill_at_step": kill_at_step},
        }
        settings = {
            "run_dir": run,
            "ckpt_path": "last",
            "model.encoder": self.encoder,
            "data.batch_size": _BATCH,
            "data.epoch_rows": _BATCH * self.epoch_steps,
            "trainer.accelerator": self.device,
            "trainer.devices": devices,
            "trainer.precision": precision,
            "trainer.callbacks+": json.dumps(probe),
            "wandb.mode": "offline",
        }
        if config == _HEADLINE:
            settings["data.copies"] = self.epoch_steps  # so that the sample fills an epoch
        if self.device == "cpu":
            settings |= {"model.learning_rate": 3e-3, "spans.lime.samples": 100}
        flags = [f"--{key}={value}" for key, value in settings.items()]
        return ["fit", *config, "--config", "overlays/sample", *flags]

    def _run(self, *arguments: str, killed: bool = False) -> None:
        # The processes that DDP starts must find the probe too.
        path = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
        log = self.folder / "command.log"
        # A file, since a pipe would stay open for as long as any child process lives.
        with log.open("wb") as output:
            status = subprocess.call(
                [sys.executable, "train.py", *arguments],
                cwd=_ROOT,
                env=os.environ | {"PYTHONPATH": path},
                stdout=output,
                stderr=output,
                timeout=_TIME_LIMIT,
            )
        ending = log.read_text("utf-8", errors="replace")[-3000:]
        _expect(bool(status) == killed, f"`{arguments[0]}` ended with status {status}:\n{ending}")


def _expect(condition: bool, problem: str) -> None:
    if not condition:
        raise StepError(problem)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _metrics(run: Path) -> dict[str, float]:
    metrics: dict[str, float] = _read(run / "metrics.json")
    _expect(all(map(math.isfinite, metrics.values())), "Some scores are not finite.")
    return metrics


def _measured(run: Path) -> Measured:
    report = _read(run / REPORT)
    return Measured(report["rate"], report["peak_mb"])
