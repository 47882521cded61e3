"""`offspan configs`: list or print the shipped configs."""

import argparse

from offspan.training.configs import find_config, shipped_configs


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
