"""Finding a table's columns of spans, and reading their offsets, phrases or tags."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, islice

from offspan.errors import OffspanError, excerpt, listing, require, warn
from offspan.reading.columns import (
    LABEL_NAMES,
    SPAN_NAMES,
    TOKEN_NAMES,
    CommentTable,
    texts_of,
    usual_columns,
)
from offspan.reading.labels import LabelRules, label_number
from offspan.reading.span_cells import (
    MissingPhraseError,
    SpanTypes,
    lists_phrases,
    lists_spans,
    names_task,
    parse_list,
    parse_spans,
)
from offspan.reading.votes import Tally
from offspan.schema import Span
from offspan.tables import fold_name
from offspan.text.offsets import merge_spans

Tag = float | str

_BIO_TAG = re.compile(r"O|(?P<place>[BIESLU])(?:[-_](?P<type>\S+))?")
"""BIO, and its variants with more places: IOBES and BILOU."""

UNANNOTATED = "NULL"
"""The spans of a comment that nobody has looked at. An empty cell says that it has none."""

_SPAN_PREFIX = "spans."
_CELLS_TO_JUDGE_BY = 50
_STARTS_A_SPAN = ("B", "S", "U")
_SHORT_MASK = re.compile(r"\s*\[?(0(\.\d+)?|1(\.0)?)([, ]+(0(\.\d+)?|1(\.0)?))?\]?\s*")
_BETWEEN_SPACES = re.compile(r"\S+")


def find_spans(table: CommentTable, task: str) -> tuple[CommentTable, list[int]]:
    """The table, with its text column corrected if need be, and its columns of spans."""
    if by_task := span_columns_by_task(table):
        require(
            fold_name(task) in by_task or len(by_task) == len(table.labelled_tasks()) == 1,
            f"{table.source} has spans for {listing(by_task)}, but none for {task}. Mark some, or "
            "choose another task.",
        )
        column = by_task.get(fold_name(task), min(by_task.values()))
        return _blank_as_unannotated(table, column), [column]
    text, columns = table.text_column(), span_columns(table)
    if table.layout.span_columns[1:]:
        return table, columns
    require(
        len(columns) == 1,
        f"{table.source}: found {'several columns' if columns else 'no column'} of spans among "
        f"{listing(table.table.names)}. Name one spans, or pass {table.layout.flags}span_column.",
    )
    (spans,) = columns
    # DOSA's training file names its two columns in the wrong order.
    if _holds_offsets(table, text) and not any(map(lists_spans, table.cells(spans)[:1])):
        return table.with_layout(text=spans + 1), [text]
    return _blank_as_unannotated(table, spans) if table.holds_corrections else table, [spans]


def span_columns_by_task(table: CommentTable) -> dict[str, int]:
    """The columns of `{"labels": {TASK: ...}, "spans": {TASK: ...}}`, as the review page saves."""
    names = enumerate(table.header if table.layout.spans is None else ())
    found = {
        name.removeprefix(_SPAN_PREFIX): i for i, name in names if name.startswith(_SPAN_PREFIX)
    }
    # In a user's own JSON, a key under `spans` that has no label need not be a task.
    labelled = table.labelled_tasks()
    return {task: i for task, i in found.items() if task in labelled or table.holds_corrections}


def span_columns(table: CommentTable) -> list[int]:
    """The columns that could hold the spans, by their name or else by their cells."""
    if table.layout.spans is not None:
        return list(map(table.index, table.layout.span_columns))
    header = table.header
    # A corrected result has the model's own spans too, so there only a name makes a column count.
    if (named := usual_columns(header, SPAN_NAMES)) or table.holds_corrections:
        return named
    others = [column for column in range(len(header)) if column not in _text_columns(table)]
    found = [column for column in others if holds_spans(table, column)]
    if found or usual_columns(header, LABEL_NAMES):
        return found  # Beside labels, a list of phrases is as likely to be hashtags.
    texts = texts_of(table)
    return [c for c in others if _mostly(table, c, lambda r, cell: lists_phrases(cell, texts[r]))]


def holds_spans(table: CommentTable, column: int) -> bool:
    """Whether a column holds offsets or tags."""
    return _holds_offsets(table, column) or holds_tags(table, column)


def holds_tags(table: CommentTable, column: int) -> bool:
    """Whether a column holds a tag for each token."""
    texts, tokens = texts_of(table), _token_lists(table)
    return _mostly(
        table,
        column,
        lambda row, cell: _looks_like_tags(cell, len(tokens(row) or texts[row].split())),
    )


def read_span_columns(
    table: CommentTable,
    columns: Sequence[int],
    task: str,
    types: SpanTypes,
    rules: LabelRules,
    tally: Tally,
    predicted: bool,
) -> list[dict[str, tuple[Span, ...]]]:
    """Each row's spans in all these columns, under the task's name.

    A row has no entry if it was not annotated, or if it names a phrase that its text lacks.

    Args:
        tally: Decides between the annotators of a cell with a mask from each.
        predicted: They are a system's answers, which need no annotator.
    """
    readers = [_cell_reader(table, column, task, types, rules, tally) for column in columns]
    answers, skipped = list[dict[str, tuple[Span, ...]]](), []
    for place, text in enumerate(table.texts()):
        try:
            found = [spans for read in readers if (spans := read(place, text)) is not None]
        except OffspanError as error:
            skipped.append(table.error(place, str(error)))
            if not isinstance(error, MissingPhraseError):
                raise skipped[-1] from error
            found = []
        answers.append({task: merge_spans(chain(*found))} if found else {})
    if skipped and not any(answer.get(task) for answer in answers):
        raise skipped[0]  # Then the column is likely the wrong one.
    if skipped:
        warn(f"{skipped[0]} Rows that are skipped for this: {len(skipped):,}.")
    empty = answers.count({task: ()})
    # doccano exports a row that nobody has opened just as one that has no span.
    if 4 * empty >= len(answers) and not predicted and _is_doccano(table, columns[0]):
        warn(
            f"{table.source}: rows with no span, which count as clean: {empty:,}. "
            'If nobody has annotated some, use doccano\'s "approved only" export.'
        )
    return answers


def _is_doccano(table: CommentTable, column: int) -> bool:
    """Whether spans are doccano's: objects with `start_offset`, or triples under its names."""
    is_named_so = table.header[column] in LABEL_NAMES[:2] or "Comments" in table.table.names

    def is_theirs(_: int, cell: str) -> bool:
        match parse_list(cell):
            case [{"start_offset": _}, *_]:
                return True
            case [[int(), int(), str()], *_]:
                return is_named_so
        return False

    return _mostly(table, column, is_theirs)


