"""The best and the last checkpoint, written so that a kill never leaves half of one."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, ModelCheckpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from offspan.errors import OffspanError, first_line, listing, require
from offspan.output.files import remove_drafts, replacing
from offspan.output.run_folder import RunFolder

from .guards import SignalWatch, Stopped, agree

# To agree on a signal or on the time, processes must wait for their devices.
_STEPS_BETWEEN_AGREEMENTS = 10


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
        self._signals.start(trainer)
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
            can_agree = trainer.world_size == 1 or step % _STEPS_BETWEEN_AGREEMENTS == 0
            if not self._waits_for_validation and (can_agree or self._is_a_saved_step(step)):
                self._save_if(trainer, self._is_due(step))

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._waits_for_validation:
            self._waits_for_validation = False
            self._save_if(trainer, self._is_due(trainer.global_step))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_if(trainer, due=True)

    def on_train_end(self, *args: Any, **kwargs: Any) -> None:
        self._signals.stop()

    on_exception = on_train_end

    def _is_due(self, step: int) -> bool:
        late = time.monotonic() - self._saved_at >= 60 * self.minutes
        return late or self._is_a_saved_step(step)

    def _is_a_saved_step(self, step: int) -> bool:
        return bool(self.steps and step % self.steps == 0)

    def _save_if(self, trainer: Trainer, due: bool) -> None:
        is_due, signal = agree(trainer, due, self._signals.received)
        if is_due or signal:
            trainer.save_checkpoint(self.run.last, weights_only=False)
            self._saved_at = time.monotonic()
        if signal:
            raise Stopped(signal)


class ResumeCheck(Callback):
    """Stops a fit that would ignore one of its settings, before anything is written.

    Args:
        needing_steps: The changed settings that can matter only if there are steps left.
    """

    def __init__(self, needing_steps: Sequence[str] = ()) -> None:
        self.needing_steps = needing_steps
        self._wanted: list[tuple[object, object]] = []
        self._trained = False

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._wanted = _rates(trainer)  # Lightning restores the optimisers after this hook.

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._trained = True
        require(
            _rates(trainer) == self._wanted,
            "The checkpoint has another learning rate or weight decay than this command, and "
            "would override them. Resume with its own values, or start a fit without --ckpt_path.",
        )

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        flags = listing(f"--{name}" for name in self.needing_steps)
        require(
            self._trained or not flags,
            f"The run has no steps left, so {flags} would have no effect. To train on, raise "
            "--trainer.max_epochs, and any --trainer.max_steps.",
        )


def _rates(trainer: Trainer) -> list[tuple[object, object]]:
    groups = (group for optimizer in trainer.optimizers for group in optimizer.param_groups)
    return [(group.get("initial_lr"), group.get("weight_decay")) for group in groups]
