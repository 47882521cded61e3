"""Finding a config by its path, or by the name that it is shipped under."""

from difflib import get_close_matches
from pathlib import Path

import offspan.configs
from offspan.errors import OffspanError, as_path
from offspan.runs.folder import RunFolder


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


def is_overlay(name: str) -> bool:
    """Whether a shipped config changes another one, and describes no experiment by itself."""
    return name.startswith("overlays/")
