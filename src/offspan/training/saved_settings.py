"""Combining the settings that a run has saved with those of a later command on it.

The run's settings hold. Only the user's flags and own config files change them, and so does a
shipped config that the run was not started with. An upgrade therefore changes no run.
"""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import Namespace

from offspan.runs.folder import RunFolder
from offspan.runs.inputs import RunInputs
from offspan.runs.settings import Settings, differences, flatten
from offspan.training.arguments import Arguments, as_flags
from offspan.training.configs import is_overlay, shipped_name

# Runs of format versions 1 and 2 did not record their configs. These settings tell them apart.
_NAME_A_CONFIG = {"model.class_path", "data.class_path", "model.encoder", "data.language"}
_PATH_LIST = re.compile(r"\[(Posix|Windows)Path\(")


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
    used = _used_by_the_run(run, shipped, differences(flat(saved), flat(given)))
    if any(map(run.config.samefile, files)):
        config, own = given, arguments.without(shipped)
    else:
        own = arguments.without(shipped).after(run.config)
        if all(file in used or is_overlay(name) for file, name in shipped.items()):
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


def _used_by_the_run(run: RunFolder, shipped: dict[Path, str], differing: list[str]) -> list[Path]:
    recorded = RunInputs.read(run).configs
    if recorded is None and _NAME_A_CONFIG.isdisjoint(differing):
        return [file for file, name in shipped.items() if not is_overlay(name)]
    return [file for file, name in shipped.items() if name in (recorded or ())]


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
