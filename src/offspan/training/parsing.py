"""From configs and flags to a model, its data and the span callback."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jsonargparse import set_parsing_settings
from jsonargparse.typing import restricted_number_type
from omegaconf import OmegaConf
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities import rank_zero_only

from offspan.callbacks import SpanExtraction
from offspan.corpora import option_values
from offspan.datamodules import CommentDataModule
from offspan.errors import require
from offspan.lightning_modules import CommentModule
from offspan.output.terminal import messages
from offspan.schema import Task
from offspan.training.configs import find_config
from offspan.training.parse_errors import RaisingParser, short_parse_errors
from offspan.training.settings import CheckpointSettings, WandbSettings
from offspan.training.trainer import Trainer, accelerator_for

_TRAINER_DEFAULTS = {
    "max_epochs": 20,
    "gradient_clip_val": 1.0,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
    "use_distributed_sampler": False,  # the DataModules divide each batch themselves
}
_READ_AS_NAMES: dict[str, Callable[[str, str], object]] = {
    "--data.label_map": option_values.label_map,
    "--data.clean_labels": option_values.clean_labels,
    "--data.label_columns": option_values.columns,
    "--data.span_types": option_values.names,
}
_Seed = restricted_number_type("Seed", int, [(">=", 0), ("<", 2**32)])


class ExperimentCLI(LightningCLI):
    """Parses the arguments of a command and builds what they describe. It runs nothing."""

    def __init__(self, command: str, arguments: Sequence[str]) -> None:
        self.command = command
        self.config_files: list[Path] = []
        # Without this, `${...}` is resolved file by file and misses later overrides.
        set_parsing_settings(omegaconf_absolute_to_relative_paths=True)
        OmegaConf.register_resolver("accelerator_for", accelerator_for, replace=True)
        with short_parse_errors(self.config_files):
            super().__init__(
                CommentModule,
                CommentDataModule,
                subclass_mode_model=True,
                subclass_mode_data=True,
                trainer_class=Trainer,
                trainer_defaults=_TRAINER_DEFAULTS,
                parser_class=RaisingParser,
                parser_kwargs={
                    "prog": f"offspan {command}",
                    "usage": "%(prog)s --config NAME_OR_FILE [--config OVERLAY] [--KEY VALUE ...]",
                    "description": "Later configs and flags override earlier ones. "
                    "`offspan configs` lists the shipped configs.",
                    "parser_mode": "omegaconf+",
                    "dump_header": None,
                    "allow_abbrev": False,
                },
                save_config_callback=None,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
                args=list(arguments),
                run=False,
            )

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--run_dir",
            type=Path | None,
            help="The run's folder. By default a new one under runs/, or that of a saved config.",
        )
        parser.add_argument(
            "--ckpt_path",
            type=str | None,
            help="A checkpoint: last, best or a file. `fit` resumes from it; the other commands "
            "take the best by default.",
        )
        parser.add_argument(
            "--seed_everything", type=_Seed, default=1, help="Seeds the weights and the data."
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(SpanExtraction, "spans")
        parser.add_class_arguments(CheckpointSettings, "checkpoints")
        parser.add_class_arguments(WandbSettings, "wandb")
        parser.link_arguments("seed_everything", "data.init_args.seed")
        parser.link_arguments("data", "model.init_args.tasks", self._read_tasks, "instantiate")
        parser.link_arguments("data.cleaning", "model.init_args.cleaning", apply_on="instantiate")
        parser.link_arguments(
            "data", "model.init_args.span_tasks", lambda data: data.span_tasks(), "instantiate"
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        arguments = self._rewritten(args)
        require(
            any(re.match(r"-h$|--\S*help|--config|--model", each) for each in arguments),
            f"`offspan {self.command}` needs a --config. `offspan configs` lists the shipped ones.",
        )
        self.config = parser.parse_args(arguments)

    def _rewritten(self, arguments: Sequence[str]) -> list[str]:
        """The arguments, with a path for each shipped config's name, and labels kept as typed."""
        found, remaining = [], iter(arguments)
        for argument in remaining:
            flag, _, value = argument.partition("=")
            read_names = _READ_AS_NAMES.get(flag.replace(".init_args", ""))
            if flag in ("-c", "--config") and (value := value or next(remaining, "")):
                self.config_files.append(find_config(value))
                argument = f"--config={self.config_files[-1]}"
            elif read_names and (value := value or next(remaining, "")):
                names = None if value == "null" else read_names(flag, value)
                argument = f"{flag}={json.dumps(names, ensure_ascii=False)}"
            found.append(argument)
        return found

    def _read_tasks(self, data: CommentDataModule) -> tuple[Task, ...]:
        # Reading now reports a bad file before the encoder is downloaded.
        data.comments("train" if self.command == "fit" else "val")
        for line in data.report():
            rank_zero_only(messages().print)(line, style="yellow" if "warning:" in line else None)
        return data.tasks


class FetchCLI(ExperimentCLI):
    """Builds only the data and the model, which downloads the corpus and the encoder."""

    def instantiate_classes(self) -> None:
        self.parser.instantiate(self.config)
