"""A run's W&B logger: offline unless asked, and the same W&B run for every command."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import WandbLogger

from offspan.errors import OffspanError, first_line
from offspan.output.files import write_text
from offspan.runs.folder import RunFolder
from offspan.runs.settings import experiment_id, settings_of
from offspan.training.settings import WandbSettings


def wandb_logger(
    settings: WandbSettings, run: RunFolder, config: Mapping[str, Any]
) -> WandbLogger | None:
    """The logger, or `None` where W&B is turned off. Nothing is written yet."""
    mode = settings.mode or os.environ.get("WANDB_MODE") or "offline"
    if mode == "disabled":
        return None
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # it reports even when offline
    stored = run.wandb_id.read_text().strip() if run.wandb_id.exists() else None
    online = mode == "online"
    logger = WandbLogger(
        name=run.root.resolve().name,
        save_dir=run.root,
        id=stored or os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4),
        project=settings.project,
        group=settings.group or _group(config),
        config=dict(config),
        mode=mode,
        resume="allow" if online else None,
        settings={"silent": not online, "console": "off"},
    )
    # Lightning always passes this setting, and wandb warns that it is obsolete.
    logger._wandb_init.pop("anonymous", None)
    return logger


@contextmanager
def wandb_session(trainer: Trainer, run: RunFolder) -> Iterator[None]:
    """Open the W&B run, if there is one, and close it with the way that the command ended."""
    if not (isinstance(trainer.logger, WandbLogger) and trainer.is_global_zero):
        yield
        return
    import wandb

    run.root.mkdir(parents=True, exist_ok=True)
    try:
        experiment = trainer.logger.experiment
    except wandb.Error as error:
        raise OffspanError(
            f"Cannot start the W&B run: {first_line(error)}\n"
            "Run `wandb login`, or pass --wandb.mode offline."
        ) from error
    write_text(run.wandb_id, experiment.id)
    exit_code = 1
    try:
        yield
        exit_code = 0
    finally:
        experiment.finish(exit_code)


def _group(config: Mapping[str, Any]) -> str:
    """The same for all runs of one experiment."""
    variant = config["data"]["class_path"].rpartition(".")[2].removesuffix("DataModule").lower()
    encoder = Path(str(settings_of(config).get("model.encoder", ""))).name
    return "-".join(filter(None, [variant, encoder, experiment_id(config)]))
