"""The `offspan` command. It picks a subcommand, and turns known failures into short messages."""

import argparse
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from typing import NoReturn

from offspan import __version__
from offspan.encoder.threads import follow_cpu_quota
from offspan.errors import OffspanError, naming_missing_libraries, reporting_file_errors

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
    "tune": "set a model's thresholds and word lists, and calibrate its probabilities",
    "suggest": "pick the unlabelled comments that are most worth labelling",
    "teach": "fit a model to the answers of a language model or a classifier",
    "audit": "write a page that shows where a model goes wrong",
    "serve": "answer HTTP requests with a model",
    "export": "write a model that runs on onnxruntime, without torch",
    "score": "score a file of predictions against a gold file",
    "compare": "tabulate runs, with the mean and the spread over seeds",
    "reproduce": "run a paper's grid of configs, and write its tables",
    "data": "list, download and verify the corpora",
    "configs": "list or print the shipped configs",
}


class _Warnings(logging.Handler):
    """Prints the library's warnings on standard error. One that recurs is printed once."""

    def __init__(self) -> None:
        super().__init__()
        self._print_once = lru_cache(_print_message)

    def emit(self, record: logging.LogRecord) -> None:
        self._print_once(f"warning: {record.getMessage()}")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, or the given arguments."""
    owns_the_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    command = _parser().parse_args(arguments[:1] or ["--help"]).command
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logging.getLogger("offspan").addHandler(warnings := _Warnings())
    try:
        if owns_the_process and command in _TRAINING_COMMANDS:
            _import_the_trainer_quickly()
        _run(command, list(arguments[1:]))
    except OffspanError as error:
        _fail(str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        logging.getLogger("offspan").removeHandler(warnings)


@naming_missing_libraries()
def _import_the_trainer_quickly() -> None:
    """Keep the garbage collector away from the libraries' objects, which live to the end."""
    gc.disable()
    try:
        import_module("offspan.cli.training")
    finally:
        gc.freeze()
        gc.enable()


@naming_missing_libraries()
@reporting_file_errors()
def _run(command: str, arguments: list[str]) -> None:
    follow_cpu_quota()
    # Imported late, because torch takes seconds and most commands do not need it.
    if command in _TRAINING_COMMANDS:
        import_module("offspan.cli.training").main(command, arguments)
    else:
        with _exiting_at_signals():
            import_module(f"offspan.cli.{command}").main(arguments)


@contextmanager
def _exiting_at_signals() -> Iterator[None]:
    """Exit by an exception when told to stop, so that the draft of an output is removed.

    A fit has its own handlers, which save a checkpoint.
    """
    stops = [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGTERM, signal.SIGHUP]
    # A signal that is already ignored or handled, as under `nohup`, stays so.
    stops = [number for number in stops if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        stops = []
    for number in stops:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in stops:
            signal.signal(number, signal.SIG_DFL)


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
    parser.add_argument("--version", action="version", version=f"offspan {__version__}")
    return parser


def _print_message(message: str) -> None:
    from offspan.output.highlights import visible

    print(visible(message, keep="\n\t"), file=sys.stderr)


def _fail(message: str) -> NoReturn:
    _print_message(f"error: {message}")
    sys.exit(1)
