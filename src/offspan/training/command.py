"""Putting a run together, and running `fit`, `validate`, `test` or `predict` on it."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.cli import LightningArgumentParser
from pytorch_lightning.utilities.exceptions import SIGTERMException

from offspan import callbacks
from offspan.errors import as_path, require
from offspan.lightning_modules import CommentModule
from offspan.output.run_folder import RunFolder, RunInputs, locked
from offspan.output.terminal import messages
from offspan.training import resuming, runs
from offspan.training.configs import shipped_name
from offspan.training.ignored_flags import EvaluationFlags, needing_more_steps
from offspan.training.logger import has_own_comments, is_online, wandb_logger, wandb_session
from offspan.training.parsing import ExperimentCLI, as_list
from offspan.training.processes import borrowed_process, ending_together, starts_processes
from offspan.training.resuming import SavedSettings, combine, flat
from offspan.training.runs import RunStoppedError


class RunCLI(ExperimentCLI):
    """A command, checked against the run that it starts, continues or scores.

    Attributes:
        run: The folder that the command writes to.
        checkpoint: The file that the command starts from.
        source: The run whose saved settings the command uses, if there is one.
        saved: How the command's settings relate to those.
    """

    checkpoint: Path | None
    source: RunFolder | None
    saved: SavedSettings | None = None

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        named = self.arguments.flags.get("run_dir")
        if named and not self.arguments.config_files:
            config = RunFolder(as_path(named)).config
            self.arguments = self.arguments.after(config) if config.is_file() else self.arguments
        super().parse_arguments(parser, args)
        self._choose_run_and_checkpoint(names_its_folder=named is not None)
        if self.source:
            self.saved = combine(self.source, self.arguments, self.parse)
            self.config = self.saved.config
            if self.command == "fit":
                resuming.check_settings(self.run, self.saved)
        self.config.ckpt_path, self.config.run_dir = None, self.run.root.resolve()
        self._config_text = self.config_text()

    def _choose_run_and_checkpoint(self, names_its_folder: bool) -> None:
        files, given = self.arguments.config_files, self.config.ckpt_path
        configured = runs.saved_run(files)
        if configured and not names_its_folder:
            self.run = configured
        elif self.config.run_dir:
            self.run = RunFolder(as_path(self.config.run_dir))
        else:
            self.run = runs.new_run(files[0].stem if files else "run")
        self._found = self._folder_state()
        own = self.run if self.run.config.exists() else None
        if self.command == "fit":
            self.checkpoint, self.source = runs.checkpoint_to_resume(self.run, given), own
            return
        self.checkpoint = runs.checkpoint_to_evaluate(configured or self.run, given)
        owner = runs.run_of(self.checkpoint)
        for source in filter(None, (configured, owner)):
            require(
                not own or own.config.samefile(source.config),
                f"{self.run.root} holds another run than {source.root}. Choose another --run_dir.",
            )
        self.source = configured or own or owner

    @property
    def may_log_text(self) -> bool:
        """Whether W&B may see the comments. Only a flag can allow that for the user's own.

        A config cannot, because every saved one holds `wandb.comments: true`, which is the default.
        """
        # The flag's own value counts, since a config that follows it may have overridden a `false`.
        flag = self.arguments.flags.get("wandb.comments", "")
        asked = yaml.safe_load(flag) is True and self.config.wandb.comments
        return bool(asked or not has_own_comments(flat(self.config)))

    def build(self) -> None:
        super().build()
        if self.command == "fit":
            return
        passed = self.saved.passed if self.saved else list(self.arguments.flags)
        settings, saved = flat(self.config), self.saved.saved if self.saved else None
        evaluation = EvaluationFlags(self.command, settings, saved, self._methods_to_run())
        evaluation.refuse_ignored(name for name in passed if name in settings)
        if self.source and not any(name.startswith("data.") for name in passed):
            split: resuming.Scored = "val" if self.command == "validate" else "test"
            resuming.warn_of_changed_data(self.source, self.datamodule, split)
        if "data.batch_size" in passed:
            self.datamodule.evaluation_batch_size = self.datamodule.batch_size

    @contextmanager
    def holding_the_folder(self) -> Iterator[None]:
        """Keep other commands out of the run folder. Only the first process of a job writes."""
        if not self.trainer.is_global_zero:
            yield
            return
        with locked(self.run):
            require(
                self._folder_state() == self._found,
                f"Another offspan command has written to {self.run.root} since this one started. "
                "Check what it holds now, or choose another --run_dir.",
            )
            yield

    def instantiate_trainer(self, **kwargs: Any) -> pl.Trainer:
        given = self.config_init.trainer
        logger = given.logger
        if logger in (None, True):
            settings, config = self.config_init.wandb, yaml.safe_load(self._config_text)
            logger = wandb_logger(settings, self.run, config, self.may_log_text) or False
        own = as_list(given.callbacks)
        has_bar = any(isinstance(callback, ProgressBar) for callback in own)
        # The bar comes first, so that it has closed before the scores are printed.
        bar = (
            [] if has_bar or given.enable_progress_bar is False else [callbacks.progress_display()]
        )
        return super().instantiate_trainer(
            logger=logger,
            callbacks=[*bar, *self._standard_callbacks(), *own],
            plugins=[callbacks.WholeCheckpointIO(), *as_list(given.plugins)],
            default_root_dir=given.default_root_dir or self.run.root,
        )

    def _standard_callbacks(self) -> list[pl.Callback]:
        """In the order in which they must run: each may use what the earlier ones have made."""
        run, config = self.run, self.config_init
        spans, best = config.spans, None
        logs_comments = config.wandb.comments and self.may_log_text
        savers: list[pl.Callback] = []
        if config.trainer.enable_checkpointing is not False:
            when = config.checkpoints
            best = callbacks.BestCheckpoint(run, when.monitor, when.settle)
            savers = [best, callbacks.LastCheckpoint(run, when.minutes, when.steps)]
        return [
            callbacks.ResumeCheck(needing_more_steps(self.saved.passed if self.saved else ())),
            callbacks.SaveConfig(run, self._config_text, self._checked_inputs()),
            callbacks.PromptTermination(),
            callbacks.StepSeeding(self.config.seed_everything),
            callbacks.TrainingLog(),
            callbacks.UsedRowExchange(),
            spans,
            callbacks.Submission(run, spans.methods.choose()),
            callbacks.Mistakes(run, best),
            callbacks.RunReport(run, spans, best),
            callbacks.ModelExport(run, spans.methods),
            callbacks.CorrectionCheck(run),
            callbacks.Dashboard(run, spans, logs_comments, config.wandb.artifact),
            *savers,
        ]

    def _checked_inputs(self) -> RunInputs | None:
        """What a fit starts from. A resume must start from the same data."""
        if self.command != "fit":
            return None
        digests = resuming.data_digests(self.datamodule)
        if self.saved:
            resuming.check_data(self.run, digests, self.saved)
            return RunInputs(RunInputs.read(self.run).configs, digests)
        names = map(shipped_name, self.arguments.config_files)
        return RunInputs([name for name in names if name], digests)

    def _methods_to_run(self) -> tuple[str, ...]:
        spans: callbacks.SpanExtraction = self.config_init.spans
        if self.command == "predict":
            return spans.scored_methods[:1] if self.datamodule.predicts_spans else ()
        count = spans.counts["val" if self.command == "validate" else "test"]
        return () if count == 0 else spans.scored_methods

    def _folder_state(self) -> tuple[bytes | None, bool]:
        """All that the checks of this command depend on."""
        config = self.run.config
        return config.read_bytes() if config.is_file() else None, self.run.last.exists()


def run_command(
    command: str, arguments: Sequence[str], as_a_job: Callable[[list[str]], None] | None = None
) -> RunCLI | None:
    """Run a command, and return it. The result is `None` if another process wrote the files.

    Args:
        arguments: Configs and flags, as on the command line.
        as_a_job: Runs a command line that needs several processes. Without it, Lightning starts
            them by running this whole program again, which suits only `offspan` itself.
    """
    with borrowed_process():
        cli = RunCLI(command, arguments)
        if as_a_job and starts_processes(cli.config.trainer):
            as_a_job([command, *arguments])
            return None
        cli.build()
        with cli.holding_the_folder():
            _run_trainer(cli)
    return cli if cli.trainer.is_global_zero else None


def _run_trainer(cli: RunCLI) -> None:
    trainer = cli.trainer
    if trainer.is_global_zero:
        _announce(cli)
    options = {"verbose": False} if cli.command in ("validate", "test") else {}
    try:
        with ending_together(trainer), wandb_session(trainer, cli.run, cli.may_log_text):
            getattr(trainer, cli.command)(
                cli.model, datamodule=cli.datamodule, ckpt_path=cli.checkpoint, **options
            )
    except (callbacks.Stopped, SIGTERMException) as stop:
        if not trainer.is_global_zero:
            return  # If this process failed, its launcher would kill the first process too.
        raise RunStoppedError(
            f"Stopped. To resume:\n  {cli.run.command('fit')} --ckpt_path last",
            stop.code - 128 if isinstance(stop.code, int) else signal.SIGTERM,
        ) from None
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
    if cli.config.wandb.comments and not cli.may_log_text and is_online(trainer):
        messages().print("Your comments stay out of W&B. To log them, pass --wandb.comments true.")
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
