"""A source of training comments: its files, and all the settings that say how to read them."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from offspan.errors import OffspanError, as_path, excerpt, listing, require, require_number
from offspan.reading.columns import Layout, task_name
from offspan.reading.labels import LabelRules
from offspan.reading.options import ReadingArguments, check_type, column, layout_and_rules
from offspan.tables import RowError, TableFile, open_table_file
from offspan.tables.contents import read_lines

FLAGS = "--data."

File = Path | TableFile
"""A file, or a table that a published corpus has made of one."""

_LABEL_KEYS = {"train": "train_file", "val": "val_file", "test": "test_file"}
_SPAN_KEYS = {"train": "span_file", "val": "val_span_file", "test": "test_span_file"}
FILE_KEYS = (
    *_LABEL_KEYS.values(),
    *_SPAN_KEYS.values(),
    "clean_file",
    "lexicon_file",
    "exclude_file",
)
READING_KEYS = (*ReadingArguments.__annotations__, "span_task")
_MIXING_KEYS = ("weight", "max_rows", "balance", "romanised", "without_spans", "corpus")
_KEYS = (*FILE_KEYS, *READING_KEYS, *_MIXING_KEYS, "tasks", "name", "labelled_by")
_NUMBERS: dict[str, Callable[[str], object]] = {
    "weight": float,
    "romanised": float,
    "without_spans": float,
    "label_cutoff": float,
    "max_rows": int,
}


@dataclass(frozen=True)
class Source:
    """Files that are read alike. The `--data.*` flags give one, and `--data.sources` gives more.

    Attributes:
        labels: The files of labels for `train`, `val` and `test`. Any may be absent.
        spans: The files of spans, in the same way.
        clean: Files of everyday text, which is all clean.
        lexicon: Lists of abusive words and phrases.
        excluded: Files whose texts must not train in any source, such as test sets.
        span_task: The task that the spans belong to, where several could have them.
        tasks: The tasks that everyday text or a lexicon teaches, if the user has named some.
        held_out: The share of the comments for validation, and for the test, if it has no file.
        seed: Decides which comments those are.
        corrections: The files whose rows always train.
        exclude_moderators: The moderators whose corrections are left out.
        weight: How much each of its rows counts in training.
        max_rows: Train on at most this many of its rows.
        balance: Whether its clean and its abusive rows weigh the same, up to a factor of 3.
        romanised: The weight, against the original's, of a copy in Latin letters of each row or
            term in Devanagari or Tamil.
        without_spans: The same for a copy of each marked row without its spans, which is clean.
        name: What reports call it.
        labelled_by: The model that wrote its labels, if one did.
        corpus: The published corpus that its files belong to, if any.
    """

    labels: Mapping[str, Sequence[File]] = field(default_factory=dict)
    spans: Mapping[str, Sequence[File]] = field(default_factory=dict)
    clean: Sequence[File] = ()
    lexicon: Sequence[File] = ()
    excluded: Sequence[File] = ()
    layout: Layout = field(default_factory=lambda: Layout(flags=FLAGS))
    rules: LabelRules = field(default_factory=lambda: LabelRules(flags=FLAGS))
    span_task: str | None = None
    tasks: Sequence[str] = ()
    held_out: float = 0.1
    seed: int = 0
    corrections: Sequence[Path] = ()
    exclude_moderators: Sequence[str] = ()
    weight: float = 1.0
    max_rows: int | None = None
    balance: bool = False
    romanised: float = 0.0
    without_spans: float = 0.0
    name: str = ""
    labelled_by: str = ""
    corpus: str | None = None

    def __post_init__(self) -> None:
        for key in ("weight", "romanised", "without_spans"):
            require_number(key, getattr(self, key), 0, 1000)
        check_type("balance", self.balance, bool, "true or false")
        if self.max_rows is not None:
            require_number("max_rows", self.max_rows, 1, whole=True)

    @classmethod
    def of(
        cls,
        settings: Mapping[str, Any],
        flags: str = FLAGS,
        locate: Callable[[Any], File] = as_path,
    ) -> "Source":
        """The source that some config keys describe. Other keys are ignored.

        Args:
            flags: How messages start the name of a key.
            locate: Finds a file that the settings name.

        Example:
            Source.of({"train_file": "forum.csv", "tasks": {"aggression": "toxic"}, "weight": 2})
        """
        given = {key: value for key, value in settings.items() if value is not None}
        files = {key: list(map(locate, _listed(given.get(key) or None))) for key in FILE_KEYS}
        reading = {key: given[key] for key in ReadingArguments.__annotations__ if key in given}
        for key in reading.keys() & {"label_map", "clean_labels", "span_types"}:
            reading[key] = _as_text(reading[key], flags + key)
        layout, rules = layout_and_rules(cast(ReadingArguments, reading), flags)
        tasks = _as_text(given.get("tasks"), f"{flags}tasks")
        if isinstance(tasks, Mapping):
            require(not layout.labels, "tasks names the label columns. Leave out label_columns.")
            taught = tuple((column(key), _task(task)) for key, task in tasks.items())
            layout = replace(layout, labels=tuple(key for key, _ in taught), tasks=taught)
        return cls(
            labels={split: files[key] for split, key in _LABEL_KEYS.items() if files[key]},
            spans={split: files[key] for split, key in _SPAN_KEYS.items() if files[key]},
            clean=files["clean_file"],
            lexicon=files["lexicon_file"],
            excluded=files["exclude_file"],
            layout=layout,
            rules=rules,
            span_task=_task(given["span_task"]) if "span_task" in given else None,
            tasks=[] if layout.tasks else list(map(_task, _listed(tasks or None))),
            seed=given.get("split_seed", 0),
            corrections=list(map(as_path, _listed(given.get("corrections") or None))),
            exclude_moderators=list(map(str, _listed(given.get("exclude_moderators")))),
            name=str(given.get("name", "")),
            labelled_by=str(given.get("labelled_by", "")),
            **{key: given[key] for key in ("held_out", *_MIXING_KEYS) if key in given},
        )

    @property
    def training_files(self) -> Sequence[File]:
        """The files that it trains on. Where it has labels and spans, those of the labels."""
        return self.labels.get("train") or self.spans.get("train") or self.clean or self.lexicon


def opened(file: File) -> TableFile:
    """One of a source's files, ready to be read."""
    return file if isinstance(file, TableFile) else open_table_file(file)