def _cell_reader(
    table: CommentTable, column: int, task: str, types: SpanTypes, rules: LabelRules, tally: Tally
) -> Callable[[int, str], tuple[Span, ...] | None]:
    cells, are_tags, tokens = table.cells(column), holds_tags(table, column), _token_lists(table)
    # Where the file never names the task, its spans come from a model with other task names.
    only = task if any(names_task(cell, task) for cell in cells) else None
    utf16 = _is_doccano(table, column)

    def read(row: int, text: str) -> tuple[Span, ...] | None:
        if (cell := cells[row]).strip() == UNANNOTATED:
            return None
        if not are_tags:
            return parse_spans(cell, text, only, types, utf16)
        places = _token_spans(text, tokens(row))
        masks = [_tagged_spans(tags, places, types, rules) for tags in _tag_lists(cell)]
        return tally.decide([{task: spans} for spans in masks]).get(task)

    return read


def _blank_as_unannotated(table: CommentTable, column: int) -> CommentTable:
    """For a file in which a row may give its label and say nothing of its spans."""
    rows = [
        row
        if row.cells[column].strip()
        else row._replace(cells=(*row.cells[:column], UNANNOTATED, *row.cells[column + 1 :]))
        for row in table.table.rows
    ]
    return table.with_table(rows=rows)


def _text_columns(table: CommentTable) -> list[int]:
    """The columns that may list the tokens: the text's own, and one with a usual name."""
    text = [table.text_column()] if table.has_text() else []
    return [*usual_columns(table.header, TOKEN_NAMES), *text]


def _token_lists(table: CommentTable) -> Callable[[int], list[str] | None]:
    """A function that gives a row's tokens, if the table lists them."""
    columns, rows = _text_columns(table), table.table.rows

    def tokens(row: int) -> list[str] | None:
        for column in columns:
            if items := parse_list(rows[row].cells[column]):
                # Prodigy gives each token as an object.
                return [str(i.get("text", "") if isinstance(i, dict) else i) for i in items]
        return None

    return tokens


