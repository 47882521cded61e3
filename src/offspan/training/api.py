"""Training from Python: `offspan.fit`, and the run that it returns."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offspan.errors import (
    OffspanError,
    as_path,
    first_line,
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
)
from offspan.output.files import write_text
from offspan.output.run_folder import RunFolder, RunInUseError, locked
from offspan.plugins import is_class_path
from offspan.schema import Comment, Span
from offspan.tables import fold_name
from offspan.tables.formats import records_in_memory
from offspan.training.configs import as_flags, find_config
from offspan.training.runs import RunStoppedError, new_run
from offspan.training.settings import Settings, flatten

if TYPE_CHECKING:
    from offspan.predictor import Predictor

PathLike = str | os.PathLike[str]

_FORMS = "a path, a list of Comments, or a pandas, polars or Arrow table"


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
        # Each shared task has its own name for it, such as pred_tamil.tsv or spans-pred.txt.
        written = self._evaluate("predict", {}, run_dir, settings).root.glob("*pred[_.]*")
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

    Returns:
        The run, with its `model`, its validation `metrics`, and `test()` for the test scores.

    Raises:
        OffspanError: If an argument, a setting or the data is wrong, or SIGTERM stops the fit.

    Example:
        >>> run = offspan.fit(["own_data", "overlays/light"], "comments.csv", run_dir="runs/mine")
        >>> score = run.test()["test/macro_f1"]
        >>> (result,) = run.model.explain("A new comment")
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


def run_in_child(arguments: Sequence[str]) -> None:
    """Run an `offspan` command as a process of its own, with its output on standard error.

    On Ctrl-C or SIGTERM, this stops the command, waits until it has saved its work, and raises.
    """
    # The child finds the caller's own classes, and nothing that the caller would not find.
    paths = os.pathsep.join(path or os.curdir for path in sys.path)
    variables = {"PYTHONPATH": paths, "PYTHONSAFEPATH": "1", "PYTHONIOENCODING": "utf-8"}
    child = subprocess.Popen(
        [sys.executable, "-m", "offspan", *arguments],
        env=os.environ | variables,
        # A terminal gets the progress bar. A notebook shows only what this process prints.
        stdout=sys.stderr if sys.stderr.isatty() else subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        child.terminate()

    error = ""
    with ExitStack() as undo, child:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                undo.callback(signal.signal, number, signal.signal(number, stop))
        for line in child.stdout or ():
            print(line, end="", file=sys.stderr)
            if line.startswith("error: "):
                error = line.removeprefix("error: ")
            elif error:
                error += line
    if signal.SIGINT in received:
        raise KeyboardInterrupt
    if received:
        raise RunStoppedError(f"SIGTERM has stopped `offspan {arguments[0]}`.", signal.SIGTERM)
    ending = f"`offspan {arguments[0]}` ended with status {child.returncode}. See its output above."
    require(not child.returncode, error.strip() or ending)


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

            run_command(command, arguments, as_a_job=run_in_child)
    except RunStoppedError as error:
        if error.signal == signal.SIGINT:
            raise KeyboardInterrupt(str(error)) from None
        raise


def _path(name: str, given: object) -> Path:
    if not (isinstance(given, str | os.PathLike) and os.fspath(given)):
        raise OffspanError(f"`{name}` must be a name or a path, not {given!r:.60}.")
    return as_path(given)


def _scores(run: RunFolder, prefix: str) -> dict[str, float]:
    return {key: value for key, value in run.read_metrics().items() if key.startswith(prefix)}


@contextmanager
def data_settings(
    run: RunFolder, data: Mapping[str, Any], settings: Mapping[str, object]
) -> Iterator[dict[str, object]]:
    """Yield the settings, with the files of the data that is given for `train`, `val` or `test`.

    Data in memory is saved in the run folder as JSON Lines. It is then read like any other file,
    also by a resume and by a job's other processes. It stays only if the run's config names it.
    """
    found: dict[str, object] = {}
    files: dict[Path, tuple[str, str]] = {}
    for split, given in ((split, each) for split, each in data.items() if each is not None):
        for name, value in _settings_for(split, given, settings).items():
            require(
                name not in settings or name == "data.span_task",
                f"Both `{split}` and the setting {name} give data. Leave one out.",
            )
            if isinstance(value, list) and isinstance(value[0], Mapping):
                text = _json_lines(split, value)
                # The name follows the content, so that new data never replaces a run's own.
                code = hashlib.sha256(text.encode()).hexdigest()[:12]
                value = run.data.absolute() / f"{split}-{code}.jsonl"
                files[value] = (split, text)
            found[name] = value
    new_files = [path for path in files if not path.exists()]
    new_folders = [each for each in (run.data, *run.data.parents) if files and not each.exists()]
    try:
        for path in new_files:
            write_text(path, files[path][1])
        yield {**found, **settings}
    except OffspanError as error:
        for path, (split, _) in files.items():
            error.args = (str(error).replace(str(path), f"`{split}`"),)
        raise
    finally:
        _remove_unused(run, new_files, new_folders)


def _settings_for(split: str, given: Any, settings: Mapping[str, object]) -> dict[str, object]:
    labels = f"data.{split}_file"
    spans = "data.span_file" if split == "train" else f"data.{split}_span_file"
    if isinstance(given, str | os.PathLike):
        return {labels: Path(given)}
    try:
        items = [] if isinstance(given, Mapping) else list(records_in_memory(given))
    except TypeError:
        items = [None]
    if items and all(isinstance(item, os.PathLike) for item in items):
        return {labels: items}
    if items and all(isinstance(item, Comment) for item in items):
        return _of_comments(split, items, labels, spans, settings.get("data.span_task"))
    require(
        not isinstance(given, Mapping) and all(isinstance(item, Mapping) for item in items),
        f"`{split}` must be {_FORMS}, with labels or spans. It is a {type(given).__name__} of "
        "something else.",
    )
    require(bool(items), f"`{split}` has no rows. Give comments with labels or spans.")
    columns = {fold_name(str(name)) for row in items for name in row}
    span_column = fold_name(str(settings.get("data.span_column") or "spans"))
    if span_column not in columns or spans in settings:
        return {labels: items}
    has_labels = len(columns - {span_column, "id"}) > 1
    return {labels: items, spans: items} if has_labels else {spans: items}


def _of_comments(
    split: str, comments: Sequence[Comment], labels: str, spans: str, span_task: object
) -> dict[str, object]:
    require(
        all(isinstance(c.labels, Mapping) and isinstance(c.spans, Mapping) for c in comments),
        f"`{split}`: a Comment's labels and spans are dictionaries, like {{'offensive': 'OFF'}}.",
    )
    tasks = {task for comment in comments for task in comment.labels}
    marked = {task for comment in comments for task in comment.spans}
    require(bool(tasks or marked), f"`{split}`: no Comment has a label or spans. Add them.")
    found: dict[str, object] = {}
    if tasks:
        # A comment with neither stays, so that the reader reports it.
        labelled = (c for c in comments if c.labels or not c.spans)
        found[labels] = [{"id": c.id, "text": c.text, "labels": dict(c.labels)} for c in labelled]
    if marked:
        chosen = [task for task in marked if len(marked) == 1 or task == span_task]
        require(
            len(chosen) == 1,
            f"`{split}` has spans for {listing(sorted(marked))}, and a run takes those of one "
            "task. Name it with the setting data.span_task.",
        )
        (task,) = chosen
        annotated = (comment for comment in comments if task in comment.spans)
        found[spans] = [{"id": c.id, "text": c.text, "spans": c.spans[task]} for c in annotated]
        if tasks - {task}:
            found["data.span_task"] = task
    return found


def _json_lines(split: str, rows: Sequence[Mapping[str, Any]]) -> str:
    try:
        return "".join(json.dumps(dict(row), default=_plain) + "\n" for row in rows)
    except (TypeError, ValueError, RecursionError) as error:
        raise OffspanError(
            f"Cannot save `{split}`: {first_line(error)}. Leave out any unneeded columns."
        ) from error


def _plain(value: Any) -> object:
    if isinstance(value, Span):
        return asdict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays have this method.
        return value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _remove_unused(run: RunFolder, files: Sequence[Path], folders: Sequence[Path]) -> None:
    config = run.config.read_bytes() if files and run.config.is_file() else b""
    unused = [path for path in files if path.name.encode() not in config]
    # A command that holds the folder may have saved the same data, and not yet its config.
    with suppress(RunInUseError), locked(run) if unused and run.lock.exists() else nullcontext():
        for path in unused:
            with suppress(OSError):
                path.unlink()
        for folder in folders:
            with suppress(OSError):  # It is removed only if it is empty.
                folder.rmdir()
