"""Training against the transformers `Trainer`: the same weights, rows, optimiser and precision."""

import gc
import logging
import random
import time
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from typing import Any

import pytorch_lightning as pl
import torch
import transformers
from scipy.stats import entropy
from torch.nn import functional
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.contest import Bench, Contestant, Lap, race
from benchmarks.measuring import print_table, spread
from benchmarks.stock import StockModel
from offspan.datamodules import BaselineDataModule
from offspan.lightning_modules import SingleLabelModule
from offspan.schema import Comment
from offspan.training.trainer import Trainer, best_precision

BATCH, MAX_TOKENS, RATE, DECAY, WARMUP, CLIP = 32, 150, 1e-4, 0.1, 0.1, 1.0
_OURS = "offspan, `train_embeddings: used`"


@dataclass(frozen=True)
class Fit:
    """One epoch on this many rows of the Tamil training file."""

    rows: int
    seed: int


class _Rows(BaselineDataModule):
    """A fit's rows, with all the embedding rows that a fit on the whole file would train."""

    def __init__(self, fit: Fit) -> None:
        super().__init__(batch_size=BATCH, seed=fit.seed)
        self.whole_file = super().comments("train")
        self.chosen = random.Random(fit.seed).sample(self.whole_file, fit.rows)

    def comments(self, split: Any) -> Sequence[Comment]:
        return self.chosen if split == "train" else super().comments(split)

    def training_token_ids(self) -> set[int]:
        tokenizer = self._batches_of("train").tokenizer
        passages = tokenizer.passages(comment.text for comment in self.whole_file)
        return super().training_token_ids().union(*(passage.ids for passage in passages))


class _Clock(pl.Callback, transformers.TrainerCallback):
    """Times the steps of either trainer, without loading and tokenizing."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def _note(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())

    on_train_start = on_train_begin = on_train_end = _note


class _GroupingTrainer(transformers.Trainer):
    """Sorts 50 batches together, which `group_by_length` does only from 200 batches on."""

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        lengths = [len(row["input_ids"]) for row in train_dataset]
        return get_length_grouped_indices(lengths, BATCH, 50)  # type: ignore[no-untyped-call]


def ours(bench: Bench, fit: Fit) -> Lap:
    """offspan's module, data and trainer, which update only the embedding rows in the corpus."""
    module, data = _new(bench, fit)
    Trainer(
        accelerator=bench.device,
        devices=1,
        max_epochs=1,
        gradient_clip_val=CLIP,
        limit_val_batches=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=[clock := _Clock()],
    ).fit(module, datamodule=data)
    return _lap(bench, clock, module, data, fit)


def stock(bench: Bench, fit: Fit, grouped: bool = False, padding: str = "longest") -> Lap:
    """The transformers `Trainer`, with its fused AdamW."""
    module, data = _new(bench, fit)
    model, (task,) = StockModel(module.classifier), data.tasks
    rows = [
        {**model.tokenizer(comment.text, truncation=True, max_length=MAX_TOKENS)}
        | {"labels": task.labels.index(comment.labels[task.name])}
        for comment in data.comments("train")
    ]
    precision = best_precision(bench.device)
    with TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            learning_rate=RATE,
            weight_decay=DECAY,
            warmup_steps=WARMUP,
            max_grad_norm=CLIP,
            optim="adamw_torch_fused",
            bf16=precision == "bf16-mixed",
            fp16=precision == "16-mixed",
            use_cpu=bench.device == "cpu",
            seed=fit.seed,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        width = MAX_TOKENS if padding == "max_length" else None
        collate = transformers.DataCollatorWithPadding(model.tokenizer, padding, width)
        kind = _GroupingTrainer if grouped else transformers.Trainer
        trainer = kind(model, settings, collate, rows, callbacks=[clock := _Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return _lap(bench, clock, module, data, fit)


def compare(bench: Bench, rounds: int, rows: int) -> None:
    """Print the table. Each round has its own seed, which gives the noise of the loss."""
    contestants: dict[str, Contestant] = {
        _OURS: ours,
        "`Trainer`, dynamic padding": stock,
        "`Trainer`, grouped by length": partial(stock, grouped=True),
        f"`Trainer`, padded to {MAX_TOKENS}": partial(stock, padding="max_length"),
    }
    fits = [Fit(rows, seed) for seed in range(1, rounds + 1)]
    records = race(bench, contestants, Fit(BATCH, 0), fits)
    print_table(
        f"**Training** on {rows:,} rows a round, batch {BATCH}, {best_precision(bench.device)}. "
        f"Knowing only how common each label is gives a loss of {_prior_loss(fits[0]):.3f}",
        ["", "Comments/s", "offspan is faster by", "Validation loss ± SD", "Peak MB"],
        [
            [
                name,
                spread(record.rates([rows] * rounds)),
                "" if name == _OURS else spread(records[_OURS].speedups(record), "×"),
                f"{fmean(record.answers):.3f} ± {stdev(record.answers):.3f}",
                f"{record.megabytes:,.0f}",
            ]
            for name, record in records.items()
        ],
    )


def _new(bench: Bench, fit: Fit) -> tuple[SingleLabelModule, BaselineDataModule]:
    gc.collect()  # the last round's model
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    torch.manual_seed(fit.seed)
    data = _Rows(fit)
    module = SingleLabelModule(
        tasks=data.tasks,
        encoder=bench.encoder,
        pooler="mean",
        max_tokens=MAX_TOKENS,
        learning_rate=RATE,
        weight_decay=DECAY,
        warmup=WARMUP,
        train_embeddings="used",
    )
    return module, data


def _lap(
    bench: Bench, clock: _Clock, module: SingleLabelModule, data: BaselineDataModule, fit: Fit
) -> Lap:
    """The time, with the trained model's loss on validation rows."""
    classifier, (task,) = module.classifier.to(bench.device).eval(), data.tasks
    comments = _held_out(data, fit)
    passages = classifier.passages(comment.text for comment in comments)
    found = classifier.predict([passage.windows(classifier.room)[0] for passage in passages])
    gold = [task.labels.index(comment.labels[task.name]) for comment in comments]
    loss = functional.nll_loss(
        torch.tensor(found.probabilities[task.name]).log(), torch.tensor(gold)
    )
    return Lap(clock.times[-1] - clock.times[0], [loss.item()])


def _held_out(data: BaselineDataModule, fit: Fit) -> Sequence[Comment]:
    return data.comments("val")[: 1 + fit.rows // 2]


def _prior_loss(fit: Fit) -> float:
    counts = Counter(tuple(comment.labels.values()) for comment in _held_out(_Rows(fit), fit))
    return float(entropy(list(counts.values())))
