"""Where the corpora come from: a folder that the user names, or a checked download."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pooch
import yaml
from filelock import FileLock

from offspan.errors import OffspanError, as_path
from offspan.tables import read_table

DATA_VARIABLE = "OFFSPAN_DATA"


@dataclass(frozen=True)
class PublishedFile:
    """A corpus file at a URL that is pinned to a commit. `name` is like `comma/dev_hin.tsv`."""

    name: str
    sha256: str
    url: str

    @property
    def path(self) -> Path:
        """Where the file is, or would be."""
        return data_folder() / self.name

    def is_intact(self) -> bool:
        """Whether the file is there, byte for byte as published."""
        return self.path.is_file() and pooch.file_hash(str(self.path)) == self.sha256


@dataclass(frozen=True)
class Corpus:
    """A public data set. `name` is also its folder, and `source` says how to train on it."""

    name: str
    title: str
    credit: str
    licence: str
    source: Mapping[str, Any] | None = None

    @property
    def files(self) -> list[PublishedFile]:
        """The files that make up the corpus."""
        return [
            file for file in published_files().values() if Path(file.name).parts[0] == self.name
        ]


_LIST = yaml.load(Path(__file__).with_name("corpora.yaml").read_text("utf-8"), yaml.BaseLoader)
CORPORA = {name: Corpus(name, **fields) for name, fields in _LIST.items()}


@cache
def published_files() -> Mapping[str, PublishedFile]:
    """Every corpus file, by name."""
    table = read_table(Path(__file__).with_name("files.tsv"), ("file", "sha256", "url"))
    files = (PublishedFile(*row.cells) for row in table.rows)
    return {file.name: file for file in files}


def corpus_of(path: Path) -> str | None:
    """The name of the corpus that a file is an exact copy of, if there is one."""
    own = pooch.file_hash(str(path)) if path.is_file() else None
    names = (file.name for file in published_files().values() if file.sha256 == own)
    return next((Path(name).parts[0] for name in names), None)


def data_folder() -> Path:
    """The folder that `OFFSPAN_DATA` names, else the user's cache."""
    return as_path(os.environ.get(DATA_VARIABLE) or pooch.os_cache("offspan"))


def corpus_file(name: str) -> Path:
    """The path of a file such as `dosa-tamil/test.tsv`, downloaded first if need be.

    A folder named by `OFFSPAN_DATA` is the user's own: it is neither checked nor written to.
    """
    file = published_files()[name]
    if not os.environ.get(DATA_VARIABLE):
        if not file.is_intact():
            data_folder().mkdir(parents=True, exist_ok=True)
            # The processes of one job wait here, so that only the first downloads.
            with FileLock(data_folder() / ".download.lock"):
                if not file.is_intact():
                    _download(file)
    elif not file.path.is_file():
        raise OffspanError(
            f"{file.path} is missing. Save {file.url} there, "
            f"or unset {DATA_VARIABLE} to have it downloaded."
        )
    return file.path


def download(corpora: Sequence[Corpus]) -> None:
    """Download every file of these corpora that is not there yet."""
    for corpus in corpora:
        for file in corpus.files:
            corpus_file(file.name)


def verify(corpora: Sequence[Corpus]) -> int:
    """Check the files against their published checksums, and return how many there are.

    A corpus that was never downloaded is skipped. An incomplete one is an error.
    """
    fetched = [corpus for corpus in corpora if any(file.path.exists() for file in corpus.files)]
    files = [file for corpus in fetched for file in corpus.files]
    if not files:
        raise OffspanError(
            f"{data_folder()} holds no corpus. Set OFFSPAN_DATA to a folder that does, "
            "or unset it and run `offspan data --download`."
        )
    faults = [
        f"{file.path} {'has changed' if file.path.exists() else 'is missing'}. "
        f"Save {file.url} there."
        for file in files
        if not file.is_intact()
    ]
    if faults:
        raise OffspanError("\n".join(faults))
    return len(files)


def _download(file: PublishedFile) -> None:
    corpus = CORPORA[Path(file.name).parts[0]]
    if not any(sibling.path.exists() for sibling in corpus.files):
        print(f"{corpus.title}\n{corpus.credit}\nLicence: {corpus.licence}", file=sys.stderr)
    by_hand = f"Fetch it another way and save it as {file.path}."
    try:
        pooch.retrieve(
            file.url, file.sha256, fname=file.path.name, path=file.path.parent, progressbar=True
        )
    except OSError as error:  # the errors of `requests` are among these
        raise OffspanError(f"Could not download {file.url} ({_cause(error)}). {by_hand}") from error
    except ValueError as error:
        raise OffspanError(f"{file.url} arrived with the wrong checksum. {by_hand}") from error


def _cause(error: OSError) -> str:
    """A few words, where the error's own text would run to several lines."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return error.strerror or type(error).__name__
