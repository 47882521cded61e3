"""Reducing jsonargparse's nested reports to the setting at fault and what is wrong with it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from omegaconf.errors import OmegaConfBaseException
from pytorch_lightning.cli import LightningArgumentParser

from offspan.errors import OffspanError, first_line

_KEY = re.compile(r'Parser key "([^"]+)"')
_UNKNOWN_KEY = re.compile(r"[Oo]ption '([^'.]+)")
_PLAIN_WORDS = {
    r"a <class '([\w.]+)'>": r"\1",
    r"a typing\.Literal\[(.*)\]": r"one of \1",
    r'\s*in "<unicode string>",': " at",
    r"(?s)Subclasses are disabled for DecoderSettings.*": "Give the decoder's class path as "
    "spans.decoder.name, and its arguments as spans.decoder.settings",
    r"Unexpected config:.*": "Expected lines of the form `key: value`",
    r"\s+": " ",
}


class _ParseError(Exception):
    file: object = None


class RaisingParser(LightningArgumentParser):
    """Raises where jsonargparse would print a page of usage and exit."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise _ParseError(message) from ex

    def parse_path(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().parse_path(path, *args, **kwargs)
        except _ParseError as error:
            error.file = path
            raise


@contextmanager
def short_parse_errors(config_files: Sequence[Path]) -> Iterator[None]:
    """Turn a failure to parse the settings, or to build what they name, into one message."""
    try:
        yield
    except (_ParseError, ValueError, OmegaConfBaseException) as error:
        chain = list(_causes(error))
        if ours := next((each for each in chain if isinstance(each, OffspanError)), None):
            raise ours from None
        if not isinstance(error, _ParseError | OmegaConfBaseException):
            raise
        raise OffspanError(_describe(chain, config_files)) from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _describe(chain: Sequence[BaseException], config_files: Sequence[Path]) -> str:
    outer, root = chain[0], chain[-1]
    problem = first_line(root) if isinstance(root, OmegaConfBaseException) else str(root)
    for pattern, plain in _PLAIN_WORDS.items():
        problem = re.sub(pattern, plain, problem)
    key = ".".join(_KEY.findall(str(outer))) or getattr(outer, "full_key", None)
    file = getattr(outer, "file", None)
    if not (file or key) and (unknown := _UNKNOWN_KEY.search(problem)):
        # Unknown keys outside `model` and `data` are noticed only after the files are merged.
        name = unknown[1].encode()
        file = next((each for each in config_files if name in each.read_bytes()), None)
    return (
        f"{''.join(f'{place}: ' for place in (file, key) if place)}{problem.rstrip('. ')}. "
        "`offspan fit --config NAME --print_config` shows the settings of a config."
    )
