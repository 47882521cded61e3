"""Finding the row at which a user's table starts, or that the file is plain text."""

from collections.abc import Sequence

from offspan.errors import excerpt, require, warn
from offspan.reading.columns import (
    NUMBER,
    OTHER_NAMES,
    TEXT_NAMES,
    Layout,
    text_columns,
    usual_columns,
)
from offspan.reading.labels import is_usually_clean
from offspan.tables import TableFile, fold_name
from offspan.tables.delimited import SEPARATORS
from offspan.tables.headings import Heading, evenness, is_spaced
from offspan.tables.table import PREVIEW_ROWS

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
        if (not heading.above or _is_under_a_title(heading, file, layout))
        and (not may_be_plain or _is_plainly_a_header(heading))
    ]
    if found:
        return file.choose(found[1:] if found[1:] and _is_a_title(*found[:2]) else found)
    return _first_row(file, layout) if layout.header or isinstance(layout.text, int) else None


def names_two_columns(header: Sequence[str]) -> bool:
    """Whether a row names the comments, and also their ids, labels or spans."""
    return bool(text_columns(header) and usual_columns(header, OTHER_NAMES))


def separator_of_columns(lines: Sequence[str]) -> str | None:
    """The mark at which nearly all lines have a further column, such as a label or an ID.

    Any tab counts. Sentences have commas too, so those must set off numbers or a few values.
    """
    distinct = {line.strip(" \r\n") for line in lines[:PREVIEW_ROWS] if line.strip()}
    for mark in SEPARATORS:
        rows = [
            line.split(mark) for line in distinct if len(line) < 10_000 and mark in line.strip()
        ]
        if len(rows) < max(2, 0.9 * len(distinct)):
            continue
        for cells in ([row[0] for row in rows], [row[-1] for row in rows]):
            are_labels = 2 * len(set(cells)) <= len(rows) or any(map(is_usually_clean, cells))
            if (
                mark == "\t"
                or all(map(NUMBER.fullmatch, cells))
                or (are_labels and all(len(cell.split()) in (1, 2) for cell in cells))
            ):
                return mark
    return None


def _is_plainly_a_header(heading: Heading) -> bool:
    """`Comments?` and `Like, comment, share` are not: they read as comments."""
    if heading.width == 1:
        return not heading.above and heading.names[0].replace(" ", "_") in TEXT_NAMES
    is_proven = len(heading.fitting) >= (_ROWS_UNDER_A_TITLE if heading.above else 1)
    if names_two_columns(heading.names):
        return heading.heads_rows and (is_proven or not (heading.above and is_spaced(heading.row)))
    return heading.heads_rows and is_proven and not is_spaced(heading.row)


def _is_under_a_title(heading: Heading, file: TableFile, layout: Layout) -> bool:
    """Below the first row, a cell such as `post` may be a value in a table that starts above."""
    cuts = (g for g in file.grids if g.source == heading.grid.source and g is not heading.grid)
    if not (heading.fitting and heading.heads_rows) or 1 in map(evenness, cuts):
        return False
    as_wide = [row for row in heading.above if row.filled_width == heading.width]
    if not as_wide or heading.is_set_apart or names_two_columns(heading.names):
        return True
    if as_wide[1:] or layout.text is not None or usual_columns(as_wide[0].cells, OTHER_NAMES):
        return False
    is_sentence = is_spaced(as_wide[0]) and not is_spaced(heading.row)
    return heading.width == 1 or is_sentence or _stands_out(heading)


def _stands_out(heading: Heading) -> bool:
    """Whether some column below repeats its values, as labels do, and none repeats this row's."""
    columns = list(zip(*(map(fold_name, row.cells) for row in heading.fitting), strict=False))
    return any(len(set(cells)) < len(cells) for cells in columns) and not any(
        name and name in cells for name, cells in zip(heading.names, columns, strict=False)
    )


def _is_a_title(first: Heading, second: Heading) -> bool:
    """A title may be a word such as `Comments`, if the table belongs to the header below it."""
    if TEXT_NAMES[0] in first.names or names_two_columns(first.names):
        return False
    if first.width > 1 and first.heads_rows and not second.is_set_apart:
        return False
    is_header = _is_plainly_a_header(second) or names_two_columns(second.names)
    return is_header and second.grid.source == first.grid.source


def _first_row(file: TableFile, layout: Layout) -> Heading:
    first, flag = file.start(header=True, flags=layout.flags), f"{layout.flags}header"
    row = f"the row with {excerpt(first.columns()[-1])}"
    if layout.header is False and not names_two_columns(first.names):
        return file.start(header=False)
    require(
        layout.header is not None or _stands_out(first),
        f"{file.source}: it is not clear whether {row} is a header. "
        f"Pass {flag} true or {flag} false.",
    )
    if not layout.header:
        warn(f"{file.source}: {row} looks like a header, and is read as one.")
    return first
