"""Recording in a checkpoint what it was trained for, and refusing it for anything else."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from offspan.backends.folder import FORMAT_VERSION
from offspan.errors import require
from offspan.schema import Task

_ADDED_IN_VERSION_2 = {"token_head": {}, "ngrams": False}
_FIX = "Use the config.yaml of the run that wrote it."


def stamp(
    checkpoint: dict[str, Any], tasks: Sequence[Task], description: Mapping[str, Any]
) -> None:
    """Add the format version and the model's description, as plain values."""
    checkpoint["offspan"] = {
        "format_version": FORMAT_VERSION,
        "thresholds": {task.name: task.threshold for task in tasks},
        "labels": _labels(tasks),
        **description,
    }


def check_stamp(
    checkpoint: Mapping[str, Any],
    module: nn.Module,
    tasks: Sequence[Task],
    description: Mapping[str, Any],
) -> None:
    """Raise unless the checkpoint's weights mean the same in this module."""
    require("offspan" in checkpoint, "The checkpoint was not written by offspan. Check its path.")
    saved = _ADDED_IN_VERSION_2 | checkpoint["offspan"]
    if "cleaning" in saved:
        saved["cleaning"] = {"fold": False} | saved["cleaning"]  # It came with version 3.
    require(
        saved["format_version"] <= FORMAT_VERSION,
        f"The checkpoint has format version {saved['format_version']}, and this offspan reads "
        f"up to {FORMAT_VERSION}. Upgrade offspan.",
    )
    for key, value in {"labels": _labels(tasks), **description}.items():
        require(
            saved[key] == value,
            f"The checkpoint has {key} {saved[key]}, but the config has {value}. {_FIX}",
        )
    require(
        _shapes(checkpoint["state_dict"]) == _shapes(module.state_dict()),
        f"The checkpoint was trained with another encoder. {_FIX}",
    )


def _labels(tasks: Sequence[Task]) -> dict[str, list[str]]:
    return {task.name: list(task.labels) for task in tasks}


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    """Without those of the n-gram model, which comes whole from the checkpoint."""
    return {name: tuple(each.shape) for name, each in weights.items() if ".ngrams." not in name}
