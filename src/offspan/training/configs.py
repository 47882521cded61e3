"""A command's arguments: its configs, by their paths or shipped names, and its flags."""

import json
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import offspan.configs
from offspan.errors import OffspanError, as_path, first_line, require
from offspan.output.run_folder import RunFolder
from offspan.reading import options as option_values

_CONFIG = "--config="
# YAML would read the label `no` as false, and `010` as 8.
_READ_AS_NAMES: dict[str, Callable[[str, str], object]] = {
    "--data.label_map": option_values.label_map,
    "--data.clean_labels": option_values.clean_labels,
    "--data.label_columns": option_values.columns,
    "--data.span_column": option_values.span_columns,
    "--data.span_types": option_values.names,
}
_SETTING = re.compile(r"(?!(config|print_\w+|(.*\.)?help)$)[A-Za-z_][\w.]*\+?")


def shipped_configs() -> dict[str, Path]:
    """Each shipped config under its name, such as `xlmr_multilabel` or `overlays/cpu`."""
    folder = Path(offspan.configs.__file__).parent
    paths = [*sorted(folder.glob("*.yaml")), *sorted(folder.glob("overlays/*.yaml"))]
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def find_config(given: str) -> Path:
    """The file at this path, or else the shipped config of this name."""
    path = as_path(given)
    if path.is_file():
        return path
    shipped = shipped_configs()
    name = given.removeprefix("configs/").removesuffix(".yaml")
    if name in shipped:
        return shipped[name]
    fixes = [f"Did you mean {close}?" for close in get_close_matches(name, shipped, n=1)]
    if RunFolder(path).config.is_file():
        fixes = [f"Did you mean {RunFolder(path).config}?"]
    problem = f"{given} is neither a file nor a shipped config."
    raise OffspanError(" ".join([problem, *fixes, "`offspan configs` lists the shipped ones."]))


def shipped_name(file: Path) -> str | None:
    """The name of the shipped config at this path, or `None` for a user's own file."""
    return next((name for name, path in shipped_configs().items() if path.samefile(file)), None)


@dataclass(frozen=True)
class Arguments:
    """Configs and flags in the order given, with each config as a path."""

    items: tuple[str, ...]

    @classmethod
    def read(cls, given: Sequence[str]) -> "Arguments":
        """The arguments of a command line. Labels and column names are kept as they were typed."""
        items, remaining = [], iter(given)
        for argument in remaining:
            flag, _, value = argument.partition("=")
            read_names = _READ_AS_NAMES.get(flag.replace(".init_args", ""))
            if flag in ("-c", "--config") and (value := value or next(remaining, "")):
                argument = f"{_CONFIG}{find_config(value)}"
            elif flag in ("--run_dir", "--wandb.comments") and (
                value := value or next(remaining, "")
            ):
                argument = f"{flag}={value}"
            elif read_names and (value := value or next(remaining, "")):
                names = None if value == "null" else read_names(flag, value)
                argument = f"{flag}={json.dumps(names, ensure_ascii=False)}"
            items.append(argument)
        return cls(tuple(items))

    @property
    def config_files(self) -> list[Path]:
        return [Path(item.removeprefix(_CONFIG)) for item in self.items if item.startswith(_CONFIG)]

    @property
    def flags(self) -> dict[str, str]:
        """Each flag's name, such as `model.encoder`, with what follows its `=`."""
        parts = (item.partition("=") for item in self.items if item.startswith("--"))
        return {flag[2:].replace(".init_args", "").rstrip("+"): value for flag, _, value in parts}

    def after(self, config_file: Path) -> "Arguments":
        """These arguments on top of a config."""
        return Arguments((f"{_CONFIG}{config_file}", *self.items))

    def without(self, config_files: Collection[Path]) -> "Arguments":
        unwanted = {f"{_CONFIG}{file}" for file in config_files}
        return Arguments(tuple(item for item in self.items if item not in unwanted))


def as_flags(settings: Mapping[str, object]) -> list[str]:
    """The flags that settings such as `{"data.batch_size": 8}` stand for."""
    flags = []
    for name, value in settings.items():
        require(
            isinstance(name, str) and bool(_SETTING.fullmatch(name)),
            f"{name!r} is not the name of a setting. Write it like 'model.pooler'.",
        )
        try:
            is_text = isinstance(value, str | os.PathLike)
            text = (
                _plain(value) if is_text else json.dumps(value, default=_plain, ensure_ascii=False)
            )
        except (TypeError, ValueError) as error:
            raise OffspanError(
                f"The setting {name} must be a value that a config can hold: {first_line(error)}. "
                "Give a class by its import path."
            ) from error
        flags.append(f"--{name}={text}")
    return flags


def _plain(value: object) -> object:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays have this method.
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
