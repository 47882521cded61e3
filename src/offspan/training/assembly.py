"""Putting a run together: its folder, its checkpoint, and a trainer with the standard callbacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.cli import LightningArgumentParser

from offspan import callbacks
from offspan.errors import as_path, require
from offspan.runs.folder import RunFolder
from offspan.runs.inputs import RunInputs
from offspan.runs.locking import locked
from offspan.training import resuming, runs
from offspan.training.configs import shipped_name
from offspan.training.effects import EvaluationFlags, needing_more_steps
from offspan.training.logger import wandb_logger
from offspan.training.parsing import ExperimentCLI, as_list
from offspan.training.saved_settings import SavedSettings, combine, flat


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
            runs.check_evaluation_is_safe(self.run, source)
        self.source = configured or own or owner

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
            settings = self.config_init.wandb
            logger = wandb_logger(settings, self.run, yaml.safe_load(self._config_text)) or False
        own = as_list(given.callbacks)
        has_bar = any(isinstance(callback, ProgressBar) for callback in own)
        # The bar comes first, so that it has closed before the scores are printed.
        bar = [] if has_bar or given.enable_progress_bar is False else [callbacks.Progress()]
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
            callbacks.Throughput(),
            callbacks.FiniteLoss(),
            callbacks.UsedRowExchange(),
            spans,
            callbacks.Submission(run, spans.methods.choose()),
            callbacks.Mistakes(run, best),
            callbacks.RunReport(run, spans, best),
            callbacks.ModelExport(run, spans.methods),
            callbacks.CorrectionCheck(run),
            callbacks.Dashboard(run, spans, config.wandb.comments, config.wandb.artifact),
            *savers,
        ]

    def _checked_inputs(self) -> RunInputs | None:
        """What a fit starts from. A resume must start from the same data."""
        if self.command != "fit":
            return None
        digests = resuming.data_digests(self.datamodule)
        if self.source:
            resuming.check_data(self.run, digests)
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
