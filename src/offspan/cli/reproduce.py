"""`offspan reproduce`: run a paper's grid over seeds, and write its tables."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from offspan.errors import require
from offspan.experiments.grids import GRIDS
from offspan.experiments.paper_tables import CHART, MAIN_TABLE
from offspan.experiments.reproducing import SEEDS, SET_FOR_EACH_RUN, run_grid
from offspan.output.comparisons import print_comparisons
from offspan.output.terminal import messages
from offspan.training.runs import RunStoppedError

_SETTING = re.compile(r"--\w+\.")


def main(arguments: list[str]) -> None:
    """Run the command."""
    own, flags = _split(arguments)
    given = _parser().parse_args(own)
    try:
        done = run_grid(
            given.paper, given.config, flags, given.seeds, given.only, given.output, given.dry_run
        )
    except RunStoppedError as stop:
        sys.exit(128 + stop.signal)
    if given.dry_run:
        for command in done.commands:
            print(command)
    else:
        print_comparisons([done.tables[MAIN_TABLE]])
        files = [f"{name}.{suffix}" for name in done.tables for suffix in ("md", "csv")]
        for line in (*done.caveats, f"In {done.output}: {', '.join(files)}, {CHART}"):
            messages().print(line)
    done.require_success()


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
    add(
        "--seeds",
        type=int,
        default=SEEDS,
        metavar="N",
        help="run the seeds 1 to N (default: %(default)s)",
    )
    add(
        "--only",
        nargs="+",
        action="extend",
        default=[],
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
    """This command's own arguments, and the flags for the fits.

    argparse would take an unknown flag's value for a positional argument.
    """
    own, flags, remaining = [], [], iter(arguments)
    for argument in remaining:
        flag, joined, _ = argument.partition("=")
        if not (_SETTING.match(flag) or flag in SET_FOR_EACH_RUN):
            own.append(argument)
        elif joined:
            flags.append(argument)
        else:
            value = next(remaining, "--")
            require(not value.startswith("--"), f"{flag} has no value. Pass {flag} VALUE.")
            flags += [flag, value]
    return own, flags
