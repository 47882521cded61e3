"""A run's W&B logger: offline unless asked, and the same W&B run for every command."""

import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import WandbLogger

from offspan.errors import OffspanError, first_line, warn
from offspan.output.files import write_text
from offspan.output.run_folder import RunFolder
from offspan.training.resuming import paths_in
from offspan.training.settings import Settings, WandbSettings, experiment_id, settings_of


class _RunLogger(WandbLogger):
    """Lets the fit go on and save when W&B's helper process has ended.

    A scheduler's SIGTERM reaches every process of the job, and the helper ends at once.
    """

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        with suppress(ConnectionError):
            super().log_metrics(metrics, step)

    def log_hyperparams(self, params: Any) -> None:
        with suppress(ConnectionError):
            super().log_hyperparams(params)

    def start_beside_another_run(self) -> None:
        """Lightning would log to the run that the calling program has open."""
        import wandb

        self._experiment = wandb.init(**self._wandb_init, reinit="create_new")
        self._experiment.define_metric("*", step_metric="trainer/global_step", step_sync=True)


def has_own_comments(settings: Settings) -> bool:
    """Whether a run may read more than the published corpora and the embedded sample."""
    data = [value for name, value in settings.items() if name.startswith("data.")]
    is_ours = str(settings["data.class_path"]).startswith("offspan.")
    return not is_ours or bool(settings.get("data.sources")) or any(map(paths_in, data))


def is_online(trainer: Trainer) -> bool:
    """Whether the run logs to a W&B server."""
    return any(
        (logger._wandb_init.get("mode") or os.environ.get("WANDB_MODE") or "online") == "online"
        for logger in trainer.loggers
        if isinstance(logger, WandbLogger)
    )


def wandb_logger(
    settings: WandbSettings, run: RunFolder, config: Mapping[str, Any], may_log_text: bool
) -> WandbLogger | None:
    """The logger, or `None` where W&B is turned off. Nothing is written yet."""
    mode = settings.mode or os.environ.get("WANDB_MODE") or "offline"
    if mode == "disabled":
        return None
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # W&B sends them even when offline.
    stored_id = run.wandb_id.read_text("utf-8").strip() if run.wandb_id.exists() else None
    project, group = _stored_place(run)
    logger = _RunLogger(
        name=os.environ.get("WANDB_NAME") or run.root.resolve().name,
        save_dir=run.root,
        id=stored_id or os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4),
        project=settings.project or project or os.environ.get("WANDB_PROJECT") or "offspan",
        group=settings.group or group or os.environ.get("WANDB_RUN_GROUP") or _group(config),
        config=dict(config) if may_log_text else _without_outside_text(config),
        mode=mode,
        # Offline too: without it, syncing a resumed run may replace the part before.
        resume="allow",
        settings={"silent": mode != "online", "console": "off"},
    )
    # Lightning always passes this setting, and wandb warns that it is obsolete.
    logger._wandb_init.pop("anonymous", None)
    return logger


@contextmanager
def wandb_session(trainer: Trainer, run: RunFolder, may_log_text: bool) -> Iterator[None]:
    """Open the W&B run, if there is one, and close it with the way that the command ended."""
    for each in trainer.loggers:
        if isinstance(each, WandbLogger) and not may_log_text:
            # What is printed may quote a comment, and so may the user's script or notebook.
            given = each._wandb_init
            given["settings"] = given.get("settings") or {"console": "off"}
            given["save_code"] = bool(given.get("save_code"))
    if not (isinstance(trainer.logger, WandbLogger) and trainer.is_global_zero):
        yield
        return
    import wandb

    run.root.mkdir(parents=True, exist_ok=True)
    logger, callers_run = trainer.logger, wandb.run
    try:
        if callers_run is not None and isinstance(logger, _RunLogger):
            logger.start_beside_another_run()
        experiment = logger.experiment
    except wandb.Error as error:
        raise OffspanError(
            f"Cannot start the W&B run: {first_line(error)}\n"
            "Run `wandb login`, or pass --wandb.mode offline."
        ) from error
    write_text(run.wandb_id, experiment.id)
    write_text(_place_file(run), json.dumps([experiment.project, experiment.group]))
    exit_code = 1
    try:
        yield
        exit_code = 0
    finally:
        if experiment is not callers_run:
            _finish(experiment, exit_code)


def _without_outside_text(config: Mapping[str, Any]) -> dict[str, Any]:
    """A user's own class of data may take its comments as a setting, so only numbers are kept."""
    data = config["data"]
    if not data["class_path"].startswith("offspan."):
        numbers = {k: v for k, v in data.get("init_args", {}).items() if isinstance(v, int | float)}
        data = {"class_path": data["class_path"], "init_args": numbers}
    return {**config, "data": data}


def _finish(experiment: Any, exit_code: int) -> None:
    import wandb

    try:
        experiment.finish(exit_code)
    except Exception as error:  # a lost helper raises errors of several private classes
        warn(f"The W&B log may be incomplete: {first_line(error)}. No other file is affected.")
        # Otherwise wandb fails again at exit, and a later fit finds the dead connection.
        wandb.run = None
        with suppress(Exception, SystemExit):
            wandb.teardown()


def _place_file(run: RunFolder) -> Path:
    return run.wandb_id.with_name("project-and-group.json")


def _stored_place(run: RunFolder) -> tuple[str | None, str | None]:
    """Where the run logged before. A later command may run with other environment variables."""
    try:
        project, group = json.loads(_place_file(run).read_bytes())
    except (FileNotFoundError, ValueError):
        return None, None
    return project, group


def _group(config: Mapping[str, Any]) -> str:
    """The same for all runs of one experiment."""
    variant = config["data"]["class_path"].rpartition(".")[2].removesuffix("DataModule").lower()
    encoder = Path(str(settings_of(config).get("model.encoder", ""))).name
    return "-".join(filter(None, [variant, encoder, experiment_id(config)]))
