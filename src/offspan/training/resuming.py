"""Refusing a resume whose settings or data are not those of the run."""

import filecmp
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from offspan.datamodules import CommentDataModule
from offspan.errors import listing, path_listing, require, warn
from offspan.runs.folder import RunFolder
from offspan.runs.inputs import RunInputs, digest
from offspan.runs.settings import differences, is_incidental
from offspan.training.saved_settings import SavedSettings, flat

Scored = Literal["val", "test"]

# With another value for one of these, the steps so far would have been different ones.
_FIXED = ("model.", "data.", "trainer.accumulate_grad_batches", "checkpoints.monitor")
_SPLITS = {"train": "training", "val": "validation", "test": "test"}


def check_settings(run: RunFolder, settings: SavedSettings) -> None:
    """Raise if the command contradicts the run. Files may have moved."""
    saved, wanted = settings.saved, flat(settings.config)
    for name in differences(saved, wanted):
        old, new = saved.get(name), wanted.get(name)
        if name == "seed_everything" or (name.startswith(_FIXED) and not is_incidental(name)):
            require(
                _may_have_moved(run, paths_in(old), paths_in(new)),
                f"The run in {run.root} has {name} {_shown(old)}, not {_shown(new)}. Resume it as "
                f"it is with `{run.command('fit')} --ckpt_path last`, or choose another --run_dir.",
            )


def data_digests(data: CommentDataModule) -> dict[str, str]:
    """A digest for each split. The embedded sample has none, since an upgrade may change it."""
    if data.sample:
        return {}
    return {
        "train": digest([*data.comments("train"), *data.corrected_comments()]),
        "val": _scored_digest(data, "val"),
        "test": _scored_digest(data, "test"),
    }


def warn_of_changed_data(run: RunFolder, data: CommentDataModule, split: Scored) -> None:
    """Say so if a run is about to be scored on other comments than it started with."""
    saved = RunInputs.read(run).digests.get(split)
    if saved and not data.sample and saved != _scored_digest(data, split):
        warn(f"The {_SPLITS[split]} data has changed since the run in {run.root} started.")


def check_data(run: RunFolder, digests: Mapping[str, str]) -> None:
    """Raise if the comments are not those that the run started with."""
    saved = RunInputs.read(run).digests
    changed = [name for s, name in _SPLITS.items() if s in saved and saved[s] != digests.get(s)]
    require(
        not changed,
        f"The {' and '.join(changed)} data has changed since the run in {run.root} started. "
        "Resume with the data as it was, or choose another --run_dir to train on the new data.",
    )


def describe(run: RunFolder, settings: SavedSettings) -> list[str]:
    """Lines that say which settings a command on a run uses."""
    saved, given, used = settings.saved, settings.given, flat(settings.config)
    lines = [f"Using the settings saved in {run.config}."]
    if kept := [name for name in differences(given, used) if name in used]:
        values = (f"{n} {_shown(used[n])} (not {_shown(given.get(n))})" for n in kept)
        lines.append(f"  The run keeps its own {listing(values)}.")
    if changed := differences(saved, used):
        lines.append(f"  This command changes {listing(changed)}.")
    return lines


def paths_in(setting: object) -> list[Path]:
    """The files that a setting names."""
    values = setting if isinstance(setting, list) else [setting]
    return [value for value in values if isinstance(value, Path)]


def _scored_digest(data: CommentDataModule, split: Scored) -> str:
    return digest([*data.comments(split), *data.span_comments(split)])


def _may_have_moved(run: RunFolder, old: list[Path], new: list[Path]) -> bool:
    if not (old and new):
        return False
    if RunInputs.read(run).digests:
        return True  # `check_data` compares the content.
    if len(old) == len(new) and not all(path.is_file() for path in old):
        warn(f"This older run has no record of its data, so {_shown(new)} is taken to be the same.")
        return True
    return len(old) == len(new) and all(
        filecmp.cmp(*pair, shallow=False) for pair in zip(old, new, strict=True)
    )


def _shown(setting: object) -> str:
    return path_listing(paths_in(setting)) or ("null" if setting is None else str(setting))
