"""A run's settings: the groups that no class owns, and which ones make it the same experiment.

Comparing runs, reproducing a grid, grouping in W&B and resuming all use this one definition.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jsonargparse.typing import ClosedUnitInterval, PositiveFloat, PositiveInt

from offspan.errors import require
from offspan.scoring.spans import SPAN_MEASURES

Settings = Mapping[str, object]

_OF_THE_TRAINER = (
    *("accelerator", "devices", "num_nodes", "strategy", "precision", "plugins", "benchmark"),
    *("deterministic", "logger", "log_every_n_steps", "enable_progress_bar", "profiler"),
    *("enable_model_summary", "default_root_dir"),
)
# Runs of one experiment may differ in their seed, their folder, their hardware and their logging.
_INCIDENTAL = {
    *("seed_everything", "data.seed", "run_dir", "ckpt_path", "wandb"),
    *("checkpoints.minutes", "checkpoints.steps", "model.gradient_checkpointing"),
    "model.compile",
    *(f"trainer.{name}" for name in _OF_THE_TRAINER),
}
# A config that was saved before these settings existed means the same as one with these values.
_NEUTRAL = {
    "model.token_head": False,
    "model.token_learning_rate": 5e-3,
    "model.ngram_weight": 0,
    "model.buckets": 2**19,
    "model.word_pairs": False,
    "model.encoder_votes": 1,
    "data.train_on_spans": False,
    "data.train_on_dev": False,
    "checkpoints.settle": 0,
    "spans.phrase.recall_weight": 1,
    "spans.phrase.span_words": 5,
    "spans.phrase.margin": 0.5,
    "spans.phrase.trim": False,
    "spans.alone.neighbours": 0,
    "data.fold": False,
    "data.only_words": False,
    "data.disguised_share": 0,
}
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
        comments: Log the table of highlighted comments, which holds their text. For your own
            comments, this holds only if the command itself passes `--wandb.comments true`.
        artifact: Log the model folder when the fit ends.
    """

    mode: Literal["offline", "online", "disabled"] | None = None
    project: str | None = None
    group: str | None = None
    comments: bool = True
    artifact: bool = False


def settings_of(config: Mapping[str, Any]) -> Settings:
    """A config without incidental, null and neutral settings, under names like `model.encoder`."""
    return {
        name: "null" if value is None else value  # It remains only where it differs from a default.
        for name, value in flatten(config).items()
        if not is_incidental(name) and value != _NEUTRAL.get(name)
    }


def flatten(config: Mapping[str, Any]) -> Settings:
    """All the settings of a config, under the names of their flags."""
    return dict(_flattened(config, ()))


def is_incidental(name: str) -> bool:
    """Whether runs of one experiment may differ in this setting."""
    return any(f"{name}.".startswith(f"{each}.") for each in _INCIDENTAL)


def experiment_id(config: Mapping[str, Any]) -> str:
    """A short code that is the same for all runs of one experiment."""
    settings = json.dumps(settings_of(config), sort_keys=True)
    return hashlib.sha256(settings.encode()).hexdigest()[:6]


def differences(*experiments: Settings) -> list[str]:
    """The names of the settings on which the experiments do not all agree."""
    names = dict.fromkeys(name for settings in experiments for name in settings)
    return [n for n in names if any(each.get(n) != experiments[0].get(n) for each in experiments)]


def _flattened(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    # An argument such as `data.label_map` is one setting, in which a null has a meaning.
    if isinstance(value, Mapping) and path[-2:-1] != ("init_args",):
        for key, inner in value.items():
            yield from _flattened(inner, (*path, str(key)))
    else:
        name = ".".join(part for part in path if part != "init_args")
        yield name, list(value) if isinstance(value, tuple) else value
