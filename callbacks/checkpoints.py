"""The best and the last checkpoint, written so that a kill never leaves half of one."""

import os
import time
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, ModelCheckpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from offspan.errors import OffspanError, first_line, require
from offspan.output.files import remove_drafts, replacing
from offspan.runs.folder import RunFolder

from .guards import SignalWatch, Stopped, agree, diverged


class WholeCheckpointIO(TorchCheckpointIO):
    """Saves beside the target and renames; loads tensors and plain values only.

    Lightning's own save moves a file from the temporary folder, which is a copy where that is
    another file system.
    """

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        try:
            with replacing(Path(path)) as draft, draft.open("wb") as file:
                torch.save(checkpoint, file)
                file.flush()
                os.fsync(file.fileno())
        except (OSError, RuntimeError) as error:
            raise OffspanError(
                f"Cannot write {path}: {first_line(error.__context__ or error)}. "
                "Any earlier checkpoint is whole. Free some disk space, then resume."
            ) from error

    def load_checkpoint(self, path: str | Path, *args: Any, **kwargs: Any) -> dict[str, Any]:
        problem = f"{path} is damaged, or not a checkpoint. Restore it, or name another one."
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, LookupError, ValueError, UnpicklingError) as error:
            raise OffspanError(problem) from error
        require(isinstance(checkpoint, dict) and "offspan" in checkpoint, problem)
        return dict(checkpoint)


class BestCheckpoint(ModelCheckpoint):
    """Keeps the weights of the validation with the best `monitor`: the lowest, for a loss.

    Args:
        settle: The share of training during which each new checkpoint replaces the best one.
    """

    def __init__(self, run: RunFolder, monitor: str, settle: float = 0.0) -> None:
        super().__init__(
            run.checkpoints,
            run.best.stem,
            monitor,
            mode="min" if "loss" in monitor else "max",
            save_weights_only=True,
            save_on_train_epoch_end=False,
            enable_version_counter=False,
        )
        self.run = run
        self.settle = settle

    def check_monitor_top_k(self, trainer: Trainer, current: torch.Tensor | None = None) -> bool:
        better = super().check_monitor_top_k(trainer, current)
        return better or 0 < trainer.global_step <= self.settle * trainer.estimated_stepping_batches

    def would_save(self, trainer: Trainer) -> bool:
        """Whether the validation that just ended is the best. Every process must call this."""
        score = trainer.callback_metrics.get(str(self.monitor))
        require(
            score is not None,
            f"Validation logs no {self.monitor}. Use --checkpoints.monitor val/macro_f1.",
        )
        return self.check_monitor_top_k(trainer, score)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Lightning forgets the best score once the folder has another path.
        score, path = state_dict["best_model_score"], str(self.run.best.resolve())
        if score is not None and self.run.best.exists():
            self.best_model_score = self.kth_value = score
            self.best_model_path = self.kth_best_model_path = path
            self.best_k_models = {path: score}


class LastCheckpoint(Checkpoint):
    """Saves all that a resume needs: after each epoch, at intervals, and when told to stop."""

    def __init__(self, run: RunFolder, minutes: float, steps: int | None) -> None:
        self.run = run
        self.minutes = minutes
        self.steps = steps
        self._signals = SignalWatch()
        self._saved_at = time.monotonic()
        self._step_seen = 0
        self._waits_for_validation = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._signals.start()
        self._saved_at, self._step_seen = time.monotonic(), trainer.global_step
        if trainer.is_global_zero:
            remove_drafts(self.run.checkpoints)
        if trainer.fit_loop.restarted_on_epoch_end:
            # With max_steps, Lightning ends the saved epoch again and would count it twice.
            progress = trainer.fit_loop.epoch_progress
            for count in (progress.total, progress.current):
                count.processed -= 1  # type: ignore[attr-defined]

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        step = trainer.global_step
        stepped, self._step_seen = step != self._step_seen, step
        loop, batches = trainer.fit_loop.epoch_loop, trainer.fit_loop._data_fetcher
        # Gradients are not saved, so wait for the optimiser. The last batch waits for the epoch.
        if stepped and batches is not None and not loop._num_ready_batches_reached():
            # A resume would skip a validation that is due now.
            self._waits_for_validation = loop._should_check_val_fx(batches)
            if not self._waits_for_validation:
                self._save_if(trainer, self._is_due(step))

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._waits_for_validation:
            self._waits_for_validation = False
            self._save_if(trainer, self._is_due(trainer.global_step))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_if(trainer, due=True)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._signals.stop()

    def on_exception(self, *args: Any) -> None:
        self._signals.stop()

    def _is_due(self, step: int) -> bool:
        late = time.monotonic() - self._saved_at >= 60 * self.minutes
        return late or bool(self.steps and step % self.steps == 0)

    def _save_if(self, trainer: Trainer, due: bool) -> None:
        is_due, signal = agree(trainer, due, self._signals.received)
        if is_due or signal:
            if not all(p.isfinite().all() for p in trainer.lightning_module.parameters()):
                raise diverged(trainer)
            trainer.save_checkpoint(self.run.last, weights_only=False)
            self._saved_at = time.monotonic()
        if signal:
            raise Stopped(signal)
