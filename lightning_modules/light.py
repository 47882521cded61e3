"""The module of the light model, which has no encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from offspan.encoder.tensors import MISSING, TextBatch
from offspan.errors import require, require_number
from offspan.inference.fast_paths import comment_probabilities
from offspan.light.fitting import BUCKETS, fit_backend
from offspan.light.model import NgramBackend
from offspan.light.validating import Validation
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

from .scored import ScoredModule, Threshold

_PREFIX = "classifier.ngrams."
_LEAST_PROBABILITY = 1e-7  # A comment with no words is surely clean, yet may be labelled abusive.


class LightModule(ScoredModule):
    """Linear models on character n-grams, for any number of tasks. One step solves them.

    Args:
        tasks: What to predict. It comes from the data.
        cleaning: What is done to each word. It comes from the data.
        penalty: How strongly the weights are pulled towards 0, as a multiple of the default.
        threshold: When a comment is flagged: if a label that is not clean is the `likeliest`, or
            from a given probability, or from the one with the `best_f1` or `best_macro_f1` in
            validation.
        false_alarm_rate: In place of that, the lowest threshold that flags at most this share
            of the clean validation comments.
        span_tasks: The tasks for which training rows have spans. It comes from the data.
        part_penalty: Also judge each comment by its most abusive run of words, whose logit is
            lowered by this much. Friendly words then cannot hide abuse. null reads only the whole.
        buckets: How many weights each label has: a power of two. Many languages need more.
        start_from: `base`, or a light model's folder, whose weights the n-grams go on from.
            Validation decides how much of them to keep. With null, they start from nothing.
        word_pairs: Also learn from pairs of neighbouring words, such as "hate you".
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
        buckets: int = BUCKETS,
        start_from: str | None = None,
        word_pairs: bool = False,
    ) -> None:
        super().__init__(tasks, threshold, false_alarm_rate, part_penalty, start_from)
        require_number("model.penalty", penalty, 0.001, 1000)
        require(
            buckets.bit_count() == 1 and 2**10 <= buckets <= 2**24,
            f"model.buckets is {buckets}. It must be a power of two, from 1024 to 16777216.",
        )
        self.penalty, self.buckets, self.word_pairs = penalty, buckets, word_pairs
        self.cleaning = cleaning or Cleaning()
        self.span_tasks = span_tasks
        self.classifier = fit_backend(self.tasks, [], self.cleaning, span_tasks)
        self._taught_by = dict(self.classifier.learns_from)  # An ancestor may add a tagger.

    def setup(self, stage: str) -> None:
        require(
            self.trainer.world_size == 1 and self.trainer.strategy.root_device.type == "cpu",
            "A light model runs in one process on the CPU. Pass --trainer.accelerator cpu "
            "--trainer.devices 1.",
        )
        if stage == "fit":
            self.ancestor.check()

    def configure_optimizers(self) -> None:
        return None

    def configure_gradient_clipping(self, *args: Any, **kwargs: Any) -> None:
        """There are no gradients."""

    def training_step(self, batch: TextBatch, batch_idx: int) -> None:
        tasks, cleaning, rows = self.tasks, self.cleaning, batch.comments
        settings = (batch.balance, self.penalty, self.part_penalty)
        validation = Validation.of(tasks, cleaning, settings, rows, batch.validation)
        with self.fitting_ngrams():
            start, sizes = self.ancestor.best_start(validation), (self.buckets, self.word_pairs)
            self.classifier = fit_backend(
                tasks, rows, cleaning, self.span_tasks, *settings, start, *sizes
            )
        if self.fits_thresholds and validation.is_crossed:
            fair = self.ancestor.fair(validation)
            fitted = fair.thresholds(start, self.false_alarm_rate, self._macro)
            self.classifier.set_thresholds(fitted)
            self.fits_thresholds = False
        self.trainer.should_stop = True  # another epoch would find the same solution

    def evaluate(self, batch: TextBatch) -> tuple[Tensor, Mapping[str, Tensor]]:
        found = comment_probabilities(self.classifier, batch.texts, self.classifier.tasks)
        probabilities = {task: torch.from_numpy(rows) for task, rows in found.items()}
        logs = [rows.clamp(min=_LEAST_PROBABILITY).log() for rows in probabilities.values()]
        losses = [
            functional.nll_loss(rows, labels, ignore_index=MISSING, reduction="sum")
            / (labels != MISSING).sum().clamp(min=1)
            for rows, labels in zip(logs, batch.labels.values(), strict=True)
        ]
        return torch.stack(losses).sum().float(), probabilities

    def description(self) -> dict[str, Any]:
        return {"head": "light", "cleaning": asdict(self.cleaning), "token_head": self._taught_by}

    # The classifier is no torch module, but a checkpoint must hold it.

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, array in self.classifier.arrays().items():
            destination[f"{prefix}{_PREFIX}{name}"] = torch.tensor(array)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        arrays = {k.removeprefix(prefix + _PREFIX): t.numpy() for k, t in state_dict.items()}
        self.classifier = NgramBackend(self.classifier.tasks, self.cleaning, arrays)
