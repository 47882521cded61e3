"""Finding the table of comments in a user's file."""

from dataclasses import replace
from itertools import islice

from offspan.corpora.column_names import TEXT_NAMES, text_columns, usual_columns
from offspan.corpora.columns import Column, CommentTable, Layout, no_text_column
from offspan.corpora.table_start import find_header, names_two_columns
from offspan.corpora.word_rows import read_word_rows
from offspan.errors import OffspanError, require
from offspan.tables import RowError, Table, TableFile, fold_name
from offspan.tables.nesting import text_paths
from offspan.tables.reading import NameTest
from offspan.tables.records import with_path
from offspan.tables.table import PREVIEW_ROWS


def find_comments(file: TableFile, layout: Layout, strict: bool = True) -> CommentTable | None:
    """The table under a header that names a text column, or where the layout says that it is.

    Args:
        strict: Without it, a name in the layout that the file lacks gives way to the usual ones.
    """
    if joined := read_word_rows(file, layout):
        return joined
    if file.values:
        table = file.find(text_test(layout))
        if not table and not strict:
            table = file.find(text_test(Layout()))
        if not table and layout.header is not None:
            table = file.named
    else:
        heading = find_header(file, layout)
        table = heading.table() if heading else None
    if not table:
        return None
    for path in (layout.id, layout.spans, *(layout.labels or ())):
        table = with_path(table, path) if isinstance(path, str) else table
    return CommentTable(table, layout_for(table, layout, strict))


def read_comment_table(file: TableFile, layout: Layout, strict: bool = True) -> CommentTable:
    """As `find_comments`, for a file that must be such a table, and whole."""
    if not (found := find_comments(file, layout, strict)):
        raise no_comments(file, layout)
    require(bool(found.table.checked().rows), f"{found.source} has no rows under its header.")
    return found


def no_comments(file: TableFile, layout: Layout) -> OffspanError:
    """The error for a file in which the comments were not found. It lists what could be meant."""
    if file.lines and file.source.lower().endswith(".json"):
        problem = "not valid JSON, or not a list of objects or strings. Export the file again."
        return RowError(file.source, 1, problem)
    if not file.values:
        return no_text_column(file.source, file.start(True, layout.flags).columns(), layout)
    file.by_shape(header=True).checked()
    values = [value.content for value in islice(file.values(), PREVIEW_ROWS)]
    return no_text_column(file.source, list(dict.fromkeys(text_paths(values))), layout, named=True)


def text_test(layout: Layout) -> NameTest:
    """The test of whether an object is a comment, rather than something that holds comments."""
    if isinstance(name := layout.text, str):
        return lambda names: fold_name(name) in names
    if layout.text is not None:
        return lambda _: True
    return lambda names: bool(usual_columns(names, TEXT_NAMES)) or len(text_columns(names)) == 1


def layout_for(table: Table, layout: Layout, strict: bool = True) -> Layout:
    """What holds of a layout for this table. See `find_comments` for `strict`."""
    if layout.header is False and table.has_header and names_two_columns(table.header):
        return Layout(flags=layout.flags)  # files with and without a header may be given together
    is_named = isinstance(layout.text, str) and table.has(layout.text)
    if strict or not (is_named or text_columns(table.header)):
        return layout

    def kept(column: Column | None) -> Column | None:
        return column if isinstance(column, str) and table.has(column) else None

    return replace(layout, text=kept(layout.text), id=kept(layout.id), labels=None)
