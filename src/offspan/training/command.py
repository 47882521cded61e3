"""Running one of Lightning's four commands, and telling the user what comes next."""

import logging
import shlex
import signal
import sys
import warnings

from pytorch_lightning.utilities.exceptions import SIGTERMException

from offspan.callbacks import Stopped
from offspan.output.terminal import messages
from offspan.training.assembly import RunCLI
from offspan.training.failures import ending_together
from offspan.training.logger import wandb_session

# Advice that does not apply: batches are tokenized ahead, scores are already summed over the
# processes, the sampler resumes by itself, and run folders are checked before a fit.
_NEEDLESS_WARNINGS = (
    r".*does not have many workers",
    r".*is smaller than the logging interval",
    r".*It is recommended to use `self.log\(.*sync_dist=True",
    r".*resuming from a checkpoint that ended before the epoch ended",
    r".*Checkpoint directory .* exists and is not empty",
    r".*Be aware that when using `ckpt_path`",
    r".*isinstance\(treespec, LeafSpec\)",
)


def main(command: str, arguments: list[str]) -> None:
    """Run `fit`, `validate`, `test` or `predict`."""
    _quieten_lightning()
    cli = RunCLI(command, arguments)
    trainer = cli.trainer
    if trainer.is_global_zero:
        _announce(cli)
    options = {"validate": {"verbose": False}, "test": {"verbose": False}}.get(command, {})
    try:
        with ending_together(trainer), wandb_session(trainer, cli.run):
            getattr(trainer, command)(
                cli.model, datamodule=cli.datamodule, ckpt_path=cli.checkpoint, **options
            )
    except (Stopped, SIGTERMException) as stop:
        if not trainer.is_global_zero:
            return  # on a failing exit, the launcher would kill the first process too
        messages().print(f"Stopped. To resume:\n  {cli.run.command('fit')} --ckpt_path last")
        sys.exit(stop.code or 128 + signal.SIGTERM)
    except SystemExit as ending:
        # Lightning answers a Ctrl-C that we did not hold back with a plain failure.
        if isinstance(ending.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    if trainer.is_global_zero and command != "predict":
        _suggest(cli)


def _quieten_lightning() -> None:
    for package in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(package).setLevel(logging.WARNING)
    for pattern in _NEEDLESS_WARNINGS:
        warnings.filterwarnings("ignore", pattern)


def _announce(cli: RunCLI) -> None:
    trainer, data = cli.trainer, cli.datamodule
    device = trainer.strategy.root_device.type
    hardware = f"{trainer.world_size} × {device}"
    if cli.command != "fit":
        messages().print(f"Loading {cli.checkpoint}, on {hardware}.")
        return
    verb = "Resuming" if cli.checkpoint else "Training"
    rows = len(data.comments("train"))
    messages().print(f"{verb} {cli.run.root}: {rows:,} rows, on {hardware} in {trainer.precision}.")
    if device == "cpu" and data.needs_a_gpu():
        messages().print(
            "warning: This config is meant for a GPU, and takes hours or days on a CPU. "
            "Add --config overlays/cpu for a run of about half an hour.",
            style="yellow",
        )


def _suggest(cli: RunCLI) -> None:
    run = cli.run
    mistakes = run.mistakes("test" if cli.command == "test" else "val")
    files = [path for path in (run.model, run.metrics, run.page, mistakes) if path.exists()]
    steps = [f"{run.command('test')}"] if cli.command != "test" and run.last.exists() else []
    if run.model.exists():
        verb = "explain" if any(task.clean for task in cli.datamodule.tasks) else "label"
        text = "A comment" if cli.datamodule.report() else "semma mokka padam da loosu"
        steps.append(shlex.join(["offspan", verb, str(run.model), "--text", text]))
    messages().print(f"In {run.root}: {', '.join(path.name for path in files)}")
    if steps:
        messages().print("\n  ".join(["Next:", *steps]))
