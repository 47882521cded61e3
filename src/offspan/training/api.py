"""Training from Python: `offspan.fit`, and the run that it returns."""

import os
import signal
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offspan.errors import (
    OffspanError,
    as_path,
    naming_missing_libraries,
    reporting_file_errors,
    require,
)
from offspan.plugins import is_class_path
from offspan.runs.folder import RunFolder
from offspan.runs.settings import Settings, flatten
from offspan.training.arguments import as_flags
from offspan.training.configs import find_config
from offspan.training.given_data import data_settings
from offspan.training.runs import RunStoppedError, new_run

if TYPE_CHECKING:
    from offspan.predictor import Predictor

PathLike = str | os.PathLike[str]


class TrainingRun:
    """A run folder, with its model and its scores. `offspan.fit` returns one.

    Args:
        folder: The `run_dir` of a fit.
        allow: The classes from outside offspan that the model may use, as in `offspan.load`.
    """

    @reporting_file_errors()
    def __init__(self, folder: PathLike, allow: str | Sequence[str] = ()) -> None:
        self.folder = _path("folder", folder).absolute()
        self._allow = allow
        self._files = RunFolder(self.folder)
        require(self._files.config.is_file(), f"{folder} holds no run. Pass the run_dir of a fit.")

    def __repr__(self) -> str:
        return f"TrainingRun({str(self.folder)!r})"

    @cached_property
    def model(self) -> "Predictor":
        """The trained model, which is loaded when it is first used."""
        from offspan.predictor import load

        return load(self._files.model, allow=self._allow)

    @property
    def metrics(self) -> dict[str, float]:
        """What `metrics.json` holds now."""
        return self._files.read_metrics()

    def validate(
        self, data: Any = None, *, run_dir: PathLike | None = None, settings: Settings | None = None
    ) -> dict[str, float]:
        """Score the best checkpoint on the validation set, and return the `val/` scores.

        The arguments are those of `test`.
        """
        return _scores(self._evaluate("validate", {"val": data}, run_dir, settings), "val/")

    def test(
        self, data: Any = None, *, run_dir: PathLike | None = None, settings: Settings | None = None
    ) -> dict[str, float]:
        """Score the best checkpoint on the test set, and return the `test/` scores.

        Args:
            data: Other comments to score, in any form that `fit` takes.
            run_dir: Another folder for the scores. By default they replace those in this one.
            settings: As in `fit`. One that would have no effect is refused.
        """
        return _scores(self._evaluate("test", {"test": data}, run_dir, settings), "test/")

    def predict(self, *, run_dir: PathLike | None = None, settings: Settings | None = None) -> Path:
        """Write the predictions for the test set, and return the file. See `test`."""
        written = self._evaluate("predict", {}, run_dir, settings).predictions()
        return max(written, key=lambda path: path.stat().st_mtime_ns)

    @reporting_file_errors()
    def _evaluate(
        self, command: str, data: Settings, run_dir: PathLike | None, settings: Settings | None
    ) -> RunFolder:
        run = self._files if run_dir is None else RunFolder(_path("run_dir", run_dir))
        _run(command, [self._files.config], run, data, settings)
        return run


@reporting_file_errors()
def fit(
    config: PathLike | Sequence[PathLike],
    train: Any = None,
    *,
    val: Any = None,
    test: Any = None,
    run_dir: PathLike | None = None,
    settings: Settings | None = None,
    resume: bool = False,
) -> TrainingRun:
    """Train a model, as `offspan fit` does.

    Args:
        config: A shipped config's name or a file, or a list of them. Later ones override earlier.
        train: The training comments: a path, a list of `Comment`s, or a pandas, polars or Arrow
            table. Without it, the config names the data.
        val: The validation comments, in the same forms. By default, rows held out from `train`.
        test: The test comments, likewise.
        run_dir: The run's folder. By default a new one under `runs/`.
        settings: Values that override the config, such as `{"model.pooler": "mean"}`.
        resume: Continue the run in `run_dir`, or start it if the folder has none.

    Raises:
        OffspanError: If an argument, a setting or the data is wrong, or SIGTERM stops the fit.
    """
    given = config if isinstance(config, list | tuple) else [config]
    require(bool(given), "`config` is empty. Name a config, such as 'own_data'.")
    configs = [find_config(str(_path("config", each))) for each in given]
    require(
        run_dir is not None or not resume, "To resume, pass the `run_dir` of the run to continue."
    )
    run = new_run(configs[0].stem) if run_dir is None else RunFolder(_path("run_dir", run_dir))
    data = {"train": train, "val": val, "test": test}
    _run("fit", configs, run, data, settings, ["--ckpt_path=last"] if resume else [])
    require(
        run.config.is_file(), "When a launcher starts the processes, give them all one `run_dir`."
    )
    # The caller has just trained with these classes, and so trusts them.
    values = flatten(run.read_config()).values()
    names = [name for value in values for name in (value if isinstance(value, list) else [value])]
    return TrainingRun(run.root, [name for name in map(str, names) if is_class_path(name)])


@naming_missing_libraries()
def _run(
    command: str,
    configs: Sequence[Path],
    run: RunFolder,
    data: Settings,
    settings: Settings | None,
    flags: Sequence[str] = (),
) -> None:
    settings = {} if settings is None else settings
    require(
        isinstance(settings, Mapping),
        "`settings` must be a dictionary, such as {'model.pooler': 'mean'}.",
    )
    require("run_dir" not in settings, "Pass `run_dir` as an argument, and not among the settings.")
    try:
        with data_settings(run, data, settings) as all_settings:
            arguments = [f"--config={file}" for file in configs]
            arguments += [*flags, f"--run_dir={run.root}", *as_flags(all_settings)]
            from offspan.training.command import run_command  # This is the first to need torch.

            run_command(command, arguments, from_python=True)
    except OffspanError as error:
        if isinstance(error, RunStoppedError) and error.signal == signal.SIGINT:
            raise KeyboardInterrupt(str(error)) from None
        raise


def _path(name: str, given: object) -> Path:
    if not (isinstance(given, str | os.PathLike) and os.fspath(given)):
        raise OffspanError(f"`{name}` must be a name or a path, not {given!r:.60}.")
    return as_path(given)


def _scores(run: RunFolder, prefix: str) -> dict[str, float]:
    return {key: value for key, value in run.read_metrics().items() if key.startswith(prefix)}
