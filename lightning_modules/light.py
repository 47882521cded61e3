"""The module of the light model, which has no encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from offspan.backends.ngrams.backend import NgramBackend
from offspan.backends.ngrams.training import fit_backend
from offspan.errors import require, require_number
from offspan.explain.fast_paths import comment_probabilities
from offspan.models.batches import MISSING, Batch
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

from .scored import ScoredModule, Threshold

_PREFIX = "classifier.ngrams."


class LightModule(ScoredModule):
    """Linear models on character n-grams, for any number of tasks. One step solves them.

    Args:
        tasks: What to predict. It comes from the data.
        cleaning: What is done to each word. It comes from the data.
        penalty: How strongly the weights are pulled towards 0, as a multiple of the default.
        threshold: When a comment is flagged: if a label that is not clean is the `likeliest`, or
            from the probability that gives the `best_f1` or `best_macro_f1` on the validation data.
        false_alarm_rate: In place of that, the lowest threshold that flags at most this share
            of the clean validation comments.
        span_tasks: The tasks for which training rows have spans. It comes from the data.
        part_penalty: Also judge each comment by its most abusive run of words, whose logit is
            lowered by this much. Friendly words then cannot hide abuse. null reads only the whole.
    """

    classifier: NgramBackend

    def __init__(
        self,
        tasks: Sequence[Task],
        cleaning: Cleaning | None = None,
        penalty: float = 1.0,
        threshold: Threshold = "likeliest",
        false_alarm_rate: float | None = None,
        span_tasks: Sequence[str] = (),
        part_penalty: float | None = None,
    ) -> None:
        super().__init__(tasks, threshold, false_alarm_rate, part_penalty)
        require_number("model.penalty", penalty, 0.001, 1000)
        self.penalty = penalty
        self.cleaning = cleaning or Cleaning()
        self.span_tasks = span_tasks
        self.classifier = fit_backend(self.tasks, [], self.cleaning, span_tasks)

    def setup(self, stage: str) -> None:
        require(
            self.trainer.world_size == 1 and self.trainer.strategy.root_device.type == "cpu",
            "A light model runs in one process on the CPU. Pass --trainer.accelerator cpu "
            "--trainer.devices 1.",
        )

    def configure_optimizers(self) -> None:
        return None

    def configure_gradient_clipping(self, *args: Any, **kwargs: Any) -> None:
        """There are no gradients."""

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        rows = data.training_rows()
        comments = [rows[row] for row in batch.rows.tolist()]
        self.classifier = fit_backend(
            self.tasks,
            comments,
            self.cleaning,
            self.span_tasks,
            data.balance,
            self.penalty,
            self.part_penalty,
        )
        self.trainer.should_stop = True  # another epoch would find the same solution

    def evaluate(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        found = comment_probabilities(self.classifier, batch.texts, self.classifier.tasks)
        probabilities = {task: torch.from_numpy(rows) for task, rows in found.items()}
        losses = [
            functional.nll_loss(rows.log(), labels, ignore_index=MISSING, reduction="sum")
            / (labels != MISSING).sum().clamp(min=1)
            for rows, labels in zip(probabilities.values(), batch.labels.values(), strict=True)
        ]
        return torch.stack(losses).sum().float(), probabilities

    def description(self) -> dict[str, Any]:
        learns_from = dict(self.classifier.learns_from)
        return {"head": "light", "cleaning": asdict(self.cleaning), "token_head": learns_from}

    # The classifier is no torch module, but a checkpoint must hold it.

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, array in self.classifier.arrays().items():
            destination[f"{prefix}{_PREFIX}{name}"] = torch.tensor(array)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        arrays = {k.removeprefix(prefix + _PREFIX): t.numpy() for k, t in state_dict.items()}
        self.classifier = NgramBackend(self.classifier.tasks, self.cleaning, arrays)
