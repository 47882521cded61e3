"""What the callbacks need from the trainer, its model and its data."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar, cast

from pytorch_lightning import Trainer
from rich import get_console
from rich.progress import track

from offspan.datamodules import CommentDataModule
from offspan.explain.storage import TrainedBackend
from offspan.lightning_modules import ScoredModule
from offspan.output.progress import ProgressLines

Stage = Literal["val", "test"]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def data_of(trainer: Trainer) -> CommentDataModule:
    """The trainer's DataModule."""
    return cast(CommentDataModule, trainer.datamodule)  # type: ignore[attr-defined]


def module_of(trainer: Trainer) -> ScoredModule:
    """The trainer's LightningModule."""
    return cast(ScoredModule, trainer.lightning_module)


def classifier_of(trainer: Trainer) -> TrainedBackend:
    """The classifier inside that module."""
    return module_of(trainer).classifier


def is_fitting(trainer: Trainer) -> bool:
    """Whether the command is `fit`, as opposed to `validate`, `test` or `predict`."""
    return trainer.state.fn == "fit"


def logged_scores(trainer: Trainer, stage: Stage) -> dict[str, float]:
    """The latest value of everything that was logged for a stage."""
    logged = trainer.callback_metrics.items()
    return {key: value.item() for key, value in logged if key.startswith(f"{stage}/")}


def shared_map(
    trainer: Trainer, work: Callable[[Item], Outcome], items: Sequence[Item], description: str
) -> list[Outcome]:
    """Divide the items among the processes, and give every process all outcomes in order."""
    processes = trainer.world_size
    own, outcomes = items[trainer.global_rank :: processes], []
    shown = trainer.is_global_zero and trainer.progress_bar_callback is not None
    lines = ProgressLines(description, "comments", len(items))
    has_bar = shown and get_console().is_terminal
    for item in track(own, description, console=get_console(), transient=True) if has_bar else own:
        outcomes.append(work(item))
        if shown and not has_bar and lines.is_due():
            done = min(len(outcomes) * processes, len(items))
            lines.print(done, done)
    parts = module_of(trainer).gather(outcomes)
    return [parts[index % processes][index // processes] for index in range(len(items))]
