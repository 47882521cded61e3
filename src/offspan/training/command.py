"""Running one of Lightning's four commands: `fit`, `validate`, `test` or `predict`."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass

from pytorch_lightning.utilities.exceptions import SIGTERMException

from offspan.callbacks import Stopped
from offspan.datamodules import CommentDataModule
from offspan.lightning_modules import CommentModule
from offspan.output.terminal import messages
from offspan.runs.folder import RunFolder
from offspan.training import resuming
from offspan.training.assembly import RunCLI
from offspan.training.child_process import run_in_child, starts_processes
from offspan.training.failures import ending_together
from offspan.training.logger import wandb_session
from offspan.training.process_state import borrowed_process
from offspan.training.runs import RunStoppedError


@dataclass(frozen=True)
class Finished:
    """The folder that a command wrote to, and the data that it read."""

    run: RunFolder
    data: CommentDataModule


def run_command(
    command: str, arguments: Sequence[str], from_python: bool = False
) -> Finished | None:
    """Run a command. The result is `None` if another process wrote the files.

    Args:
        arguments: Configs and flags, as on the command line.
        from_python: Whether the program is the user's, and so must not be started again.
    """
    with borrowed_process():
        cli = RunCLI(command, arguments)
        if from_python and starts_processes(cli.config.trainer):
            run_in_child(command, arguments)
            return None
        cli.build()
        with cli.holding_the_folder():
            _run_trainer(cli)
    return Finished(cli.run, cli.datamodule) if cli.trainer.is_global_zero else None


def _run_trainer(cli: RunCLI) -> None:
    trainer = cli.trainer
    if trainer.is_global_zero:
        _announce(cli)
    options = {"verbose": False} if cli.command in ("validate", "test") else {}
    try:
        with ending_together(trainer), wandb_session(trainer, cli.run):
            getattr(trainer, cli.command)(
                cli.model, datamodule=cli.datamodule, ckpt_path=cli.checkpoint, **options
            )
    except (Stopped, SIGTERMException) as stop:
        if not trainer.is_global_zero:
            return  # If this process failed, its launcher would kill the first process too.
        stopped = RunStoppedError(
            f"Stopped. To resume:\n  {cli.run.command('fit')} --ckpt_path last"
        )
        stopped.signal = stop.code - 128 if isinstance(stop.code, int) else signal.SIGTERM
        raise stopped from None
    except SystemExit as ending:
        # Lightning answers a Ctrl-C that we did not hold back by exiting the process.
        if isinstance(ending.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


def _announce(cli: RunCLI) -> None:
    trainer, data = cli.trainer, cli.datamodule
    device = trainer.strategy.root_device.type
    hardware = f"{trainer.world_size} × {device}"
    if cli.source and cli.saved:
        messages().print("\n".join(resuming.describe(cli.source, cli.saved)))
    if cli.command != "fit":
        messages().print(f"Loading {cli.checkpoint}, on {hardware}.")
        return
    verb = "Resuming" if cli.checkpoint else "Training"
    rows = len(data.comments("train"))
    messages().print(f"{verb} {cli.run.root}: {rows:,} rows, on {hardware} in {trainer.precision}.")
    if device == "cpu" and isinstance(cli.model, CommentModule) and data.needs_a_gpu():
        messages().print(
            "warning: This config is meant for a GPU, and takes hours or days on a CPU. "
            "Add --config overlays/cpu for a much shorter run.",
            style="yellow",
        )
