"""Keeping a file of the model's most confident mistakes."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.explain.readings import Probabilities, labelled
from offspan.output.mistakes import write_mistakes
from offspan.runs.folder import RunFolder

from .checkpoints import BestCheckpoint
from .context import Stage, classifier_of, data_of, gather_rows, is_fitting


class Mistakes(Callback):
    """Writes the mistakes of a test or a validation. During a fit, that is the best validation."""

    def __init__(self, run: RunFolder, best: BestCheckpoint | None) -> None:
        self.run = run
        self.best = best
        self._by_row: dict[int, Probabilities] = {}

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any
    ) -> None:
        self._by_row.update(outputs)

    def on_test_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any
    ) -> None:
        self._by_row.update(outputs)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        fitting = is_fitting(trainer)
        if not trainer.sanity_checking and (
            not fitting or self.best is None or self.best.would_save(trainer)
        ):
            self._write(trainer, "val")
        self._by_row = {}

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._write(trainer, "test")
        self._by_row = {}

    def _write(self, trainer: Trainer, stage: Stage) -> None:
        by_row = gather_rows(trainer, self._by_row)
        if trainer.is_global_zero:
            comments, tasks = data_of(trainer).comments(stage), classifier_of(trainer).tasks
            pairs = (
                (comments[row], labelled(comments[row], tasks, p)) for row, p in by_row.items()
            )
            write_mistakes(self.run.mistakes(stage), tasks, pairs)
