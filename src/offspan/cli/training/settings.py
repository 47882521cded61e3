"""The groups of settings that belong to no class of Lightning's."""

from dataclasses import dataclass
from typing import Literal

from jsonargparse.typing import PositiveFloat, PositiveInt


@dataclass(frozen=True)
class CheckpointSettings:
    """Which checkpoint is best, and how often the last one is saved within an epoch.

    Args:
        monitor: The validation score that picks the best checkpoint.
        minutes: Save after this many minutes.
        steps: Also save at every this many steps.
    """

    monitor: str = "val/macro_f1"
    minutes: PositiveFloat = PositiveFloat(10)
    steps: PositiveInt | None = None


@dataclass(frozen=True)
class WandbSettings:
    """Logging to Weights & Biases. A `trainer.logger` takes its place.

    Args:
        mode: Only `online` sends anything. The default is WANDB_MODE, or else `offline`.
        project: The project to log to.
        group: Runs that W&B shows together. By default, those that differ only in their seed.
        comments: Log the table of highlighted comments, which holds their text.
        artifact: Log the model folder when the fit ends.
    """

    mode: Literal["offline", "online", "disabled"] | None = None
    project: str = "offspan"
    group: str | None = None
    comments: bool = True
    artifact: bool = False
