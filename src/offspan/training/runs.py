"""Choosing a command's run folder and checkpoint, so that no run is overwritten."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from offspan.errors import OffspanError, require
from offspan.runs.folder import CONFIG_FILE, CONFIG_HEADER, RunFolder

_DECIDE_THE_RESULT = ("model", "data", "seed_everything")
_DECIDE_IT_TOO = {"trainer": "accumulate_grad_batches", "checkpoints": "monitor"}
_FREE_TO_CHANGE = {"model.gradient_checkpointing"}


def saved_run(config_files: Sequence[Path]) -> RunFolder | None:
    """The run whose own config was given, wherever its folder has been moved to."""
    for file in reversed(config_files):
        if file.name == CONFIG_FILE and file.read_bytes().startswith(CONFIG_HEADER.encode()):
            return RunFolder(file.parent)
    return None


def new_run(name: str) -> RunFolder:
    """An unused folder under `runs/`. Only the first process writes, so only its choice counts."""
    return RunFolder(Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(2)}"))


def checkpoint_to_resume(run: RunFolder, given: str | None) -> Path | None:
    """What a fit starts from. `last` in a folder that has none means afresh."""
    if given is None or (given == "last" and not run.last.exists()):
        return None
    return _existing(run, given)


def checkpoint_to_evaluate(run: RunFolder, given: str | None) -> Path:
    """The given checkpoint, or else the run's best, or else its last."""
    require(
        run.best.exists() or run.last.exists() or given not in (None, "best", "last"),
        "There is no checkpoint to load. Pass the --config RUN/config.yaml of a run that "
        "has one in its checkpoints/ folder, or --ckpt_path FILE.",
    )
    return _existing(run, given or ("best" if run.best.exists() else "last"))


def check_evaluation_is_safe(run: RunFolder, source: RunFolder) -> None:
    """Refuse to write one run's scores into the folder of another."""
    require(
        not run.config.exists() or run.config.samefile(source.config),
        f"{run.root} holds another run than {source.root}. Choose another --run_dir.",
    )


def check_fit_is_safe(run: RunFolder, given: str | None, config: Mapping[str, Any]) -> None:
    """Refuse a fit in a folder that holds a run, unless it goes on with that very run."""
    if not run.holds_a_run():
        return
    resumes = given in ("last", "best") or (
        given and Path(given).resolve().parent == run.last.resolve().parent
    )
    require(
        bool(resumes) and run.config.exists(),
        f"{run.root} already holds a run. Choose another --run_dir, or go on with that run: "
        f"{run.command('fit')} --ckpt_path last",
    )
    require(
        run.last.exists() or not run.model.exists(),
        f"{run.root} holds a finished model but no {run.last.name}. Choose another --run_dir.",
    )
    saved, wanted = (dict(_settings(each)) for each in (_read_config(run), config))
    for key, value in saved.items():
        require(
            wanted.get(key) == value or key in _FREE_TO_CHANGE,
            f"The run in {run.root} has {key} {value}, not {wanted.get(key)}. Resume it as it is "
            f"with `{run.command('fit')} --ckpt_path last`, or choose another --run_dir.",
        )


def _existing(run: RunFolder, given: str) -> Path:
    path = {"best": run.best, "last": run.last}.get(given, Path(given))
    require(path.is_file(), f"There is no checkpoint at {path}. Check --ckpt_path.")
    return path


def _read_config(run: RunFolder) -> Mapping[str, Any]:
    try:
        return dict(yaml.safe_load(run.config.read_bytes()))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise OffspanError(f"{run.config} is damaged. Restore it.") from error


def _settings(config: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for section in _DECIDE_THE_RESULT:
        match config.get(section):
            case {"class_path": kind, "init_args": settings}:
                yield section, kind
                yield from ((f"{section}.{key}", value) for key, value in settings.items())
            case value:
                yield section, value
    for section, key in _DECIDE_IT_TOO.items():
        yield f"{section}.{key}", config.get(section, {}).get(key)
