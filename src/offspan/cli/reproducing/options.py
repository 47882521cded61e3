"""The command line of `offspan reproduce`."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from offspan.cli.comparing.runs import CONFIG
from offspan.cli.reproducing.grids import GRIDS, Cell
from offspan.errors import listing, require
from offspan.training.configs import find_config

_SETTING = re.compile(r"--\w+\.")
_SET_FOR_EACH_RUN = {
    "--seed_everything": "Pass --seeds N for the seeds 1 to N.",
    "--run_dir": "Pass --output DIR for the folder that holds the runs.",
    "--ckpt_path": "An interrupted run resumes by itself.",
}


@dataclass(frozen=True)
class Options:
    """What to run, and where.

    Args:
        overrides: The overlays and then the flags, as arguments of `offspan fit`.
    """

    paper: str
    chosen: Sequence[Cell]
    overrides: Sequence[str]
    seeds: int
    output: Path
    dry_run: bool


def parse_options(arguments: Sequence[str]) -> Options:
    """The options, checked as far as they can be without torch."""
    own, flags = _split(arguments)
    given = _parser().parse_args(own)
    require(given.seeds > 0, f"--seeds is {given.seeds}. It must be at least 1.")
    output = (given.output or Path("runs", f"reproduce-{given.paper}")).expanduser()
    require(
        not output.is_file() and not (output / CONFIG).exists(),
        f"{output} is a file or a run. Pass a folder for all the runs as --output.",
    )
    overlays = []
    for name in given.config:
        find_config(name)  # refuses an unknown one
        overlays += ["--config", name]
    chosen = _choose(GRIDS[given.paper], given.only or ["*"])
    return Options(given.paper, chosen, [*overlays, *flags], given.seeds, output, given.dry_run)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan reproduce",
        usage="%(prog)s spans|comma [OPTIONS] [--KEY VALUE ...]",
        description="Fit and test a paper's configs and our recipes over seeds, and write the "
        "paper's tables. Finished runs are skipped, and interrupted ones resume.",
        epilog="A setting such as --model.encoder NAME is passed on to every fit.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paper", choices=GRIDS, help="the paper whose grid to run")
    add(
        "-c",
        "--config",
        action="append",
        default=[],
        metavar="OVERLAY",
        help="an overlay for every fit, such as overlays/cpu; may be repeated",
    )
    add("--seeds", type=int, default=5, metavar="N", help="run the seeds 1 to N (default: 5)")
    add(
        "--only",
        nargs="+",
        action="extend",
        metavar="CONFIG",
        help="run only these configs: names, or patterns such as 'xlmr_*'",
    )
    add(
        "--output",
        type=Path,
        metavar="DIR",
        help="the folder for the runs and the tables (default: runs/reproduce-PAPER)",
    )
    add("--dry_run", "--dry-run", action="store_true", help="print the commands that are left")
    return parser


def _split(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Our own arguments, and the settings for the fits.

    argparse would take an unknown flag's value for a positional argument.
    """
    own, flags, remaining = [], [], iter(arguments)
    for argument in remaining:
        flag, joined, _ = argument.partition("=")
        fix = _SET_FOR_EACH_RUN.get(flag)
        require(fix is None, f"`offspan reproduce` sets {flag} for each run. {fix}")
        if not _SETTING.match(flag):
            own.append(argument)
        elif joined:
            flags.append(argument)
        else:
            value = next(remaining, "--")
            require(not value.startswith("--"), f"{flag} has no value. Pass {flag} VALUE.")
            flags += [flag, value]
    return own, flags


def _choose(grid: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
    for pattern in patterns:
        require(
            any(fnmatchcase(cell.config, pattern) for cell in grid),
            f"--only {pattern} matches no config of this grid. "
            f"Choose from {listing(cell.config for cell in grid)}.",
        )
    return [cell for cell in grid if any(fnmatchcase(cell.config, each) for each in patterns)]
