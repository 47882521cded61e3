"""Going on with a saved run: which settings hold, and refusing other settings or other data.

The run's settings hold. Only the user's flags and own config files change them, and so does a
shipped config that the run was not started with. An upgrade therefore changes no run.
"""

import ast
import filecmp
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml
from jsonargparse import Namespace

from offspan.datamodules import CommentDataModule
from offspan.errors import OffspanError, listing, path_listing, require, warn
from offspan.output.run_folder import RunFolder, RunInputs, digest
from offspan.reading.splitting import BY_SPANS
from offspan.training.configs import Arguments, as_flags, shipped_name
from offspan.training.settings import Settings, differences, flatten, is_incidental

Scored = Literal["val", "test"]

# Runs of format versions 1 and 2 did not record their configs. These settings tell them apart.
_NAME_A_CONFIG = {"model.class_path", "data.class_path", "model.encoder", "data.language"}
_PATH_LIST = re.compile(r"\[(Posix|Windows)Path\(")
# With another value for one of these, the steps so far would have been different ones.
_FIXED = ("model.", "data.", "trainer.accumulate_grad_batches", "checkpoints.monitor")
_SPLITS = {"train": "training", "weights": "training", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class SavedSettings:
    """How a command's settings relate to those of its run.

    Attributes:
        config: What the command runs with.
        saved: The run's settings, with today's defaults for any that are newer than the run.
        given: What the command's arguments would mean for a new run.
        passed: The names of the settings that the user's flags and own files have changed.
    """

    config: Namespace
    saved: Settings
    given: Settings
    passed: Sequence[str]


def combine(
    run: RunFolder, arguments: Arguments, parse: Callable[[Arguments], Namespace]
) -> SavedSettings:
    """The settings of a command on a run."""
    run.read_config()  # This names a damaged file.
    saved, given = parse(Arguments(()).after(run.config)), parse(arguments)
    files = arguments.config_files
    shipped = {file: name for file in files if (name := shipped_name(file))}
    overlays = {file for file, name in shipped.items() if name.startswith("overlays/")}
    recorded = RunInputs.read(run).configs
    used = {file for file, name in shipped.items() if name in (recorded or ())}
    if recorded is None and _NAME_A_CONFIG.isdisjoint(differences(flat(saved), flat(given))):
        used = shipped.keys() - overlays
    if any(map(run.config.samefile, files)):
        config, own = given, arguments.without(shipped)
    else:
        own = arguments.without(shipped).after(run.config)
        if shipped.keys() <= used | overlays:
            config = _merged(saved, given, parse(arguments.without(used).after(run.config)))
            # Callbacks belong to a command. With `callbacks+`, each resume would add them again.
            config.trainer.callbacks = given.trainer.callbacks
        else:
            config = given  # It describes a whole experiment, which must be the run's.
    changed = differences(flat(saved), flat(config))
    passed = [name for name in differences(flat(saved), flat(parse(own))) if name in changed]
    return SavedSettings(config, flat(saved), flat(given), passed)


def flat(config: Namespace) -> Settings:
    """The settings of a parsed config, under names such as `model.encoder`."""
    settings = flatten(config.as_dict())
    not_settings = ("config", "run_dir", "ckpt_path", "data.seed")
    return {k: v for k, v in settings.items() if k not in not_settings and "__" not in k}


def with_file_lists(arguments: Arguments) -> list[str]:
    """The arguments, with flags after each config that repair its lists of files.

    Runs of format versions 1 and 2 saved such a list as one string: `[PosixPath('a.csv'), ...]`.
    """
    items = []
    for item in arguments.items:
        items.append(item)
        for file in Arguments((item,)).config_files:
            items += as_flags(_file_lists(file))
    return items


def _file_lists(config: Path) -> dict[str, list[object]]:
    text = config.read_text("utf-8", "replace") if config.is_file() else ""
    settings = flatten(yaml.safe_load(text)) if _PATH_LIST.search(text) else {}
    return {
        name: [n.value for n in ast.walk(ast.parse(value)) if isinstance(n, ast.Constant)]
        for name, value in settings.items()
        if isinstance(value, str) and _PATH_LIST.match(value)
    }


def _merged(saved: Any, given: Any, on_top: Any) -> Any:
    """A setting changes only if the arguments change it both alone and on top of the run's.

    Alone, they may differ because of a shipped config. On top, they may differ because a later
    shipped config does not override them.
    """
    if not all(isinstance(each, Namespace) for each in (saved, given, on_top)):
        return saved if saved in (given, on_top) else given
    merged = on_top.clone()
    for name, value in vars(on_top).items():
        vars(merged)[name] = _merged(vars(saved).get(name), vars(given).get(name, value), value)
    return merged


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
    learnt = data.span_tasks()
    corrections = (
        replace(each, spans={task: spans for task, spans in each.spans.items() if task in learnt})
        for each in data.corrected_comments()
    )
    # Rows whose labels their spans imply are left out, since older runs did not have them.
    rows = [comment for comment in data.comments("train") if comment.source != BY_SPANS]
    return {
        "train": digest([*rows, *(c for c in corrections if c.labels or c.spans)]),
        "weights": hashlib.sha256(str([row.weight for row in rows]).encode()).hexdigest(),
        "val": _scored_digest(data, "val"),
        "test": _scored_digest(data, "test"),
    }


def warn_of_changed_data(run: RunFolder, data: CommentDataModule, split: Scored) -> None:
    """Say so if a run is about to be scored on other comments than it started with."""
    saved = RunInputs.read(run).digests.get(split)
    if saved and not data.sample and saved != _scored_digest(data, split):
        warn(f"The {_SPLITS[split]} data has changed since the run in {run.root} started.")


def check_data(run: RunFolder, digests: Mapping[str, str], settings: SavedSettings) -> None:
    """Raise if the comments are not those that the run started with. Warn if an upgrade is why."""
    saved = RunInputs.read(run).digests
    changed = [name for s, name in _SPLITS.items() if s in saved and saved[s] != digests.get(s)]
    if not changed:
        return
    which = " and ".join(dict.fromkeys(changed))
    fix = "Resume with the data as it was, or choose another --run_dir to train on the new data."
    if "weights" not in saved:  # Format 3 joined files and repeated texts in another way.
        if _has_untouched_files(run, settings):
            warn(
                f"The run in {run.root} began with a release that read files in another way, so "
                f"its {which} data changes now. Its scores may include comments that it has "
                "trained on. For exact scores, start a new run."
            )
            return
        fix += f" If you have only moved or copied the files, delete {run.inputs}."
    raise OffspanError(f"The {which} data has changed since the run in {run.root} started. {fix}")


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


def _has_untouched_files(run: RunFolder, settings: SavedSettings) -> bool:
    """Whether the command names the run's own files, and none was written after it started."""
    old, new = (
        [path for name in sorted(each) if name.startswith("data.") for path in paths_in(each[name])]
        for each in (settings.saved, flat(settings.config))
    )
    return old == new and all(path.stat().st_mtime <= run.inputs.stat().st_mtime for path in old)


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
