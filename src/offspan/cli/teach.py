"""`offspan teach`: fit a light model to a teacher's answers on unlabelled comments."""

import argparse
import shlex
import sys
from pathlib import Path

import offspan
from offspan.cli import table_options
from offspan.reading.options import names


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = vars(_parser().parse_args(arguments))
    for name in ("categories", "clean_labels"):
        if name in options:
            options[name] = names(f"--{name}", options[name])
    if "header" in options:
        options["header"] = options["header"] == "true"
    if options.get("start_from") == "null":
        options["start_from"] = None
    if offspan.teach(**options):
        model = str(options["run_dir"] / "model")
        step = shlex.join(["offspan", "explain", model, "--text", "A comment"])
        print(f"Next:\n  {step}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan teach",
        description="Ask a teacher about the comments that teach most, and fit a light model.",
        epilog="A chat server's key is read from OFFSPAN_TEACHER_KEY.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("comments", metavar="INPUT", help="unlabelled comments, in any file that `label` reads")
    add("--teacher", required=True, help="a chat server's URL, or a Hugging Face classifier")
    add("--budget", required=True, type=int, metavar="N", help="the most questions in this run")
    add("--run_dir", required=True, type=Path, metavar="FOLDER", help="it keeps the answers too")
    add("--categories", metavar="'[threat, spam]'", help="each becomes a task")
    add("--start_from", metavar="MODEL", help="a light model, or null; by default base")
    add("--dry_run", action="store_true", help="only show the prompt and the expected tokens")
    add = parser.add_argument_group("a chat server").add_argument
    add("--teacher_model", metavar="NAME", help="the model that it is to use")
    add("--policy", type=Path, metavar="FILE", help="what is not allowed, in plain text")
    add("--concurrency", type=int, metavar="N", help="the most requests at once; by default 4")
    add = parser.add_argument_group("a classifier").add_argument
    add("--clean_labels", metavar="'[ok, spam]'", help="which of its labels are clean")
    add("--sigmoid", action="store_true", help="read each of its outputs as a yes-or-no task")
    table_options.add_column_options(parser, "reading INPUT")
    return parser
