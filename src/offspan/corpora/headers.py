"""Finding the header of a user's table of comments, by the rules in docs/formats.md."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from offspan.corpora.columns import (
    ID_NAMES,
    LABEL_NAMES,
    NUMBER,
    SPAN_NAMES,
    TEXT_NAMES,
    Column,
    CommentTable,
    Layout,
    no_text_column,
    text_columns,
    usual_columns,
)
from offspan.corpora.word_rows import read_word_rows
from offspan.errors import OffspanError, excerpt, require, warn
from offspan.tables import Table, TableFile, fold_name
from offspan.tables.headings import Heading, evenness, is_spaced
from offspan.tables.nesting import text_paths
from offspan.tables.reading import NameTest
from offspan.tables.records import with_path
from offspan.tables.table import PREVIEW_ROWS

_OTHER_NAMES = (*LABEL_NAMES, *SPAN_NAMES, *ID_NAMES)
_ROWS_UNDER_A_TITLE = 3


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
    if not file.values:
        return no_text_column(file.source, file.start(header=True).columns(), layout)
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
    if strict or not (is_named or names_a_text(table.header)):
        return layout

    def kept(column: Column | None) -> Column | None:
        return column if isinstance(column, str) and table.has(column) else None

    return replace(layout, text=kept(layout.text), id=kept(layout.id), labels=None)


def find_header(file: TableFile, layout: Layout, may_be_plain: bool = False) -> Heading | None:
    """Where the table in a delimited file or a workbook starts.

    Args:
        may_be_plain: The file is a comment on each line, unless it is plainly a table.
    """
    if layout.header is False:
        if not names_two_columns((first := file.start(header=True)).names):
            return file.start(header=False)
        warn(f"{file.source}: row {first.row.line} names the columns, so it is read as a header.")
        return first
    found = file.headings(text_test(layout)) if isinstance(layout.text, str) else []
    found = found or [
        heading
        for heading in file.headings(names_a_text)
        if _may_be_a_header(heading, file) and (not may_be_plain or _is_plainly_a_header(heading))
    ]
    if found:
        return file.choose([each for each in found if not _is_a_title(each, found)])
    if not isinstance(layout.text, int) and not layout.header:
        return None
    first = file.start(header=True)
    if not layout.header:
        row = f"the row with {excerpt(first.columns()[-1])}"
        fix = f"{layout.flags}header true or {layout.flags}header false"
        require(
            _stands_out(first),
            f"{file.source}: it is not clear whether {row} is a header. Pass {fix}.",
        )
        warn(f"{file.source}: {row} is read as a header. To be sure, pass {fix}.")
    return first


def names_a_text(header: Sequence[str]) -> bool:
    """Whether a row has one of the usual names of a column of comments."""
    return bool(text_columns(header))


def names_two_columns(header: Sequence[str]) -> bool:
    """Whether a row names the comments, and also their ids, labels or spans."""
    return names_a_text(header) and bool(usual_columns(header, _OTHER_NAMES))


def reads_as_a_header(heading: Heading) -> bool:
    """`Comments?` and `Like, comment, share` do not: they are comments."""
    if heading.width == 1:
        return not heading.above and heading.names[0] in TEXT_NAMES
    stands_apart = not heading.above or _follows_a_gap(heading)
    return not is_spaced(heading.row) or (names_two_columns(heading.names) and stands_apart)


def _may_be_a_header(heading: Heading, file: TableFile) -> bool:
    """Below the first row, a cell such as `post` may be a value in a table that starts above."""
    if not heading.above:
        return True
    others = (grid for grid in file.grids if grid.source == heading.grid.source)
    if any(grid is not heading.grid and evenness(grid) == 1 for grid in others):
        return False
    if heading.width == 1:
        return _follows_a_gap(heading)
    if not (heading.fitting and _heads_rows(heading)) or any(map(NUMBER.fullmatch, heading.names)):
        return False
    as_wide = [row for row in heading.above if row.filled_width == heading.width]
    if not as_wide or names_two_columns(heading.names):
        return True
    return not (as_wide[1:] or usual_columns(as_wide[0].cells, _OTHER_NAMES) or _recurs(heading))


def _is_plainly_a_header(heading: Heading) -> bool:
    if heading.width == 1:
        return reads_as_a_header(heading)
    enough = 0 if names_two_columns(heading.names) else _ROWS_UNDER_A_TITLE if heading.above else 1
    return reads_as_a_header(heading) and _heads_rows(heading) and len(heading.fitting) >= enough


def _is_a_title(heading: Heading, others: Sequence[Heading]) -> bool:
    """A title such as `Comments` is narrower than the header below it, which no row of data is."""
    return TEXT_NAMES[0] not in heading.names and any(
        other.row.line > heading.row.line
        and other.width > heading.width
        and (other.grid is heading.grid or heading.width == 1)
        and other.grid.source == heading.grid.source
        and (_is_plainly_a_header(other) or _follows_a_gap(other))
        for other in others
    )


def _follows_a_gap(heading: Heading) -> bool:
    """Whether an empty row parts it from a title, and none parts it from the rows below."""
    line = heading.row.line
    next_line = heading.below[0].line if heading.below else 0
    return heading.above[-1].line < line - 1 and next_line == line + 1


def _heads_rows(heading: Heading) -> bool:
    return 2 * len(heading.fitting) >= len(heading.below)


def _recurs(heading: Heading) -> bool:
    """Whether one of its cells comes again in the same column, as a label does."""
    return any(
        name and name == fold_name(cell)
        for row in (*heading.above, *heading.below)
        for name, cell in zip(heading.names, row.cells, strict=False)
    )


def _stands_out(heading: Heading) -> bool:
    """Whether some column repeats its values, as labels do, and none repeats the first row's."""
    columns = zip(*(row.cells for row in heading.fitting), strict=False)
    return any(len(set(cells)) < len(cells) for cells in columns) and not _recurs(heading)
