"""`offspan compare`: tabulate run folders, with the mean and the spread over seeds."""

import argparse
import json
from pathlib import Path

from offspan.experiments.comparing import compare_runs
from offspan.output.comparisons import print_comparisons
from offspan.output.terminal import messages


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    compared = compare_runs(options.runs, options.output)
    if options.json:
        print(json.dumps(compared.to_dict()))
    elif not options.output:
        print_comparisons(compared.tables())
    for note in compared.notes:
        messages().print(note)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan compare",
        description="Tabulate runs beside trivial baselines. Runs that differ only in their seed, "
        "logging or hardware are one row, with the mean and the standard deviation.",
    )
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object, not tables")
    form.add_argument("--output", type=Path, metavar="FILE", help="write a .md or .csv file")
    return parser
