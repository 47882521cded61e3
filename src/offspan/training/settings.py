"""The groups of settings that belong to no class of Lightning's."""

from dataclasses import dataclass
from typing import Literal

from jsonargparse.typing import ClosedUnitInterval, PositiveFloat, PositiveInt

from offspan.errors import require
from offspan.scoring.spans import SPAN_MEASURES

_MEASURES = ("loss", "instance_f1", "micro_f1", "macro_f1", *SPAN_MEASURES)


@dataclass(frozen=True)
class CheckpointSettings:
    """Which checkpoint is best, and how often the last one is saved within an epoch.

    Args:
        monitor: The validation score that picks the best checkpoint.
        minutes: Save after this many minutes.
        steps: Also save at every this many steps.
        settle: The share of training that must pass before `monitor` is used. Until then, each
            new checkpoint replaces the best one, so 1 keeps the last. This helps a token head,
            which learns more slowly than the labels do.
    """

    monitor: str = "val/macro_f1"
    minutes: PositiveFloat = PositiveFloat(10)
    steps: PositiveInt | None = None
    settle: ClosedUnitInterval = ClosedUnitInterval(0)

    def __post_init__(self) -> None:
        stage, measure, *_ = *self.monitor.split("/"), ""
        require(
            stage == "val" and measure in _MEASURES,
            f"checkpoints.monitor is {self.monitor}, which validation does not log. "
            "Use a key such as val/macro_f1, val/micro_f1 or val/loss.",
        )


@dataclass(frozen=True)
class WandbSettings:
    """Logging to Weights & Biases. A `trainer.logger` takes its place.

    Args:
        mode: Only `online` sends anything. The default is WANDB_MODE, or else `offline`.
        project: The project to log to. The default is WANDB_PROJECT, or else `offspan`.
        group: Runs that W&B shows together. The default is WANDB_RUN_GROUP, or else one group for
            the runs that differ only in their seed.
        comments: Log the table of highlighted comments, which holds their text.
        artifact: Log the model folder when the fit ends.
    """

    mode: Literal["offline", "online", "disabled"] | None = None
    project: str | None = None
    group: str | None = None
    comments: bool = True
    artifact: bool = False
