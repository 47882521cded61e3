"""What every LightningModule shares: label scores, thresholds and the checkpoint's stamp."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal, TypeVar

from pytorch_lightning import LightningModule
from torch import Tensor, distributed

from offspan.encoder.tensors import MISSING, Batch, TextBatch
from offspan.errors import require, require_number
from offspan.explain.readings import Probabilities
from offspan.explain.storage import TrainedBackend
from offspan.inference.ancestry import Ancestor
from offspan.inference.folder import FORMAT_VERSION
from offspan.metrics.labels import Answers, fit_thresholds, scores_to_log
from offspan.output.progress import still_working
from offspan.schema import Task

_ADDED_IN_VERSION_2 = {"token_head": {}, "ngrams": False}
_ADDED_TO_CLEANING = {"fold": False, "only_words": False}  # in versions 3 and 4
_FIX = "Use the config.yaml of the run that wrote it."

AnyBatch = Batch | TextBatch
Item = TypeVar("Item")
Threshold = Literal["likeliest", "best_f1", "best_macro_f1"] | float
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
        start_from: str | None = None,
    ) -> None:
        super().__init__()
        require(
            0 <= (false_alarm_rate or 0) < 1,
            f"model.false_alarm_rate is {false_alarm_rate}. It is a share, so 1% is 0.01.",
        )
        if part_penalty is not None:
            require_number("model.part_penalty", part_penalty, 0, 100)
        self.part_penalty = part_penalty
        self.ancestor = Ancestor(start_from)
        if not isinstance(threshold, str):
            require_number("model.threshold", threshold, 0, 1)
            tasks = [replace(t, threshold=threshold) if t.clean else t for t in tasks]
        self.tasks = tuple(tasks)
        self.fits_thresholds = str(threshold).startswith("best") or false_alarm_rate is not None
        self.false_alarm_rate = false_alarm_rate
        self._macro = threshold == "best_macro_f1"
        self._by_row: ByRow = {}
        self._total_loss = 0.0

    @abstractmethod
    def evaluate(self, batch: Any) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The batch's loss, and each task's (rows, labels) probabilities."""

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """The plain values, beside the labels, on which the meaning of the weights depends."""

    def gather(self, own: Item) -> list[Item]:
        """What each process holds, by rank. Every process must call this."""
        everyone = [own] * self.trainer.world_size
        if len(everyone) > 1:
            distributed.all_gather_object(everyone, own)
        return everyone

    def fitting_ngrams(self) -> AbstractContextManager[None]:
        """The context for that work, which has no steps that a job's log could show."""
        shown = bool(self.trainer.progress_bar_callback) and self.trainer.is_global_zero
        return still_working("Fitting the n-grams", shown)

    def answers(self, split: str) -> Answers:
        """The comments just read, with their probabilities. Every process must call this."""
        comments = self.trainer.datamodule.comments(split)  # type: ignore[attr-defined]
        by_row = {row: p for part in self.gather(self._by_row) for row, p in part.items()}
        return [(comments[row], by_row[row]) for row in sorted(by_row)]

    def validation_step(self, batch: AnyBatch, batch_idx: int) -> Any:
        scored = self._keep(batch, batch_idx, *self.evaluate(batch))
        # Thresholds are fitted at the last batch. `on_validation_epoch_end` would be too late,
        # because the callback that explains comments gets that hook before this module does.
        is_last = self.trainer.validating and batch_idx + 1 == self.trainer.num_val_batches[0]
        if is_last and self.fits_thresholds and self.trainer.state.fn == "fit":
            fitted = fit_thresholds(
                self.tasks, self.answers("val"), self.false_alarm_rate, self._macro
            )
            self.classifier.set_thresholds(fitted)
        return scored

    def test_step(self, batch: AnyBatch, batch_idx: int) -> Any:
        return self._keep(batch, batch_idx, *self.evaluate(batch))

    predict_step = test_step

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["offspan"] = {
            "format_version": FORMAT_VERSION,
            "thresholds": {task.name: task.threshold for task in self.classifier.tasks},
            "kept": dict(self.ancestor.kept),
            "start_digest": self.ancestor.digest,
            **self._meaning(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._check_stamp(checkpoint)
        self.classifier.set_thresholds(checkpoint["offspan"].get("thresholds", {}))
        self.ancestor.restore(checkpoint["offspan"], resumes=self.trainer.state.fn == "fit")
        require(
            self.trainer.state.fn != "fit" or "optimizer_states" in checkpoint,
            "The checkpoint holds only weights, so a fit cannot resume. Pass --ckpt_path last.",
        )

    def _meaning(self) -> dict[str, Any]:
        labels = {task.name: list(task.labels) for task in self.tasks}
        return {"labels": labels, **self.description()}

    def _check_stamp(self, checkpoint: Mapping[str, Any]) -> None:
        """Raise unless the checkpoint's weights mean the same in this module."""
        require("offspan" in checkpoint, "The checkpoint is not one of offspan's. Check its path.")
        saved = _ADDED_IN_VERSION_2 | checkpoint["offspan"]
        if "cleaning" in saved:
            saved["cleaning"] = _ADDED_TO_CLEANING | saved["cleaning"]
        require(
            saved["format_version"] <= FORMAT_VERSION,
            f"The checkpoint has format version {saved['format_version']}, and this offspan reads "
            f"up to {FORMAT_VERSION}. Upgrade offspan.",
        )
        for key, value in self._meaning().items():
            require(
                saved[key] == value,
                f"The checkpoint has {key} {saved[key]}, but the config has {value}. {_FIX}",
            )
        require(
            _shapes(checkpoint["state_dict"]) == _shapes(self.state_dict()),
            f"The checkpoint was trained with another encoder. {_FIX}",
        )

    def _keep(
        self, batch: AnyBatch, index: int, loss: Tensor | float, probabilities: Mapping[str, Tensor]
    ) -> ByRow:
        """Note the loss and the probabilities of a batch's real rows, and return the latter."""
        if not index:
            self._by_row, self._total_loss = {}, 0.0
        lists = {task: each.tolist() for task, each in probabilities.items()}
        found = {
            row: {task: rows[place] for task, rows in lists.items()}
            for place, row in enumerate(batch.rows.tolist())
            if row != MISSING
        }
        self._by_row |= found
        self._total_loss += float(loss) * len(found)
        return found

    def _log_scores(self, stage: str) -> None:
        # Every process now has all the rows, so nothing is left to add up.
        answers = self.answers(stage)
        scores = scores_to_log(self.classifier.tasks, answers)
        scores["loss"] = sum(self.gather(self._total_loss)) / len(answers)
        self.log_dict({f"{stage}/{name}": score for name, score in scores.items()})


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    """Without those of the n-gram model, which comes whole from the checkpoint."""
    return {name: tuple(each.shape) for name, each in weights.items() if ".ngrams." not in name}
