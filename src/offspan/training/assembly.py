"""Putting a run together: its folder, its checkpoint, and a trainer with the standard callbacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml
from jsonargparse import Namespace
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.utilities import rank_zero_only

from offspan import callbacks
from offspan.training import runs
from offspan.training.logger import wandb_logger
from offspan.training.parsing import ExperimentCLI


class RunCLI(ExperimentCLI):
    """An experiment that is ready to run. Building it writes nothing.

    Attributes:
        run: The folder that the command writes to.
        checkpoint: The file that the command starts from.
    """

    def __init__(self, command: str, arguments: Sequence[str]) -> None:
        self._names_its_folder = any(each.startswith("--run_dir") for each in arguments)
        super().__init__(command, arguments)

    def before_instantiate_classes(self) -> None:
        source = runs.saved_run(self.config_files)
        if source and not self._names_its_folder:
            self.run = source
        elif self.config.run_dir:
            self.run = callbacks.RunFolder(self.config.run_dir.expanduser())
        else:
            self.run = runs.new_run(self.config_files[0].stem if self.config_files else "run")
        given, self.config.ckpt_path = self.config.ckpt_path, None
        self.config.run_dir = self.run.root.resolve()
        if data_settings := self.config.get("data.init_args"):
            _make_paths_absolute(data_settings)
        self._config_text = self.parser.dump(self.config, skip_unset=False)
        self.checkpoint: Path | None
        if self.command == "fit":
            # The other processes start later, and would find the first one's files.
            rank_zero_only(runs.check_fit_is_safe)(self.run, given, self._plain_config())
            self.checkpoint = runs.checkpoint_to_resume(self.run, given)
        else:
            runs.check_evaluation_is_safe(self.run, source or self.run)
            self.checkpoint = runs.checkpoint_to_evaluate(source or self.run, given)

    def instantiate_trainer(self, **kwargs: Any) -> pl.Trainer:
        given = self.config_init.trainer
        logger = given.logger
        if logger in (None, True):
            settings = self.config_init.wandb
            logger = wandb_logger(settings, self.run, self._plain_config()) or False
        own = _as_list(given.callbacks)
        has_bar = any(isinstance(callback, ProgressBar) for callback in own)
        # First, so that it has closed before the scores are printed.
        bar = [] if has_bar or given.enable_progress_bar is False else [callbacks.Progress()]
        return super().instantiate_trainer(
            logger=logger,
            callbacks=[*bar, *self._standard_callbacks(), *own],
            plugins=[callbacks.WholeCheckpointIO(), *_as_list(given.plugins)],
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
            callbacks.SaveConfig(run, self._config_text),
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
            callbacks.Dashboard(run, spans, config.wandb.comments, config.wandb.artifact),
            *savers,
        ]

    def _plain_config(self) -> dict[str, Any]:
        return dict(yaml.safe_load(self._config_text))


def _as_list(setting: Any) -> list[Any]:
    return list(setting) if isinstance(setting, list) else [setting] if setting else []


def _make_paths_absolute(settings: Namespace) -> None:
    """So that the saved config finds its files from any folder."""
    for key, value in vars(settings).items():
        paths = [each.expanduser().absolute() for each in _as_list(value) if isinstance(each, Path)]
        if paths:
            settings[key] = paths if isinstance(value, list) else paths[0]
