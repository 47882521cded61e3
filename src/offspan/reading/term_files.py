"""Reading `always_flag` and `never_flag` lists, from files or from Python values."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from offspan.errors import OffspanError, as_path, excerpt, listing, require, warn
from offspan.schema import ListName, Task
from offspan.tables import RowError, Table, TableFile, fold_name
from offspan.tables.contents import NOT_UTF_8, is_damaged, read_bytes
from offspan.tables.formats import parse_table_file, workbook_of
from offspan.tables.headings import Heading
from offspan.text.word_lists import MAX_TERMS, TOO_MANY_TERMS, Tasks, term_keys

TermSource = str | os.PathLike[str] | Iterable[str] | Mapping[str, Iterable[str]]
"""A file, the terms themselves, or for `always_flag` the terms under each task's name."""

_TERM_COLUMNS = ("term", "terms", "word", "words", "phrase", "phrases", "name", "names", "text")
_TERMS_SHOWN = 4
_SEVERAL_CELLS = re.compile(r"\t|[,;]")
_EMPTY_CELLS_BEFORE = re.compile(r'^[\s,;]+(?=[\w"#])')
_COMMENT = re.compile(r"(?<!\S)#+(?!\S)")


def read_terms(
    tasks: Sequence[Task], always_flag: TermSource | None, never_flag: TermSource | None
) -> dict[str, Tasks]:
    """Each term with its tasks: all that have a clean label, unless it names some.

    Example:
        >>> read_terms(model.tasks, ["moron"], ["Ravi"])
        {'moron': ('toxic',), 'Ravi': ()}
    """
    names = tuple(task.name for task in tasks if task.clean)
    require(
        bool(names),
        "No label of this model is known to be clean, so a word list cannot flag or clear. For a "
        "Hugging Face classifier, pass --clean_labels, or clean_labels to load().",
    )
    always = _entries("always_flag", always_flag, names)
    never = _entries("never_flag", never_flag, names)
    flagged: dict[str, tuple[str, Tasks]] = {}
    for key, (term, own) in zip(term_keys(term for term, _ in always), always, strict=True):
        if key in flagged:
            own = tuple(name for name in names if name in own or name in flagged[key][1])
        flagged[key] = (term, own)
    hidden = [term for term, _ in never]
    for key, term in zip(term_keys(hidden), hidden, strict=True) if flagged else ():
        if key in flagged:
            raise OffspanError(f"{excerpt(term)} is in always_flag and in never_flag. Remove one.")
    return dict(flagged.values()) | dict.fromkeys(hidden, ())


def _entries(name: ListName, source: TermSource | None, tasks: Tasks) -> list[tuple[str, Tasks]]:
    if source is None:
        return []
    place, by_name = str(name), {fold_name(task): (task,) for task in tasks} | {"": tasks}
    if isinstance(source, str | os.PathLike):
        place, given = str(source), list(islice(file_entries(as_path(source)), 2 * MAX_TERMS))
    else:
        groups = source if isinstance(source, Mapping) else {"": source}
        given = [(term, str(task)) for task, each in groups.items() for term in _terms(name, each)]
    for task in dict.fromkeys(task for _, task in given if task.strip()):
        require(
            name == "always_flag",
            f"{place} names a task, but a never_flag term is hidden from all tasks. Leave it out.",
        )
        require(
            fold_name(task) in by_name,
            f"{place} names the task {excerpt(task)}. The model can flag: {listing(tasks)}.",
        )
    entries = [(term, by_name[fold_name(task)]) for term, task in given if term.strip()]
    require(len(entries) <= MAX_TERMS and len(given) < 2 * MAX_TERMS, f"{place} {TOO_MANY_TERMS}")
    if not entries:
        warn(f"{place} has no terms, so it changes nothing.")
    return entries


def _terms(name: ListName, given: object) -> list[str]:
    if isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "columns")):
        terms = list(islice(given, 2 * MAX_TERMS))
        if all(isinstance(term, str) for term in terms):
            return [" ".join(term.split()) for term in terms]
    raise OffspanError(f"{name} must be the path of a file, or a list of words and phrases.")


def file_entries(path: Path) -> Iterator[tuple[str, str]]:
    """Each term, and the task beside it or else an empty string."""
    file = _opened(path)
    is_table = file.lines is None or path.suffix.lower() in (".csv", ".tsv")
    headings = file.headings(_is_header)
    if file.values or any(_is_surely_a_header(each, file, is_table) for each in headings):
        table = (file.find(_is_header) or file.by_shape(header=False)).checked()
        column, task = _term_column(table), table.column("task") if table.has("task") else None
        for row in table.rows:
            yield _term(row.cells[column]), "" if task is None else row.cells[task]
        return
    terms = filter(None, _cells(file) if file.lines is None else _lines(file.source, file.lines))
    yield from ((x, "") for x in (_without_header(file.source, terms) if is_table else terms))


def _opened(path: Path) -> TableFile:
    """A list that is far too long is refused by its bytes, since its rows could fill the memory."""
    file, sheet = workbook_of(path)
    content = read_bytes(file)
    ends = (b",",) if content.lstrip()[:1] == b"[" else (b"\n", b"\r")
    require(max(map(content.count, ends)) < 3 * MAX_TERMS, f"{file} {TOO_MANY_TERMS}")
    return parse_table_file(content, str(file), sheet)


def _term(cell: str) -> str:
    """A `#` that stands alone starts a comment, so `#tag` is a term."""
    return " ".join((_COMMENT.split(cell, 1)[0] if "#" in cell else cell).split())


def _without_header(source: str, terms: Iterator[str]) -> Iterator[str]:
    """In a single column, only a first row with a known name can be told from a term."""
    first = list(islice(terms, _TERMS_SHOWN))
    if first and _is_header([fold_name(first[0])]):
        del first[0]
    elif first:
        warn(
            f"{source}: the first row is read as a term. The list begins with "
            f"{', '.join(map(excerpt, first))}. If that row is a header, put `term` "
            "in its place."
        )
    return chain(first, terms)


def _is_header(names: Sequence[str]) -> bool:
    return not set(names).isdisjoint(_TERM_COLUMNS)


def _is_surely_a_header(heading: Heading, file: TableFile, is_table: bool) -> bool:
    """A lone `word` may be a term. It is a header atop a sheet, and `term` also under a title."""
    if heading.row.filled_width > 1:
        return True
    if heading.row == heading.grid.preview[0]:
        return file.lines is None
    return is_table and "term" in heading.names


def _term_column(table: Table) -> int:
    named = [name for name in _TERM_COLUMNS if table.has(name)]
    require(
        bool(named) or len(table.names) == 1,
        f"{table.source} has several columns. Name the one with the words `term`.",
    )
    return table.column(named[0]) if named else 0


def _cells(file: TableFile) -> Iterator[str]:
    table = file.by_shape(header=False).checked()
    column = _term_column(table)
    return (_term(row.cells[column]) for row in table.rows)


def _lines(source: str, lines: Sequence[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if is_damaged(line):
            raise RowError(source, number, NOT_UTF_8)
        cell = _EMPTY_CELLS_BEFORE.sub("", _COMMENT.split(line, 1)[0]).rstrip(" \t\r\n,;").strip()
        if _SEVERAL_CELLS.search(cell) and not cell.startswith('"'):
            problem = (
                f"{excerpt(cell)} looks like several cells. Put one term on each line, or add a "
                "header with a column named term. Put quotes around a term with , or ; in it."
            )
            raise RowError(source, number, problem)
        yield _term(cell.strip('"'))
