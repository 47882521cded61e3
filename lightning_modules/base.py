"""What every LightningModule with an encoder shares: the classifier and the optimiser."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Literal

import torch
from pytorch_lightning.plugins import Precision
from pytorch_lightning.utilities import GradClipAlgorithmType
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.nn import functional
from transformers import get_scheduler

from offspan.encoder.backend import MOST_VOTES
from offspan.encoder.cheap_training import compiled, use_cheap_dropout
from offspan.encoder.classifier import Architecture, EncoderClassifier
from offspan.encoder.loading import longest_input
from offspan.encoder.tensors import MISSING, Batch, TokenBatch
from offspan.encoder.token_head import word_loss
from offspan.encoder.torch_backend import as_arrays
from offspan.errors import diverged, require, require_number, warn
from offspan.explain.protocols import LearnsFrom, Predictions
from offspan.light.fitting import fit_backend, fit_labels
from offspan.light.label_model import LabelModel
from offspan.light.validating import Validation
from offspan.schema import Comment, Task
from offspan.text.cleaning import Cleaning

from .scored import ByRow, ScoredModule, Threshold

_MOST_COMMENTS_FOR_NGRAMS = 200_000


class CommentModule(ScoredModule):
    """Trains a classifier on comment labels. A subclass gives the kind of head and the loss.

    Args:
        tasks: What to predict. It comes from the data.
        cleaning: What is done to each word. It comes from the data.
        encoder: A Hugging Face encoder, by name or folder.
        pooler: How token states become one vector: `first`, `mean`, `attention` or a class path.
        dropout: Dropout between the pooler and the output layer.
        max_tokens: The longest row that the model reads at once.
        learning_rate: AdamW's peak learning rate.
        weight_decay: AdamW's weight decay, which spares biases and norms.
        warmup: The share of the steps over which the rate rises, before it falls linearly to 0.
        train_embeddings: `used` trains only the embedding rows that occur in the training data,
            which is much faster on a CPU. The others then escape weight decay.
        gradient_checkpointing: Recompute activations, trading time for memory.
        threshold: When a comment is flagged: if a label that is not clean is the `likeliest`, or
            from a given probability, or from the one with the `best_f1` or `best_macro_f1` in
            validation.
        false_alarm_rate: In place of that, the lowest threshold that flags at most this share
            of the clean validation comments.
        token_head: Also learn to score words, for the method `token`: from the training rows'
            spans where the data has any, and else from their labels.
        token_learning_rate: The peak rate of the token head, which starts from nothing.
        ngram_weight: The share of a character n-gram regression in the label probabilities.
        span_tasks: The tasks for which training rows have spans. It comes from the data.
        part_penalty: The n-grams also judge each comment by its most abusive run of words, whose
            logit is lowered by this much. With null, they read only the whole.
        compile: Compile the encoder for training. That takes a few minutes at the start.
        start_from: `base`, or a light model's folder, whose weights the n-grams go on from.
            Validation decides how much of them to keep. With null, they start from nothing.
        encoder_votes: In a token head that learns from spans, how often the encoder's score of a
            word counts. That of its spelling counts once, and the n-grams' twice.
    """

    classifier: EncoderClassifier
    head: ClassVar[str] = "softmax"

    def __init__(
        self,
        tasks: Sequence[Task],
        cleaning: Cleaning | None = None,
        encoder: str = "FacebookAI/xlm-roberta-base",
        pooler: str = "first",
        dropout: float = 0.1,
        max_tokens: int = 150,
        learning_rate: float = 3e-5,
        weight_decay: float = 0.1,
        warmup: float = 0.1,
        train_embeddings: Literal["all", "used"] = "all",
        gradient_checkpointing: bool = False,
        threshold: Threshold = "likeliest",
        false_alarm_rate: float | None = None,
        token_head: bool = False,
        token_learning_rate: float = 5e-3,
        ngram_weight: float = 0.0,
        span_tasks: Sequence[str] = (),
        part_penalty: float | None = None,
        compile: bool = False,
        start_from: str | None = None,
        encoder_votes: int = 1,
    ) -> None:
        super().__init__(tasks, threshold, false_alarm_rate, part_penalty, start_from)
        shares = {"dropout": dropout, "warmup": warmup, "ngram_weight": ngram_weight}
        for name, share in shares.items():
            require(0 <= share <= 1, f"model.{name} is {share}. It must lie between 0 and 1.")
        rates = {"learning_rate": learning_rate, "token_learning_rate": token_learning_rate}
        for name, rate in (rates | {"weight_decay": weight_decay}).items():
            require(rate >= 0, f"model.{name} is {rate}. It cannot be negative.")
        for name, value in {"part_penalty": part_penalty, "start_from": start_from}.items():
            if value is not None and not ngram_weight:
                warn(f"Only the n-grams use model.{name}, and model.ngram_weight is 0.")
        require_number("model.encoder_votes", encoder_votes, 1, MOST_VOTES, whole=True)
        if encoder_votes > 1 and not (token_head and span_tasks):
            warn("Only a token head that learns from spans uses model.encoder_votes.")
        self.learning_rate = learning_rate
        self.token_learning_rate = token_learning_rate
        self.weight_decay = weight_decay
        self.warmup = warmup
        self.train_embeddings = train_embeddings
        self.compiles = compile
        learns_from: dict[str, LearnsFrom] = {
            task.name: "spans" if task.name in span_tasks else "labels"
            for task in self.tasks
            if token_head and task.clean
        }
        self.classifier = EncoderClassifier(
            encoder,
            Architecture(
                self.tasks,
                self.head,
                pooler,
                dropout,
                max_tokens,
                cleaning or Cleaning(),
                learns_from,
                ngram_weight,
                encoder_votes=encoder_votes,
            ),
        )
        if gradient_checkpointing:
            self.classifier.checkpoint_gradients()
        self.train()  # encoders load in eval mode, and Lightning would leave dropout off

    @abstractmethod
    def losses(self, logits: Mapping[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        """Each task's mean loss over the labelled rows. Training minimises their sum."""

    def cross_entropy(self, logits: Mapping[str, Tensor], batch: Batch, task: Task) -> Tensor:
        """The mean negative log-probability of a task's known labels."""
        labels = batch.labels[task.name]
        log_probabilities = self.classifier.head(task).log_probabilities(logits[task.name])
        loss = functional.nll_loss(log_probabilities, labels, ignore_index=MISSING, reduction="sum")
        return loss / (labels != MISSING).sum().clamp(min=1)

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage == "fit":
            self._training_states = self._fastest_states()
        if stage == "fit" and self.train_embeddings == "used":
            self.classifier.train_only_embeddings_of(data.training_token_ids())
        if stage == "fit" and (token_head := self.classifier.token_head):
            for task in (t for t, source in token_head.learns_from.items() if source == "spans"):
                token_head.start_from(task, data.marked_share(task))
        if stage == "fit" and self.classifier.ngram_weight:
            with self.fitting_ngrams():
                rows = data.some_training_rows(_MOST_COMMENTS_FOR_NGRAMS)
                self.classifier.ngrams = self._fit_ngrams(rows, data.comments("val"), data.balance)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        steps = self.trainer.estimated_stepping_batches
        require(0 <= steps < math.inf, "The schedule needs an end. Set --trainer.max_epochs.")
        token_head = self.classifier.token_head
        fast = list(token_head.parameters()) if token_head else []
        trained = [p for p in self.parameters() if p.requires_grad and p not in set(fast)]
        own_rate = [{"params": fast, "lr": self.token_learning_rate, "weight_decay": 0.01}]
        optimizer = torch.optim.AdamW(
            [
                {"params": [p for p in trained if p.ndim > 1], "weight_decay": self.weight_decay},
                {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
                *(own_rate if fast else ()),
            ],
            lr=self.learning_rate,
            # The fused step unscales fp16 gradients itself, so they could not be clipped.
            fused=None if self.trainer.precision == "16-mixed" else True,
        )
        schedule = get_scheduler("linear", optimizer, round(self.warmup * steps), int(steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        # Lightning refuses to clip for a fused step in bf16 too, where nothing is scaled.
        algorithm = GradClipAlgorithmType(gradient_clip_algorithm or "norm")
        Precision().clip_gradients(optimizer, gradient_clip_val or 0, algorithm)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Any]:
        losses = {name: loss * batch.weight for name, loss in self._training_losses(batch).items()}
        first, *others = losses.values()
        # `TrainingLog` reads these at intervals, so that a step need not wait for the device.
        return {"loss": sum(others, first), "losses": {n: x.detach() for n, x in losses.items()}}

    def evaluate(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        with self._full_precision():
            logits = self.classifier(batch.tokens)
            probabilities = self._probabilities(logits, batch)
        return torch.stack(list(self.losses(logits, batch).values())).sum(), probabilities

    def predict_step(self, batch: Any, batch_idx: int) -> ByRow:
        with self._full_precision():
            probabilities = self._probabilities(self.classifier(batch.tokens), batch)
        return self._keep(batch, batch_idx, 0.0, probabilities)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not torch.stack([each.isfinite().all() for each in self.parameters()]).all():
            raise diverged(self.global_step)
        super().on_save_checkpoint(checkpoint)
        checkpoint["offspan"]["span_certainty"] = self.classifier.span_certainty

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        classifier = self.classifier
        certainty = checkpoint["offspan"].get("span_certainty", 1.0)  # It came with version 3.
        classifier.architecture = replace(classifier.architecture, span_certainty=certainty)

    def description(self) -> dict[str, Any]:
        architecture = self.classifier.architecture
        return {
            "head": architecture.head,
            "pooler": architecture.pooler,
            "cleaning": asdict(architecture.cleaning),
            "token_head": dict(architecture.token_head),
            "ngrams": architecture.ngram_weight > 0,
        }

    def _fit_ngrams(
        self, rows: Sequence[Comment], val: Sequence[Comment], balance: bool
    ) -> LabelModel:
        """They score words too if a token head does."""
        cleaning, learns_from = self.classifier.cleaning, self.classifier.learns_from
        settings = (balance, 1.0, self.part_penalty)
        start = self.ancestor.best_start(Validation.of(self.tasks, cleaning, settings, rows, val))
        if not learns_from:
            return fit_labels(self.tasks, rows, cleaning, *settings, start)
        span_tasks = [task for task, source in learns_from.items() if source == "spans"]
        labels = fit_backend(self.tasks, rows, cleaning, span_tasks, *settings, start).labels
        # An ancestor's tagger gives other scores than a token head that learns from labels.
        labels.words.taggers = {t: x for t, x in labels.words.taggers.items() if t in span_tasks}
        return labels

    def _fastest_states(self) -> Callable[[TokenBatch], Tensor]:
        classifier, trainer = self.classifier, self.trainer
        device = trainer.strategy.root_device.type
        if not self.compiles:
            if device == "cpu":
                use_cheap_dropout(classifier.encoder)
            return classifier.states
        # A CUDA graph's next pass overwrites the gradients of its last one.
        one_pass_a_step = trainer.accumulate_grad_batches == 1 and trainer.world_size == 1
        return compiled(
            classifier.states,
            classifier.tokenizer.pad_id,
            longest_input(classifier.encoder),
            cuda_graphs=device == "cuda" and one_pass_a_step,
        )

    def _training_losses(self, batch: Batch) -> dict[str, Tensor]:
        states = self._training_states(batch.tokens)
        losses = self.losses(self.classifier.logits_of(states, batch.tokens.mask), batch)
        if not (self.classifier.token_head and batch.word_labels):
            return losses
        for task, logits in self.classifier.token_head(states, batch.words).items():
            learns_from = self.classifier.learns_from[task]
            losses[f"{task}/words"] = word_loss(logits, batch.word_labels[task], learns_from)
        return losses

    def _full_precision(self) -> torch.autocast:
        """For scores that are the saved model's, whatever the batches and the devices."""
        return torch.autocast(self.device.type, enabled=False)

    def _probabilities(self, logits: Mapping[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        """The whole model's probabilities, from the encoder's logits."""
        classifier = self.classifier
        own = classifier.probabilities_of(logits)
        if classifier.ngrams is None:
            return own
        passages = [each.windows(classifier.room)[0] for each in classifier.passages(batch.texts)]
        whole = classifier.add_ngrams(Predictions(as_arrays(own)), passages).probabilities
        return {task: own[task].new_tensor(rows) for task, rows in whole.items()}
