"""Telling a file's format from its content, and finding where its table starts."""

import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from offspan.errors import (
    OffspanError,
    excerpt,
    first_line,
    listing,
    naming_missing_libraries,
    require,
    warn,
)
from offspan.tables.contents import (
    STANDARD_INPUT,
    check_unpacked,
    decoded,
    joined,
    opened,
    read_bytes,
    read_rest,
    unzip,
    utf8_lines,
)
from offspan.tables.delimited import SEPARATORS, DelimitedGrid
from offspan.tables.headings import Grid, Heading, evenness, is_spaced
from offspan.tables.nested_json import (
    Value,
    find_records,
    may_start_a_document,
    parse_document,
    parse_lines,
    starts_an_object,
    starts_json_lines,
)
from offspan.tables.records import record_table
from offspan.tables.table import HEADER_ROWS, PREVIEW_ROWS, RowError, Table, fold_name
from offspan.tables.workbooks import read_sheets

NameTest = Callable[[Sequence[str]], bool]
"""Judges the folded names in a row, or in an object."""

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")

_ROWS_AT_ONCE = 1024
_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"
_UTF_16_STARTS = ("\udcff\udcfe", "\udcfe\udcff")
_MARKUP_SUFFIXES = (".xml", ".html", ".htm", ".js", ".yaml", ".yml", ".sql")
_MARKUP = re.compile(
    r"%PDF-|\{\\rtf|\s*<(\?xml|!doctype|!--|html\b|[a-z][^<>]*>\s*<[a-z].*(</|/>))", re.I | re.S
)
_LIST_OF_OBJECTS = re.compile(r'\s*\[\s*\{\s*"')
_LIST_OF_STRINGS = re.compile(r'\s*\[\s*("|\]\s*$)')
_SHEET_OF_A_WORKBOOK = re.compile(r"(.+\.xls[xm])#(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class TableFile:
    """A file whose table has yet to be found.

    Attributes:
        grids: The ways to see it as rows: one for each separator, or one for each sheet.
        values: Gives its values, in place of `grids`, if the format names its columns itself.
        lines: Its lines, if it is delimited or plain text. Of a stream, only the first ones.
        rest: The other lines of a stream. They can be read once.
        is_json_lines: Each of its values has a line of its own.
    """

    source: str
    grids: Sequence[Grid] = ()
    values: Callable[[], Iterable[Value]] | None = None
    lines: Sequence[str] | None = None
    rest: Iterable[str] = ()
    is_json_lines: bool = False

    def __str__(self) -> str:
        return self.source

    def find(self, is_header: NameTest) -> Table | None:
        """The table under the first row whose names pass a test, or of the objects that pass."""
        if self.values:
            table = record_table(find_records(self.values(), is_header, self.source), self.source)
            return table if is_header(table.header) else None
        found = self.headings(is_header)
        return self.choose(found).table() if found else None

    def headings(self, is_header: NameTest) -> list[Heading]:
        """The first rows whose names pass a test, in order, each cut into the most cells."""
        found = [
            heading
            for grid in self.grids
            for place, row in enumerate(grid.preview[:HEADER_ROWS])
            if not row.problem and is_header((heading := Heading(grid, place)).names)
        ]
        widest: dict[tuple[int, str], Heading] = {}
        for heading in sorted(found, key=lambda each: (each.row.line, -len(each.row.cells))):
            widest.setdefault((heading.row.line, heading.grid.source), heading)
        return list(widest.values())

    def choose(self, headings: Sequence[Heading]) -> Heading:
        """The first of some headings. They must all be on one sheet."""
        sheets = list(dict.fromkeys(heading.grid.source for heading in headings))
        require(len(sheets) == 1, f"Several sheets could be meant. Name one: {listing(sheets)}.")
        if others := [g.source for g in self.grids if g.source != sheets[0] and g.preview]:
            warn(f"Only {sheets[0]} is read. Sheets that are skipped: {listing(others)}.")
        return headings[0]

    def with_header(self, names: Collection[str]) -> Table:
        """The table whose header holds all these names."""
        if table := self.find(set(map(fold_name, names)).issubset):
            return table
        wanted = " and ".join(map(repr, names))
        raise OffspanError(f"{self.source}: found no header. Start it with the columns {wanted}.")

    def start(self, header: bool, flags: str = "--") -> Heading:
        """Where the table starts, judged by its shape alone: at the first row that is as wide.

        Args:
            flags: How the user's flags start, for messages.
        """
        grid = self._most_even_grid(flags)
        widths = [row.filled_width if header else len(row.cells) for row in grid.preview]
        ((usual, _),) = Counter(widths).most_common(1)
        place = next(place for place, width in enumerate(widths) if width >= usual)
        return Heading(grid, place, header)

    def by_shape(self, header: bool) -> Table:
        """The table of a file whose names are not known."""
        named = self.values and self.find(lambda _: True)
        return named or self.start(header).table()

    def _most_even_grid(self, flags: str) -> Grid:
        grids = [grid for grid in self.grids if grid.preview]
        require(bool(grids), f"{self.source} has no rows. Check the file.")
        self.choose([Heading(grid, 0) for grid in grids])
        even = [grid for grid in grids if evenness(grid) == 1] or [max(grids, key=evenness)]
        if even[0] is grids[0] and suffix_of(self.source) == ".tsv":
            return even[0]  # the first of `SEPARATORS` is the tab
        # A mark that is always followed by a space is more likely to be a part of the comments.
        best, *others = [g for g in even if not all(map(is_spaced, g.preview))] or even
        row = listing(map(excerpt, best.preview[0].cells))
        require(
            not others,
            f"{self.source}: several separators fit, so the first row may or may not be {row}. "
            f"Add a header with a column named text, and pass {flags}header true.",
        )
        if even[1:] or is_spaced(best.preview[0]):
            warn(f"{self.source}: the separator is not certain. The first row is read as {row}.")
        return best


def read_table(path: Path, names: Collection[str]) -> Table:
    """Read a file whose header holds all these names."""
    return open_table_file(path).with_header(names).checked()


def open_table_file(path: Path) -> TableFile:
    """Open a file, whatever its suffix. `BOOK.xlsx#SHEET` names one sheet."""
    file, sheet = workbook_of(path)
    return parse_table_file(read_bytes(file), str(file), sheet)


@contextmanager
def streaming(path: Path | None, is_plain: Callable[[TableFile], bool]) -> Iterator[TableFile]:
    """Open a file, or standard input for `None`, whose lines are read only as they are asked for.

    Args:
        is_plain: Judges the lines that have arrived in a pipe. Plain text must not wait for more.
    """
    file, sheet = workbook_of(path) if path else (None, None)
    source, is_pipe = str(file or STANDARD_INPUT), not (file and file.is_file())
    with opened(file) as stream:
        if (arrived := stream.peek()).startswith((_ZIP, _PARQUET, _OLD_OFFICE)):
            yield parse_table_file(read_rest(stream, source), source, sheet)
            return
        lines, head = utf8_lines(stream, source), list[str]()
        while not (head and head[-1].strip()) and (line := next(lines, "")):
            head.append(line)
        first = "".join(head[-1:])
        is_lines = starts_json_lines(first)
        if is_pipe and not (
            is_lines or first.startswith(_UTF_16_STARTS) or may_start_a_document(first)
        ):
            start = list(utf8_lines(io.BytesIO(arrived), source))
            if is_plain(delimited_file(start, source)):
                yield TableFile(source, lines=head, rest=lines)
                return
        if is_lines:  # JSON is UTF-8, so a stray byte must not decide another encoding.
            head += islice(lines, 0 if is_pipe else HEADER_ROWS)
        else:
            lines = decoded(chain(head, lines), source)
            head = list(islice(lines, len(head) + PREVIEW_ROWS))
        yield _text_file(head, source, lines, is_open=is_pipe)


def suffix_of(source: str) -> str:
    """A file's suffix in lower case: `.csv` for `A.CSV.gz`."""
    return Path(source.lower().removesuffix(".gz")).suffix


def table_in_memory(data: Any, source: str) -> TableFile:
    """Open a pandas, polars or Arrow table, or a list of dictionaries. Rows count from 1."""
    return _of_values(list(starmap(Value, enumerate(records_in_memory(data), 1))), source)


def workbook_of(path: Path) -> tuple[Path, str | None]:
    """The file that a path means, and the sheet that it names, if any."""
    parts = None if path.exists() else _SHEET_OF_A_WORKBOOK.fullmatch(str(path))
    return (Path(parts[1]), parts[2]) if parts else (path, None)


def parse_table_file(content: bytes, source: str, sheet: str | None = None) -> TableFile:
    """As `open_table_file`, for a file's bytes."""
    if content.startswith(_ZIP) and (member := unzip(content, source)):
        content, source = member
        require(
            not content.startswith(_ZIP) or not unzip(content, source),
            f"{source} is an archive in an archive. Give the file inside it instead.",
        )
    if content.startswith(_ZIP):
        return TableFile(source, read_sheets(content, source, sheet))
    if content.startswith(_PARQUET):
        return table_in_memory(_read_parquet(content, source), source)
    require(
        not content.startswith(_OLD_OFFICE),
        f"{source} is an XLS workbook, or has a password. Save it as XLSX without one, or as CSV.",
    )
    check_unpacked(source, cells=content.count(b"\n"))
    return _text_file(
        list(decoded(utf8_lines(io.BytesIO(content), source), source)), source, iter(())
    )


def delimited_file(lines: Sequence[str], source: str, rest: Iterable[str] = ()) -> TableFile:
    """Lines of text, to be cut at whichever separator suits them."""
    first = "".join(line[:200] for line in lines[:HEADER_ROWS])
    require(
        suffix_of(source) not in _MARKUP_SUFFIXES and not _MARKUP.match(first),
        f"{source} is a document or code, such as XML or HTML, which is not read. "
        "Export the comments as CSV or JSON.",
    )
    grids = [DelimitedGrid(source, separator, lines, rest) for separator in SEPARATORS]
    return TableFile(source, grids, lines=lines, rest=rest)


def records_in_memory(data: Any) -> Iterable[Any]:
    """A dictionary for each row of a pandas, polars or Arrow table. Other data stays as it is."""
    # Of two columns with one name, a dictionary would keep only the last.
    names = list(map(str, getattr(data, "column_names", getattr(data, "columns", ()))))
    require(len(set(names)) == len(names), "The table has two columns with one name. Rename one.")
    records: Iterable[Any] = data
    if hasattr(data, "to_pylist"):
        records = data.to_pylist()
    elif hasattr(data, "to_dicts"):
        records = data.to_dicts()
    elif hasattr(data, "to_dict"):
        records = data.to_dict("records")
    return records


def _text_file(
    lines: Sequence[str], source: str, rest: Iterator[str], is_open: bool = False
) -> TableFile:
    """Open lines of JSON or of delimited text. `rest` follows them, and is read only if need be."""
    first = list(islice(filter(str.strip, lines), 3))
    # In a file that is named so, a damaged first line spoils only its own row.
    is_named = suffix_of(source) in JSON_LINES_SUFFIXES and any(map(starts_json_lines, first))
    if first and (
        ((is_open or first[1:]) and starts_json_lines(first[0]))
        or (is_named and first[0].strip() not in ("{", "["))
    ):
        return TableFile(source, values=lambda: parse_lines(chain(lines, rest)), is_json_lines=True)
    start = "".join(line[:1000] for line in first)
    if starts_an_object(start) or _LIST_OF_OBJECTS.match(start):
        return _of_values(parse_document(joined("".join(lines), rest, source), source), source)
    if _LIST_OF_STRINGS.match(start):  # a comment may start like this too
        text = joined("".join(lines), rest, source)
        try:
            return _of_values(parse_document(text, source), source)
        except RowError:
            if suffix_of(source) == ".json":
                raise
            lines = io.StringIO(text, newline="").readlines()
    return delimited_file(lines, source, rest)


@naming_missing_libraries("To read Parquet files, run `pip install pyarrow`.")
def _read_parquet(content: bytes, source: str) -> list[Any]:
    """The file's rows, each as an object."""
    import pyarrow  # slow to import
    from pyarrow.parquet import ParquetFile

    values, size = [], 0
    try:
        file = ParquetFile(pyarrow.BufferReader(content))
        check_unpacked(source, cells=file.metadata.num_rows * len(file.schema_arrow))
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            check_unpacked(source, size := size + batch.nbytes)
            values += batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise OffspanError(
            f"Cannot read the Parquet file {source}: {first_line(error)} Save it again."
        ) from error
    return values


def _of_values(values: Sequence[Value], source: str) -> TableFile:
    return TableFile(source, values=lambda: values)