def _holds_offsets(table: CommentTable, column: int) -> bool:
    return _mostly(table, column, lambda _, cell: lists_spans(cell))


def _mostly(table: CommentTable, column: int, test: Callable[[int, str], bool]) -> bool:
    """Whether most filled cells pass, so that one bad row is blamed and not the whole column."""
    cells = ((number, row.cells[column]) for number, row in enumerate(table.table.rows))
    filled = ((row, cell) for row, cell in cells if cell.strip("[] ") not in ("", UNANNOTATED))
    results = [test(row, cell) for row, cell in islice(filled, _CELLS_TO_JUDGE_BY)]
    return 2 * sum(results) > len(results)


def _token_spans(text: str, tokens: Sequence[str] | None = None) -> list[Span]:
    """Where each token lies in the text. Without a list, spaces separate the tokens."""
    if tokens is None:
        return [Span(*match.span()) for match in _BETWEEN_SPACES.finditer(text)]
    spans, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        require(
            start >= 0,
            f"the text has no token {excerpt(token)} after character {end}. Give the tokens as "
            "they stand in the text, or use their column as the text.",
        )
        end = start + len(token)
        spans.append(Span(start, end))
    return spans


def _tag_lists(cell: str) -> list[list[Tag]]:
    """The tags in a cell, with one list for each annotator. Spaces may separate them too."""
    items = parse_list(cell)
    if items is None:
        items = cell.strip().strip("[]").replace(",", " ").split()
    is_nested = bool(items) and all(isinstance(item, list) for item in items)
    return [list(map(_tag, tags)) for tags in (items if is_nested else [items])]


def _looks_like_tags(cell: str, tokens: int) -> bool:
    """Whether a cell holds tags for a text with this many tokens, rather than offsets."""
    tags = max(_tag_lists(cell), key=len)
    fits, is_list = len(tags) == tokens, cell.lstrip().startswith("[")
    if not tags or not (is_list or (fits and tokens > 1)):
        return False
    if words := [tag for tag in tags if isinstance(tag, str)]:
        is_bio = all(map(_BIO_TAG.fullmatch, words))
        return ("O" in words and (is_bio or fits)) or (is_bio and max(map(len, words)) > 1)
    if len(tags) <= 2:  # These could as well be a pair of offsets, or one offset.
        return fits and bool(_SHORT_MASK.fullmatch(cell))
    # Offsets do not repeat, and tags nearly always do.
    values = set(map(float, tags))
    repeats = len(values) < len(tags)
    return (fits or repeats) if max(values) <= 1 else (fits and repeats and 0 in values)


def _tagged_spans(
    tags: Sequence[Tag], tokens: Sequence[Span], types: SpanTypes, rules: LabelRules
) -> tuple[Span, ...]:
    """The spans that the tags mark. A span of several tokens includes the spaces between them."""
    require(
        len(tags) in (0, len(tokens)),
        f"there are {len(tags):,} tags for {len(tokens):,} tokens. Give one tag for each word "
        "between spaces, or list the tokens in a column named tokens.",
    )
    runs: list[tuple[Span, str]] = []
    previous = None
    for tag, token in zip(tags, tokens, strict=False):
        kind, starts = _meaning(tag, rules)
        if kind is not None and kind == previous and not starts:
            runs[-1] = Span(runs[-1][0].start, token.end), kind
        elif kind is not None:
            runs.append((token, kind))
        previous = kind
    return merge_spans(span for span, kind in runs if types.admit([kind] if kind else []))


def _tag(item: object) -> Tag:
    if item in (0, 1):
        return float(item == 1)
    number = label_number(text := str(item).strip())
    return text if number is None else number


def _meaning(tag: Tag, rules: LabelRules) -> tuple[str | None, bool]:
    """The type of span that a tag marks, and whether it starts one. `None` marks nothing."""
    if isinstance(tag, float):
        require(
            tag.is_integer() or rules.cutoff is not None,
            f"the mask holds the fraction {tag:g}. Say from which value a token is marked, as in "
            f"{rules.flags}label_cutoff 0.5.",
        )
        is_marked = tag >= (1 if tag.is_integer() or rules.cutoff is None else rules.cutoff)
        return "" if is_marked else None, False
    if tag in ("O", "o", "", "_", "None", "nan"):
        return None, False
    if bio := _BIO_TAG.fullmatch(tag):
        return bio["type"] or "", bio["place"] in _STARTS_A_SPAN
    return tag, False
