"""What every LightningModule shares: label scores, thresholds and the checkpoint's stamp."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pytorch_lightning import LightningModule
from torch import Tensor

from offspan.backends.folder import TrainedBackend
from offspan.errors import require, require_number
from offspan.explain.readings import Probabilities
from offspan.models.batches import MISSING, Batch
from offspan.schema import Task

from .evaluation import Evaluation
from .stamps import check_stamp, stamp

Threshold = Literal["likeliest", "best_f1", "best_macro_f1"]
ByRow = dict[int, Probabilities]
"""Each row's label probabilities, under its place in the data set."""


class ScoredModule(LightningModule, ABC):
    """Validates, tests and predicts with a classifier. A subclass makes and trains it."""

    classifier: TrainedBackend

    def __init__(
        self,
        tasks: Sequence[Task],
        threshold: Threshold,
        false_alarm_rate: float | None,
        part_penalty: float | None = None,
    ) -> None:
        super().__init__()
        require(
            0 <= (false_alarm_rate or 0) < 1,
            f"model.false_alarm_rate is {false_alarm_rate}. It is a share, so 1% is 0.01.",
        )
        if part_penalty is not None:
            require_number("model.part_penalty", part_penalty, 0, 100)
        self.part_penalty = part_penalty
        self.tasks = tuple(tasks)
        self.fits_thresholds = threshold != "likeliest" or false_alarm_rate is not None
        self.false_alarm_rate = false_alarm_rate
        self._macro = threshold == "best_macro_f1"
        self._evaluation = Evaluation()

    @abstractmethod
    def evaluate(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The batch's loss, and each task's (rows, labels) probabilities."""

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """The plain values, beside the labels, on which the meaning of the weights depends."""

    def validation_step(self, batch: Batch, batch_idx: int) -> Any:
        scored = self._score(batch)
        # Thresholds are fitted at the last batch. `on_validation_epoch_end` would be too late,
        # because the callback that explains comments gets that hook before this module does.
        is_last = self.trainer.validating and batch_idx + 1 == self.trainer.num_val_batches[0]
        if is_last and self.fits_thresholds and self.trainer.state.fn == "fit":
            fitted = self._evaluation.fit_thresholds(self.tasks, self.false_alarm_rate, self._macro)
            self.classifier.set_thresholds(fitted)
        return scored

    def test_step(self, batch: Batch, batch_idx: int) -> Any:
        return self._score(batch)

    def predict_step(self, batch: Batch, batch_idx: int) -> ByRow:
        return by_row(batch, self.evaluate(batch)[1])

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stamp(checkpoint, self.classifier.tasks, self.description())

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_stamp(checkpoint, self, self.tasks, self.description())
        self.classifier.set_thresholds(checkpoint["offspan"].get("thresholds", {}))
        require(
            self.trainer.state.fn != "fit" or "optimizer_states" in checkpoint,
            "The checkpoint holds only weights, so a fit cannot resume. Pass --ckpt_path last.",
        )

    def _score(self, batch: Batch) -> ByRow:
        loss, probabilities = self.evaluate(batch)
        self._evaluation.add(batch, loss, probabilities)
        return by_row(batch, probabilities)

    def _log_scores(self, stage: str) -> None:
        scores, self._evaluation = self._evaluation.scores(self.classifier.tasks), Evaluation()
        # The metrics have already been added up over the processes.
        self.log_dict({f"{stage}/{name}": score for name, score in scores.items()})


def by_row(batch: Batch, probabilities: Mapping[str, Tensor]) -> ByRow:
    """The probabilities of a batch's real rows."""
    lists = {task: each.tolist() for task, each in probabilities.items()}
    return {
        row: {task: rows[index] for task, rows in lists.items()}
        for index, row in enumerate(batch.rows.tolist())
        if row != MISSING
    }
