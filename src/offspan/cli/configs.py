"""`offspan configs`: list or print the shipped configs."""

import argparse
from difflib import get_close_matches
from pathlib import Path

import offspan.configs
from offspan.errors import OffspanError


def main(arguments: list[str]) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        prog="offspan configs",
        description="List the shipped configs, or print one. --config takes these names.",
    )
    parser.add_argument("name", nargs="?", metavar="NAME", help="the config to print")
    if name := parser.parse_args(arguments).name:
        print(find_config(name).read_text(encoding="utf-8"), end="")
        return
    for name, path in shipped_configs().items():
        summary = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        print(f"{name:24}{summary}")


def shipped_configs() -> dict[str, Path]:
    """Each shipped config under its name, such as `xlmr_multilabel` or `overlays/cpu`."""
    folder = Path(offspan.configs.__file__).parent
    paths = [*sorted(folder.glob("*.yaml")), *sorted(folder.glob("overlays/*.yaml"))]
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def find_config(given: str) -> Path:
    """The file at this path, or else the shipped config of this name."""
    path = Path(given).expanduser()
    if path.is_file():
        return path
    shipped = shipped_configs()
    name = given.removeprefix("configs/").removesuffix(".yaml")
    if name in shipped:
        return shipped[name]
    fixes = [f"Did you mean {close}?" for close in get_close_matches(name, shipped, n=1)]
    if (path / "config.yaml").is_file():
        fixes = [f"Did you mean {path / 'config.yaml'}?"]
    problem = f"{given} is neither a file nor a shipped config."
    raise OffspanError(" ".join([problem, *fixes, "`offspan configs` lists the shipped ones."]))
