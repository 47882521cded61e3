"""From configs and flags to a model, its data and the span callback."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import yaml
from jsonargparse import Namespace, set_parsing_settings
from jsonargparse.typing import restricted_number_type
from omegaconf.errors import OmegaConfBaseException
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities import rank_zero_only

from offspan.callbacks import SpanExtraction
from offspan.datamodules import CommentDataModule
from offspan.errors import OffspanError, as_path, first_line, require
from offspan.lightning_modules import ScoredModule
from offspan.output.run_folder import RunFolder
from offspan.output.terminal import messages
from offspan.reading.source import with_full_paths
from offspan.schema import Task
from offspan.training.configs import Arguments
from offspan.training.processes import borrowed_process
from offspan.training.resuming import with_file_lists
from offspan.training.runs import saved_run
from offspan.training.settings import CheckpointSettings, WandbSettings
from offspan.training.trainer import Trainer, register_accelerator_resolver

_TRAINER_DEFAULTS = {
    "max_epochs": 20,
    "gradient_clip_val": 1.0,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
    "use_distributed_sampler": False,  # The DataModules divide each batch themselves.
}
_Seed = restricted_number_type("Seed", int, [(">=", 0), ("<", 2**32)])
_KEY = re.compile(r'Parser key "([^"]+)"')
_UNKNOWN_KEY = re.compile(r"[Oo]ption '([^'.]+)")
_PLAIN_WORDS = {
    r"a <class '([\w.]+)'>": r"\1",
    r"a typing\.Literal\[(.*)\]": r"one of \1",
    r'\s*in "<unicode string>",': " at",
    r"(?s)Subclasses are disabled for DecoderSettings.*": "Give the decoder's class path as "
    "spans.decoder.name, and its arguments as spans.decoder.settings",
    r"Unexpected config:.*": "Expected lines of the form `key: value`",
    r"\s+": " ",
}


class ExperimentCLI(LightningCLI):
    """Parses the arguments of a command. `build` then makes what they describe."""

    def __init__(self, command: str, arguments: Sequence[str]) -> None:
        self.command = command
        self.arguments = Arguments.read(arguments)
        self._parsed: dict[Arguments, Namespace] = {}
        # Without this, `${...}` is resolved file by file and misses later overrides.
        set_parsing_settings(omegaconf_absolute_to_relative_paths=True)
        register_accelerator_resolver()
        with _short_parse_errors(self.arguments.config_files):
            super().__init__(
                ScoredModule,
                CommentDataModule,
                subclass_mode_model=True,
                subclass_mode_data=True,
                trainer_class=Trainer,
                trainer_defaults=_TRAINER_DEFAULTS,
                parser_class=_RaisingParser,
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
        require(
            any(re.match(r"-h$|--\S*help|--config|--model", each) for each in self.arguments.items),
            f"`offspan {self.command}` needs a --config. `offspan configs` lists the shipped ones.",
        )
        self.config = self.parse(self.arguments)

    def instantiate_classes(self) -> None:
        """Left to `build`, since it reads the data and loads the encoder."""

    def build(self) -> None:
        """Make the data, the model and the trainer. Nothing is written."""
        with _short_parse_errors(self.arguments.config_files):
            self.config_init = self.parser.instantiate(self.config)
            self.datamodule, self.model = self.config_init.data, self.config_init.model
            self.trainer = self.instantiate_trainer()

    def parse(self, arguments: Arguments) -> Namespace:
        """The config that some arguments give, with a full path for each file of data."""
        if arguments not in self._parsed:
            config = self._parsed[arguments] = self.parser.parse_args(with_file_lists(arguments))
            run = saved_run(arguments.config_files)
            data = config.get("data.init_args")
            for name, value in vars(data).items() if data else ():
                found = [_located(each, run) for each in as_list(value) if isinstance(each, Path)]
                if found:
                    data[name] = found if isinstance(value, list) else found[0]
                elif name == "sources" and isinstance(value, list):
                    data[name] = list(map(with_full_paths, value))
        return self._parsed[arguments].clone()

    def config_text(self) -> str:
        """The config as a run saves it."""
        return str(self.parser.dump(self.config, skip_unset=False))

    def _read_tasks(self, data: CommentDataModule) -> tuple[Task, ...]:
        # Reading now reports a bad file before the encoder is downloaded.
        data.comments("train" if self.command == "fit" else "val")
        for line in data.report():
            rank_zero_only(messages().print)(line, style="yellow" if "warning:" in line else None)
        return data.tasks


def resolve_config(arguments: Sequence[str]) -> dict[str, Any]:
    """The config that `offspan fit` would save if it were started with these arguments."""
    with borrowed_process():
        return dict(yaml.safe_load(ExperimentCLI("fit", arguments).config_text()))


def fetch(configs: Sequence[str]) -> str | None:
    """Download the corpus and the encoder of a config. Return the encoder's name, if it has one."""
    with borrowed_process():
        cli = ExperimentCLI("data", [f"--config={name}" for name in configs])
        # No trainer is made, since this machine may lack the devices that the config asks for.
        with _short_parse_errors(cli.arguments.config_files):
            cli.parser.instantiate(cli.config)
    encoder: str | None = cli.config.get("model.init_args.encoder")
    return encoder


def as_list(setting: Any) -> list[Any]:
    """A setting that may be null, one value or a list."""
    return list(setting) if isinstance(setting, list) else [setting] if setting else []


def _located(file: Path, run: RunFolder | None) -> Path:
    file = as_path(file)
    # Data that is kept in a run folder moves with that folder.
    if run and file.parent.name == run.data.name and not file.exists():
        file = run.data / file.name if (run.data / file.name).exists() else file
    return file.absolute()


class _ParseError(Exception):
    file: object = None


class _RaisingParser(LightningArgumentParser):
    """Raises where jsonargparse would print a page of usage and exit."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise _ParseError(message) from ex

    def parse_path(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().parse_path(path, *args, **kwargs)
        except _ParseError as error:
            error.file = path
            raise


@contextmanager
def _short_parse_errors(config_files: Sequence[Path]) -> Iterator[None]:
    """Turn a failure to parse the settings, or to build what they name, into one message."""
    try:
        yield
    except (_ParseError, ValueError, OmegaConfBaseException) as error:
        chain = list(_causes(error))
        if ours := next((each for each in chain if isinstance(each, OffspanError)), None):
            raise ours from None
        if not isinstance(error, _ParseError | OmegaConfBaseException):
            raise
        raise OffspanError(_describe(chain, config_files)) from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _describe(chain: Sequence[BaseException], config_files: Sequence[Path]) -> str:
    outer, root = chain[0], chain[-1]
    problem = first_line(root) if isinstance(root, OmegaConfBaseException) else str(root)
    for pattern, plain in _PLAIN_WORDS.items():
        problem = re.sub(pattern, plain, problem)
    key = ".".join(_KEY.findall(str(outer))) or getattr(outer, "full_key", None)
    file = getattr(outer, "file", None)
    if not (file or key) and (unknown := _UNKNOWN_KEY.search(problem)):
        # Unknown keys outside `model` and `data` are noticed only after the files are merged.
        name = unknown[1].encode()
        file = next((each for each in config_files if name in each.read_bytes()), None)
    return (
        f"{''.join(f'{place}: ' for place in (file, key) if place)}{problem.rstrip('. ')}. "
        "`offspan fit --config NAME --print_config` shows the settings of a config."
    )
