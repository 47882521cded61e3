"""Files with a word on each row, such as CoNLL files. Their words are joined into comments."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from offspan.errors import require, warn
from offspan.reading.columns import (
    ID_NAMES,
    Column,
    CommentTable,
    Layout,
    text_columns,
    usual_columns,
)
from offspan.tables import Row, RowError, Table, TableFile, fold_name
from offspan.tables.cells import cell_text
from offspan.tables.table import HEADER_ROWS

_WORD_NAMES = ("word", "token", "words", "tokens", "form")
_COMMENT_NAMES = (
    *("sentence_id", "sent_id", "sentence_idx", "sentence_no", "sentence", "sent", "doc_id"),
    *reversed(ID_NAMES),
)
_BIO_TAG = re.compile(r"[OBI]|[BIESLU][-_]\S+")
_SEVERAL_WORDS = re.compile(r"""\S\s+\S|^\[["']""")
_COMMENT_NUMBER = re.compile(r"(sentence:? ?)?\d*", re.IGNORECASE)
_CONLL_REMARK = re.compile(r"#|-DOCSTART-")

_ReadTable = Callable[[], Table]


def has_word_rows(file: TableFile, layout: Layout) -> bool:
    """Whether a file's first rows show that it has a word on each."""
    return _find_table(file, layout) is not None


def read_word_rows(file: TableFile, layout: Layout) -> CommentTable | None:
    """A table with a row for each comment, if the file has a word on each row."""
    if not (read := _find_table(file, layout)):
        return None
    table = CommentTable(read().checked(), layout)
    word = _word_column(table) or 0
    ids = _comment_column(table, word)
    comments = list(_comments(table.table.rows, ids))
    require(
        len(comments) > 1 or ids is not None or not table.table.has_header,
        f"{table.source} has a word on each row, but nothing says where a comment ends. Name "
        f"the column of the comment's number with {layout.flags}id_column.",
    )
    warn(
        f"{table.source} has a word on each row. Its {len(table.table.rows):,} words are joined "
        f"into {len(comments):,} comments."
    )
    return _joined(table, comments, word, ids)


def _find_table(file: TableFile, layout: Layout) -> _ReadTable | None:
    """A function that reads the whole table of words."""
    if file.values:
        first = next((value.content for value in file.values()), None)
        first = first[0] if isinstance(first, list) and first else first
        if not isinstance(first, dict) or not usual_columns(list(map(str, first)), _WORD_NAMES[:2]):
            return None
        row = Row(1, tuple(map(cell_text, first.values())))
        start = Table(file.source, tuple(map(str, first)), [row])
        return (lambda: file.by_shape(True)) if _shows_words(start, layout) else None
    if _is_conll(lines := file.lines or ()):
        return lambda: _conll_table(chain(lines, file.rest), file.source)
    if (
        layout.header is False
        and isinstance(layout.text, int)
        and any(g.preview for g in file.grids)
    ):
        headings = [file.start(header=False, flags=layout.flags)]
    else:
        named = fold_name(str(layout.text))
        headings = file.headings(
            lambda names: bool(usual_columns(names, (named, *_WORD_NAMES)) or text_columns(names))
        )
    heading = next((each for each in headings if each.width > 1 and each.fitting[1:]), None)
    if heading is None:
        return None
    start = Table(file.source, heading.columns(), heading.fitting, heading.is_header)
    return heading.table if _shows_words(start, layout) else None


def _shows_words(start: Table, layout: Layout) -> bool:
    """Whether rows hold single words, with BIO tags or with the number of their comment."""
    table = CommentTable(start, layout)
    if (word := _word_column(table)) is None:
        return False
    if 2 * sum(bool(_SEVERAL_WORDS.search(cell)) for cell in table.cells(word)) > len(start.rows):
        return False
    others = [column for column in range(len(start.names)) if column != word]
    tags = [set(table.cells(c)) for c in others if _are_bio_tags(table.cells(c))]
    if word not in usual_columns(start.header, _WORD_NAMES):
        return any("O" in each and max(map(len, each)) > 1 for each in tags)
    # Beside a column of real texts, the word is something else, such as a keyword.
    texts = (table.cells(c) for c in text_columns(start.header) if c != word)
    if layout.text is None and not all(map(_COMMENT_NUMBER.fullmatch, chain(*texts))):
        return False
    return bool(tags) or _comment_column(table, word) is not None


def _word_column(table: CommentTable) -> int | None:
    given, header = table.layout.text, table.table.header
    if isinstance(given, int):
        return given - 1 if 0 < given <= len(header) else None
    if given is not None:
        return table.index(given) if table.table.has(given) else None
    return next(iter(usual_columns(header, _WORD_NAMES) or text_columns(header)), None)


def _comment_column(table: CommentTable, word: int) -> int | None:
    """The column that says which comment a word belongs to. Unlike a row's own ID, it repeats."""
    if table.layout.id is not None:
        named = [table.index(table.layout.id)]
    else:
        named = [c for name in _COMMENT_NAMES for c in usual_columns(table.table.header, [name])]
    rows = table.table.rows
    repeating = (c for c in named if sum(1 for _ in _comments(rows, c)) < len(rows))
    # One record of JSON cannot show a repeat, so there the name must be enough.
    is_plain = (c for c in named if len(rows) == 1 and table.table.header[c].startswith("sent"))
    return next((column for column in chain(repeating, is_plain) if column != word), None)


def _comments(rows: Sequence[Row], ids: int | None) -> Iterator[list[Row]]:
    """The rows of each comment. A new ID starts one, or without IDs an empty row does."""
    comment: list[Row] = []
    for row in rows:
        if comment and (
            row.line > comment[-1].line + 1
            if ids is None
            # Some files give the ID only in the first row of a comment.
            else row.cells[ids].strip() not in ("", comment[0].cells[ids].strip())
        ):
            yield comment
            comment = []
        comment.append(row)
    yield comment


def _joined(
    table: CommentTable, comments: Sequence[Sequence[Row]], word: int, ids: int | None
) -> CommentTable:
    """The text, the ID, each column of tags as a list, and each column with a value per comment."""
    layout, names = table.layout, table.table.names
    if not table.table.has_header:
        names = tuple(f"column_{name}" for name in names)
    words = [[row for row in rows if row.cells[word].strip()] for rows in comments]
    tokens = [[row.cells[word].strip() for row in rows] for rows in words]
    columns = {"text": list(map(" ".join, tokens))}
    if ids is not None:
        columns["id"] = [rows[0].cells[ids] for rows in comments]
    if any(len(token.split()) > 1 for each in tokens for token in each):
        columns["tokens"] = list(map(cell_text, tokens))
    spans = list(map(table.index, layout.span_columns))
    for column, name in enumerate(names):
        if column in (word, ids) or fold_name(name) in columns:
            continue
        cells = [[row.cells[column].strip() for row in rows] for rows in words]
        values = {cell for each in cells for cell in each}
        varies = any(len(set(each) - {""}) > 1 for each in cells)
        is_mask = varies and ("O" in values or values <= {"0", "1"})
        if column in spans or is_mask or _are_bio_tags(values):
            columns[name] = [json.dumps(list(map(_tag, each))) for each in cells]
        elif not varies:
            columns[name] = [max(each, default="") for each in cells]

    def renamed(column: Column) -> Column:
        return names[table.index(column)]

    cells_by_row = zip(*columns.values(), strict=True)
    rows = [Row(each[0].line, row) for each, row in zip(comments, cells_by_row, strict=True)]
    labels = layout.labels and tuple(map(renamed, layout.labels))
    return CommentTable(
        Table(table.source, tuple(columns), rows),
        Layout(
            labels=labels,
            spans=tuple(map(renamed, layout.span_columns)) or None,
            flags=layout.flags,
        ),
    )


def _tag(cell: str) -> int | str:
    return int(cell) if cell in ("0", "1") else cell


def _are_bio_tags(cells: Iterable[str]) -> bool:
    tags = {cell.strip() for cell in cells} - {""}
    return all(map(_BIO_TAG.fullmatch, tags)) and any(tag == "O" or tag[1:] for tag in tags)


def _is_conll(lines: Iterable[str]) -> bool:
    """Whether the first lines have the same number of fields, the last being a BIO tag."""
    rows = [row.cells for row in islice(_conll_rows(lines), HEADER_ROWS)]
    return (
        len(rows) > 2
        and len(set(map(len, rows))) == 1
        and len(rows[0]) > 1
        and not any(" " in cells[0] for cells in rows[:3])
        and _are_bio_tags(cells[-1] for cells in rows)
    )


def _conll_table(lines: Iterable[str], source: str) -> Table:
    given = list(lines)
    rows = list(_conll_rows(given))
    if remarks := sum(1 for line in given if line.strip()) - len(rows):
        warn(f"{source}: lines that start with # or -DOCSTART- and are skipped: {remarks:,}.")
    width = len(rows[0].cells)
    for row in rows:
        if len(row.cells) != width:
            problem = f"expected {width} fields, found {len(row.cells)}. Give a word and its tag."
            raise RowError(source, row.line, problem)
    return Table(source, tuple(str(number + 1) for number in range(width)), rows, has_header=False)


def _conll_rows(lines: Iterable[str]) -> Iterator[Row]:
    """The fields of each line, without remarks such as `# sent_id = 1` above a comment."""
    is_between_comments = True
    for number, line in enumerate(lines, 1):
        fields = line.strip(" \r\n").split("\t") if "\t" in line else line.split()
        if not line.strip():
            is_between_comments = True
            continue
        # A hashtag starts with # too, but it has a tag.
        is_hashtag = line[0] == "#" and _BIO_TAG.fullmatch(fields[-1]) and "=" not in fields
        if is_hashtag or not (is_between_comments and _CONLL_REMARK.match(line)):
            is_between_comments = False
            yield Row(number, tuple(fields))
