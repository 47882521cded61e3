"""The `offspan` command. It picks a subcommand, and turns known failures into short messages."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from offspan.errors import OffspanError, first_line
from offspan.output.terminal import messages

_TRAINING_COMMANDS = {
    "fit": "train a model from a config, and extract spans as it validates",
    "validate": "score a run on its validation set",
    "test": "score a run on its test set",
    "predict": "write a run's test predictions, in its shared task's format",
}
_OTHER_COMMANDS = {
    "label": "label comments with a trained model",
    "explain": "label comments, and find the words behind each label",
    "calibrate": "fit a model's decoder to a few hundred comments with spans",
    "score": "score a file of predictions against a gold file",
    "compare": "tabulate runs, with the mean and the spread over seeds",
    "reproduce": "run a paper's grid of configs, and write its tables",
    "data": "list, download and verify the corpora",
    "configs": "list or print the shipped configs",
}


class _Warnings(logging.Handler):
    """Prints the library's warnings on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        messages().print(f"warning: {record.getMessage()}")


_WARNINGS = _Warnings()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, or the given arguments."""
    arguments = sys.argv[1:] if arguments is None else arguments
    command = _parser().parse_args(arguments[:1] or ["--help"]).command
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logging.getLogger("offspan").addHandler(_WARNINGS)
    try:
        # Imported late, because torch takes seconds and most commands do not need it.
        if command in _TRAINING_COMMANDS:
            import_module("offspan.cli.training").main(command, list(arguments[1:]))
        else:
            import_module(f"offspan.cli.{command}").main(list(arguments[1:]))
    except OffspanError as error:
        _fail(str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or first_line(error)
        _fail(f"{place}{cause}. Check the path, its permissions and the free disk space.")


def _parser() -> argparse.ArgumentParser:
    commands = _TRAINING_COMMANDS | _OTHER_COMMANDS
    listing = "\n".join(f"  {name:11}{summary}" for name, summary in commands.items())
    parser = argparse.ArgumentParser(
        prog="offspan",
        usage="offspan COMMAND [OPTIONS]",
        description="Find the words that make a code-mixed comment abusive.\n\n"
        f"commands:\n{listing}",
        epilog="`offspan COMMAND --help` says more. To begin: offspan fit --config quickstart",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=commands, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"offspan {version('offspan')}")
    return parser


def _fail(message: str) -> NoReturn:
    messages().print(f"error: {message}")
    sys.exit(1)
