"""Where the table in a delimited file or a workbook starts, by the rules in docs/formats.md."""

from collections.abc import Sequence

from offspan.corpora.column_names import (
    NUMBER,
    OTHER_NAMES,
    TEXT_NAMES,
    text_columns,
    usual_columns,
)
from offspan.corpora.columns import Layout
from offspan.errors import excerpt, require, warn
from offspan.tables import TableFile, fold_name
from offspan.tables.headings import Heading, evenness, is_spaced

_ROWS_UNDER_A_TITLE = 3


def find_header(file: TableFile, layout: Layout, may_be_plain: bool = False) -> Heading | None:
    """The first row that names the text column, or else the row that the layout means.

    Args:
        may_be_plain: The file is a comment on each line, unless it is plainly a table.
    """
    if layout.header is False:
        return _first_row(file, layout)
    name = fold_name(layout.text) if isinstance(layout.text, str) else None
    found = file.headings(lambda names: name in names) or [
        heading
        for heading in file.headings(lambda names: bool(text_columns(names)))
        if (not heading.above or _is_under_a_title(heading, file))
        and (not may_be_plain or is_plainly_a_header(heading))
    ]
    if found:
        return file.choose(found[1:] if found[1:] and _is_a_title(*found[:2]) else found)
    return _first_row(file, layout) if layout.header or isinstance(layout.text, int) else None


def names_two_columns(header: Sequence[str]) -> bool:
    """Whether a row names the comments, and also their ids, labels or spans."""
    return bool(text_columns(header) and usual_columns(header, OTHER_NAMES))


def is_plainly_a_header(heading: Heading) -> bool:
    """`Comments?` and `Like, comment, share` are not: they read as comments."""
    if heading.width == 1:
        return not heading.above and heading.names[0] in TEXT_NAMES
    is_proven = len(heading.fitting) >= (_ROWS_UNDER_A_TITLE if heading.above else 1)
    if names_two_columns(heading.names):
        return heading.heads_rows and (is_proven or not (heading.above and is_spaced(heading.row)))
    return heading.heads_rows and is_proven and not is_spaced(heading.row)


def _is_under_a_title(heading: Heading, file: TableFile) -> bool:
    """Below the first row, a cell such as `post` may be a value in a table that starts above."""
    other_cuts = [
        g for g in file.grids if g.source == heading.grid.source and g is not heading.grid
    ]
    if 1 in map(evenness, other_cuts):
        return False
    if heading.width == 1:
        return heading.above[-1].line < heading.row.line - 1
    as_wide = [row for row in heading.above if row.filled_width == heading.width]
    is_like_a_row = any(map(NUMBER.fullmatch, heading.names)) or (
        as_wide and (as_wide[1:] or usual_columns(as_wide[0].cells, OTHER_NAMES) or heading.recurs)
    )
    is_clear = names_two_columns(heading.names) or not is_like_a_row
    return is_clear and heading.heads_rows and bool(heading.fitting)


def _is_a_title(first: Heading, second: Heading) -> bool:
    """A title such as `Comments` is narrower than the header below it, which no row of data is."""
    is_cut_alike = second.grid is first.grid or first.width == 1
    reads_as_names = is_plainly_a_header(second) or names_two_columns(second.names)
    is_narrower = second.grid.source == first.grid.source and first.width < second.width
    return is_narrower and is_cut_alike and reads_as_names and TEXT_NAMES[0] not in first.names


def _first_row(file: TableFile, layout: Layout) -> Heading:
    first, flag = file.start(header=True), f"{layout.flags}header"
    row = f"the row with {excerpt(first.columns()[-1])}"
    if layout.header is False and not names_two_columns(first.names):
        return file.start(header=False)
    if layout.header is None:
        # A header stands out: some column repeats its values, and none repeats the first row's.
        columns = zip(*(each.cells for each in first.fitting), strict=False)
        require(
            any(len(set(cells)) < len(cells) for cells in columns) and not first.recurs,
            f"{file.source}: it is not clear whether {row} is a header. "
            f"Pass {flag} true or {flag} false.",
        )
    if not layout.header:
        warn(f"{file.source}: {row} looks like a header, and is read as one.")
    return first
