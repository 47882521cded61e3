"""The list in `--data.sources`, whose entries name a user's files or a published corpus."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from offspan.corpora.downloads import CORPORA, corpus_file
from offspan.corpora.tamil import labelled_rows
from offspan.corpora.written import FOLDER, WRITTEN, written_sentences, written_terms
from offspan.errors import OffspanError, as_path, excerpt, listing, require
from offspan.reading.columns import plain_name
from offspan.reading.source import FILE_KEYS, File, Source, check_kind, entry_settings, read_entries
from offspan.tables import open_table_file, table_in_memory
from offspan.tables.contents import read_lines

Entries = list[dict[str, Any]] | Path | None
"""The setting: a list, or a YAML file that holds one."""

_Record = dict[str, str]


def read_sources(setting: Entries) -> list[Source]:
    """A source for each entry, with a name of its own. Published files are downloaded if need be.

    A relative path in a YAML file starts from that file's folder.

    Example:
        read_sources([{"corpus": "davidson", "weight": 0.5}, {"clean_file": "everyday.txt"}])
    """
    if setting is None or isinstance(setting, list):
        entries, place, folder = setting or [], "data.sources", Path()
    else:
        path = as_path(setting)
        entries, place, folder = read_entries(path), str(path), path.parent
    sources = []
    for number, entry in enumerate(expanded(entries), 1):
        with naming(f"{place}, source {number}"):
            sources.append(_source(entry_settings(entry), folder))
    return sources


def expanded(entries: Sequence[Any]) -> Iterator[Any]:
    """The entries, with all those of the config `base` in place of `{corpus: base}`.

    Example:
        next(expanded([{"corpus": "base"}]))["corpus"]  # "wikipedia-talk"
    """
    for entry in entries:
        if isinstance(entry, Mapping) and entry.get("corpus") == "base":
            require(
                len(entry) == 1,
                "{corpus: base} stands for many sources, and takes no other key. To change one, "
                "copy the list from `offspan configs base`.",
            )
            config = yaml.safe_load(
                (resources.files("offspan.configs") / "base.yaml").read_text("utf-8")
            )
            yield from config["data"]["init_args"]["sources"]
        else:
            yield entry


def with_names(sources: Sequence[Source]) -> list[Source]:
    """The sources under different names that are safe in a metric's key. A file gives its own."""
    named: dict[str, Source] = {}
    for number, source in enumerate(sources, 1):
        file = Path(str(next(iter(source.training_files), ""))).name
        name = plain_name(source.name or file) or "source"
        name = name if name not in named else f"{name}_{number}"
        named[name] = replace(source, name=name)
    return list(named.values())


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Say which source an error in the block is about."""
    try:
        yield
    except OffspanError as error:
        raise OffspanError(f"{source}: {error}") from error


def _source(settings: Mapping[str, Any], folder: Path) -> Source:
    if (name := settings.get("corpus")) is None:
        source = Source.of(settings, "", lambda given: folder / as_path(given))
    else:
        excludes = "exclude_file" in settings  # It takes every row, as it was published.
        known = [corpus.name for corpus in CORPORA.values() if corpus.source or excludes]
        require(
            name in known,
            f"there is no corpus {excerpt(str(name))} to train on. Choose from {', '.join(known)}.",
        )
        usual = entry_settings(CORPORA[name].source or {})
        if files := settings.keys() & FILE_KEYS:
            # The usual settings describe the usual kind of file.
            is_alike = files & usual.keys()
            usual = {key: usual[key] for key in usual.keys() - FILE_KEYS if is_alike}
        else:
            usual["name"] = name
        if "label_columns" in settings:
            usual.pop("tasks", None)
        source = Source.of({**usual, **settings}, "", partial(_published_file, name, excludes))
    check_kind(source)
    return source


def _published_file(corpus: str, as_published: bool, file: object) -> File:
    packaged = sorted(FOLDER.iterdir()) if corpus == WRITTEN else []
    names = [Path(each.name).name for each in packaged or CORPORA[corpus].files]
    require(file in names, f"{corpus} has no file {file}. It has: {listing(names)}.")
    name = f"{corpus}/{file}"
    path = FOLDER / str(file) if packaged else corpus_file(name)
    read = _ODD_FILES.get(name) or _ODD_FILES.get(corpus)
    return table_in_memory(list(read(path)), str(path)) if read and not as_published else path


def _records(path: Path) -> Iterator[_Record]:
    table = open_table_file(path).by_shape(header=True).checked()
    return (dict(zip(table.header, row.cells, strict=True)) for row in table.rows)


def _tamil(path: Path) -> Iterator[_Record]:
    """Its three files have three layouts."""
    return (
        {"text": c.text, "label": label} for c in labelled_rows(path) for label in c.labels.values()
    )


def _semeval(path: Path) -> Iterator[_Record]:
    """Every post is toxic, so one without a span must not be taken for clean."""
    return (row for row in _records(path) if row["spans"] != "[]")


def _convabuse(path: Path) -> Iterator[_Record]:
    """Each degree of abuse has a column."""
    for row in _records(path):
        is_abusive = any(row[f"is_abuse.-{degree}"] == "1" for degree in (1, 2, 3))
        yield {"text": row["user"], "label": str(int(is_abusive))}


def _uli(path: Path) -> Iterator[_Record]:
    """The annotators' columns name the language, Hindi has five, and a few cells are undecided."""
    for row in _records(path):
        decided = {name.rpartition("_")[2]: cell for name, cell in row.items() if cell != "0.5"}
        yield {f"a{number}": "" for number in range(1, 7)} | decided


def _germeval(path: Path) -> Iterator[_Record]:
    """It has no header and no quoting, and spells out its line breaks."""
    for text, label, _ in (line.split("\t") for line in read_lines(path)):
        yield {"text": text.replace("|LBR|", "\n"), "label": label}


def _korean(path: Path) -> Iterator[_Record]:
    """The separator is not escaped in the text."""
    for text, _, label in (line.rpartition("|") for line in read_lines(path)):
        yield {"text": text, "label": label}


def _surge_words(path: Path) -> Iterator[_Record]:
    """The mild entries include numbers and ordinary words."""
    return (
        {"text": row["text"]} for row in _records(path) if row["severity_description"] != "Mild"
    )


_ODD_FILES: dict[str, Callable[[Path], Iterator[_Record]]] = {
    "codemix-tamil": _tamil,
    "semeval": _semeval,
    "convabuse": _convabuse,
    "uli": _uli,
    "germeval": _germeval,
    "korean-curses": _korean,
    "surge/profanity_en.csv": _surge_words,
    "written/sentences.txt": lambda path: written_sentences(path.read_text("utf-8")),
    "written/terms.txt": lambda path: written_terms(path.read_text("utf-8")),
}
