"""Choosing a command's run folder and checkpoint, so that no run is overwritten."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path

from offspan.errors import OffspanError, require
from offspan.output.run_folder import CONFIG_FILE, CONFIG_HEADER, RunFolder


class RunStoppedError(OffspanError):
    """A signal has stopped a fit, which can be resumed."""

    def __init__(self, message: str, signal: int = 0) -> None:
        super().__init__(message)
        self.signal = signal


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
    """What a fit starts from. With `last` in a folder that has no checkpoint, it starts anew."""
    if run.holds_a_run():
        is_own = given and Path(given).resolve().parent == run.checkpoints.resolve()
        require(
            bool(is_own or given in ("last", "best")) and run.config.exists(),
            f"{run.root} already holds a run. Choose another --run_dir, or go on with that run: "
            f"{run.command('fit')} --ckpt_path last",
        )
        require(
            run.last.exists() or not run.is_finished(),
            f"{run.root} holds a finished model but no {run.last.name}. Choose another --run_dir.",
        )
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


def run_of(checkpoint: Path) -> RunFolder | None:
    """The run whose folder holds a checkpoint."""
    folder = checkpoint.resolve().parent
    run = RunFolder(folder.parent)
    return run if folder == run.checkpoints and run.config.is_file() else None


def _existing(run: RunFolder, given: str) -> Path:
    path = {"best": run.best, "last": run.last}.get(given, Path(given))
    require(path.is_file(), f"There is no checkpoint at {path}. Check --ckpt_path.")
    return path
