"""Finding the header of a user's table of comments."""

from collections.abc import Sequence
from dataclasses import replace

from offspan.corpora.columns import (
    ID_NAMES,
    LABEL_NAMES,
    SPAN_NAMES,
    TEXT_NAMES,
    Column,
    CommentTable,
    Layout,
    no_text_column,
    usual_columns,
)
from offspan.errors import excerpt, require
from offspan.tables import Table, TableFile, fold_name
from offspan.tables.headings import Heading

_OTHER_NAMES = (*LABEL_NAMES, *SPAN_NAMES, *ID_NAMES)
_ROWS_THAT_PROVE_A_TABLE = 3


def find_comments(
    file: TableFile, layout: Layout, strict: bool = True, sure: bool = False
) -> CommentTable | None:
    """The table under a header that names a text column, or where the layout says that it is.

    Args:
        strict: Without it, a name in the layout that the file lacks gives way to the usual ones.
        sure: Pass over a header that may be a line of plain text.
    """
    usual = Layout(flags=layout.flags)
    if layout.header is False:
        # Files with and without a header may be given together.
        table = file.find(_is_surely_a_header)
        return CommentTable(table, usual) if table else CommentTable(file.by_shape(False), layout)
    name = layout.text
    named = file.find(lambda header: fold_name(name) in header) if isinstance(name, str) else None
    if table := named or file.find(names_a_text, _is_no_plain_line if sure else _is_no_data_row):
        return CommentTable(table, layout if strict else _within(layout, table))
    if isinstance(layout.text, int) or layout.header:
        table = file.by_shape(header=True)
        require(
            layout.header is not None or bool(file.named) or _first_row_stands_out(table),
            f"{table.source}: it is not clear whether the row with {excerpt(table.names[-1])} is a "
            f"header. Pass {layout.flags}header true or {layout.flags}header false.",
        )
        return CommentTable(table, layout)
    return None


def read_comment_table(file: TableFile, layout: Layout, strict: bool = True) -> CommentTable:
    """As `find_comments`, for a file that must be such a table, and whole."""
    if not (found := find_comments(file, layout, strict)):
        table = file.by_shape(header=True)
        raise no_text_column(file.source, (table.checked() if file.named else table).names, layout)
    require(bool(found.table.checked().rows), f"{found.source} has no rows under its header.")
    return found


def names_a_text(header: Sequence[str]) -> bool:
    """Whether a row has one of the usual names of a column of comments."""
    return bool(usual_columns(header, TEXT_NAMES))


def _is_surely_a_header(header: Sequence[str]) -> bool:
    return names_a_text(header) and bool(usual_columns(header, _OTHER_NAMES))


def _is_no_data_row(heading: Heading) -> bool:
    """A cell such as `post` or `Review` may be a value, in a table that starts further up."""
    if not heading.above or _is_surely_a_header(heading.names):
        return True
    if not (peers := heading.peers):
        return heading.heads_rows
    under_a_header = any(usual_columns(row.cells, _OTHER_NAMES) for row in peers)
    among_rows = len(peers) > 1 and heading.row.filled_width > 1
    return not (under_a_header or among_rows or heading.recurs)


def _is_no_plain_line(heading: Heading) -> bool:
    """A line such as `like, comment, share` may be a comment itself."""
    if not heading.heads_rows or not _is_no_data_row(heading):
        return False
    if heading.row.filled_width == 1:
        return not heading.above
    if _is_surely_a_header(heading.names):
        return True
    return heading.followers >= (_ROWS_THAT_PROVE_A_TABLE if heading.above else 1)


def _within(layout: Layout, table: Table) -> Layout:
    def kept(column: Column | None) -> Column | None:
        return column if isinstance(column, str) and table.has(column) else None

    return replace(layout, text=kept(layout.text), id=kept(layout.id), labels=None)


def _first_row_stands_out(table: Table) -> bool:
    """Whether some column repeats its values, as labels do, and none repeats the first row's."""
    rows = [row.cells for row in table.rows if not row.problem]
    columns = [set(map(fold_name, cells)) for cells in zip(*rows, strict=True)]
    return any(len(values) < len(rows) for values in columns) and not any(
        name and name in values for name, values in zip(table.header, columns, strict=True)
    )
