"""What the callbacks need from the trainer, its model and its data."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypeVar, cast

from pytorch_lightning import Trainer
from rich import get_console
from rich.progress import track
from torch import distributed

from offspan.backends.folder import TrainedBackend
from offspan.schema import Comment, Result, Task

Stage = Literal["val", "test"]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Data(Protocol):
    """The part of a DataModule that callbacks use. `CommentDataModule` documents it."""

    tasks: tuple[Task, ...]
    sample: bool
    predicts_spans: bool

    def comments(self, split: Literal["val", "test", "predict"]) -> Sequence[Comment]: ...
    def span_comments(self, split: Stage) -> Sequence[Comment]: ...
    def corrected_comments(self) -> Sequence[Comment]: ...
    def baseline_lexicon(self) -> frozenset[str]: ...
    def count_long_comments(self, split: Literal["train"]) -> int: ...
    def describe(self) -> str: ...
    def write_submission(self, folder: Path, results: Sequence[Result]) -> Path: ...


def data_of(trainer: Trainer) -> Data:
    """The trainer's DataModule."""
    return cast(Data, trainer.datamodule)  # type: ignore[attr-defined]


def classifier_of(trainer: Trainer) -> TrainedBackend:
    """The classifier inside the trainer's LightningModule."""
    return cast(TrainedBackend, trainer.lightning_module.classifier)


def is_fitting(trainer: Trainer) -> bool:
    """Whether the command is `fit`, as opposed to `validate`, `test` or `predict`."""
    return trainer.state.fn == "fit"


def logged_scores(trainer: Trainer, stage: Stage) -> dict[str, float]:
    """The latest value of everything that was logged for a stage."""
    logged = trainer.callback_metrics.items()
    return {key: value.item() for key, value in logged if key.startswith(f"{stage}/")}


def gather(trainer: Trainer, own: Item) -> list[Item]:
    """What each process holds, by rank. Every process must call this."""
    everyone = [own] * trainer.world_size
    if trainer.world_size > 1:
        distributed.all_gather_object(everyone, own)
    return everyone


def gather_rows(trainer: Trainer, own: Mapping[int, Item]) -> dict[int, Item]:
    """What the processes hold under row numbers, in the rows' order. Every one must call this."""
    rows = {row: item for part in gather(trainer, own) for row, item in part.items()}
    return {row: rows[row] for row in sorted(rows)}


def shared_map(
    trainer: Trainer, work: Callable[[Item], Outcome], items: Sequence[Item], description: str
) -> list[Outcome]:
    """Divide the items among the processes, and give every process all outcomes in order."""
    processes = trainer.world_size
    own: Iterable[Item] = items[trainer.global_rank :: processes]
    if trainer.is_global_zero and trainer.progress_bar_callback:
        if get_console().is_terminal:
            own = track(own, description, console=get_console(), transient=True)
        else:  # A log file shows no progress bar, and this may take many minutes.
            print(f"{description}: {len(items):,} comments.", file=sys.stderr)
    parts = gather(trainer, [work(item) for item in own])
    return [parts[index % processes][index // processes] for index in range(len(items))]