def read_entries(path: Path) -> list[Any]:
    """The entries of a YAML file of sources, with every value as text, as it was typed."""
    import yaml  # here, so that other commands start sooner

    try:
        # Other loaders read the labels OFF and no as false, and 010 as 8.
        entries = yaml.load("".join(read_lines(path)), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise RowError(path, line, "not valid YAML. Check its brackets and indents.") from error
    require(
        isinstance(entries, list) and bool(entries),
        f"{path} is not a list of sources. Write each on a line like `- {{train_file: a.csv}}`.",
    )
    return list(entries)


def entry_settings(entry: object) -> dict[str, Any]:
    """The settings in one entry of a list of sources, with numbers and truth values parsed."""
    if not isinstance(entry, Mapping):
        raise OffspanError(f"{excerpt(str(entry))} must look like {{train_file: a.csv}}.")
    settings: dict[str, Any] = {}
    for key, value in entry.items():
        if key not in _KEYS:
            close = get_close_matches(str(key), _KEYS, 1)
            fix = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(_KEYS)}."
            raise OffspanError(f"a source has no setting {excerpt(str(key))}. {fix}")
        if isinstance(value, str) and value in ("", "~", "null"):
            value = None
        elif isinstance(value, str) and key in ("header", "balance"):
            value = {"true": True, "false": False}.get(value.lower(), value)
        elif isinstance(value, str) and key in _NUMBERS:
            with suppress(ValueError):  # `Source` says what it must be.
                value = _NUMBERS[key](value)
        elif key.endswith(("_column", "_columns")) and value is not None:
            found = [column(each) if isinstance(each, str) else each for each in _listed(value)]
            value = found if isinstance(value, list) else found[0]
        elif key in FILE_KEYS:
            for each in _listed(value):
                check_type(key, each, str | os.PathLike, "a path or a list of paths")
        settings[key] = value
    return settings


def with_full_paths(entry: Mapping[str, Any]) -> dict[str, Any]:
    """An entry that names the same files from any folder. A corpus's files need no folder."""

    def full(given: object) -> object:
        if isinstance(given, list):
            return list(map(full, given))
        return str(as_path(given).absolute()) if given and isinstance(given, str) else given

    keys = () if entry.get("corpus") else FILE_KEYS
    return {key: full(value) if key in keys else value for key, value in entry.items()}


def check_kind(source: Source) -> None:
    """Refuse an entry that has no file to train on, or a setting that its files cannot use."""
    kinds = [bool(source.labels or source.spans), bool(source.clean), bool(source.lexicon)]
    require(
        sum(kinds) + bool(source.excluded) == 1 and bool(source.training_files or source.excluded),
        "it needs a train_file or span_file, or else a clean_file, or else a lexicon_file.",
    )
    layout = source.layout
    has_labels = bool(source.labels)
    unused = {
        "label_columns, or columns in tasks": layout.labels and not has_labels,
        "span_column": layout.spans is not None and not source.spans,
        "span_task": source.span_task and not source.spans,
        "without_spans": source.without_spans and not source.spans,
        "balance": source.balance and not kinds[0],
        "settings for labels": not kinds[0]
        and source.rules != LabelRules(flags=source.rules.flags),
    }
    names = [name for name, is_unused in unused.items() if is_unused]
    require(not names, f"its files have no use for {listing(names)}. Leave that out.")
    require(
        not (kinds[0] and source.tasks),
        "tasks must give each label column's task, like {COLUMN: toxic}. For spans, use span_task.",
    )


def _listed(setting: Any) -> list[Any]:
    items = setting if isinstance(setting, list | tuple) else [setting]
    return [] if setting is None else list(items)


def _task(name: object) -> str:
    require(
        name not in (None, "", "null"),
        "a task has no name. Write {COLUMN: toxic}, with a space after the colon.",
    )
    check_type("A task's name", name, str | int, "a word")
    return task_name(str(name))


def _as_text(setting: Any, key: str) -> Any:
    """A setting with each name as a string. YAML makes numbers of some."""
    require(
        not isinstance(setting, bool),
        f"In {key.lstrip('-')}, YAML reads a bare OFF, no, yes or true as a truth value. "
        "Put quotes around it.",
    )
    if isinstance(setting, Mapping):
        return {_as_text(old, key): _as_text(new, key) for old, new in setting.items()}
    if isinstance(setting, list):
        return [_as_text(each, key) for each in setting]
    return None if setting is None else str(setting)
