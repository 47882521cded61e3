"""Results as Arrow columns, beside the input's own. Spark and Ray pass tables in this form."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from offspan.errors import OffspanError, excerpt, listing, naming_missing_libraries, require
from offspan.schema import Result, Task
from offspan.tables.table import name_beside
from offspan.text.limits import text_problem

with naming_missing_libraries("To use Arrow tables, run `pip install pyarrow`."):
    import pyarrow as pa
    import pyarrow.compute as pc

_ROWS_AT_ONCE = 8192  # Only so many results are held as Python objects.
# Spark has no unsigned or dictionary types, so the model's columns use none.
_SPAN = pa.struct(
    [
        ("task", pa.string()),
        ("start", pa.int32()),
        ("end", pa.int32()),
        ("text", pa.string()),
        ("score", pa.float64()),
    ]
)
_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")

_Explain = Callable[[list[Any]], Iterator[Result]]
_Column = tuple[pa.Field, Callable[[Result], object]]
"""One of the model's columns, and how to get its cell from a result that has no error."""


def table_schema(tasks: Sequence[Task], input_schema: pa.Schema) -> pa.Schema:
    """The schema that `explain_table` gives for a table with this one, whatever its rows.

    An input column that has the name of one of the model's gets `input_` before its name.
    """
    require(
        isinstance(input_schema, pa.Schema),
        f"Expected a pyarrow.Schema, but got a {type(input_schema).__name__}. Pass a table's "
        "`.schema`, or in Spark `frame.limit(0).toArrow().schema`.",
    )
    ours = [*(field for field, _ in _columns(tasks)), pa.field("error", pa.string())]
    taken = {field.name.casefold() for field in ours}  # Spark ignores the letter case of names.
    names = [name_beside(name, taken, input_schema.names) for name in input_schema.names]
    theirs = [field.with_name(name) for field, name in zip(input_schema, names, strict=True)]
    # pandas keeps each column's type there, under a name that may now be the model's.
    metadata = input_schema.metadata if names == input_schema.names else None
    return pa.schema([*theirs, *ours], metadata)


def explain_table(
    tasks: Sequence[Task], explain: _Explain, table: pa.Table | pa.RecordBatch, text_column: str
) -> pa.Table | pa.RecordBatch:
    """`Predictor.explain_table`, given the model's tasks and its way to explain texts."""
    require(
        isinstance(table, pa.Table | pa.RecordBatch),
        f"Expected a pyarrow Table or RecordBatch, but got a {type(table).__name__}. Convert it "
        "with pyarrow.table(), or pass batch_format='pyarrow' to Ray.",
    )
    texts, columns = _text_column(table, text_column), _columns(tasks)
    # A table with no rows is one part too, so that its columns have types and options are checked.
    starts = range(0, max(len(texts), 1), _ROWS_AT_ONCE)
    parts = [_explained(texts.slice(start, _ROWS_AT_ONCE), explain, columns) for start in starts]
    join = pa.chunked_array if isinstance(table, pa.Table) else pa.concat_arrays
    arrays = [*table.columns, *(join(list(pieces)) for pieces in zip(*parts, strict=True))]
    return type(table).from_arrays(arrays, schema=table_schema(tasks, table.schema))


def _columns(tasks: Sequence[Task]) -> list[_Column]:
    def of_task(task: Task) -> list[_Column]:
        return [
            (pa.field(f"predicted_{task.name}", pa.string()), lambda r: r.labels[task.name]),
            (pa.field(f"score_{task.name}", pa.float64()), lambda r: r.abuse(task)),
            (
                pa.field(f"decided_by_{task.name}", pa.string()),
                lambda r: (r.decided_by or {}).get(task.name),
            ),
        ]

    return [
        *(column for task in tasks for column in of_task(task)),
        (pa.field("found_spans", pa.list_(_SPAN)), lambda r: list(map(vars, r.spans or ()))),
        (pa.field("unknown_script", pa.bool_()), lambda r: r.unknown_script),
    ]


def _explained(cells: pa.Array, explain: _Explain, columns: Iterable[_Column]) -> list[pa.Array]:
    """The model's columns for some texts, and then the errors."""
    texts = _decoded(cells)
    errors = list(map(_error, texts))
    readable = [text for text, error in zip(texts, errors, strict=True) if not error]
    found = explain(readable)
    results = [None if error else next(found) for error in errors]
    return [
        *(pa.array([r and cell(r) for r in results], field.type) for field, cell in columns),
        pa.array(errors, pa.string()),
    ]


def _decoded(cells: pa.Array) -> list[str | None]:
    """Each cell's text. Spark lets a string hold any bytes, so broken UTF-8 must stop no job."""
    if pa.types.is_dictionary(cells.type):  # Arrow cannot decode a dictionary of string views.
        cells = cells.cast(pa.dictionary(cells.type.index_type, pa.large_binary()))
    return [
        None if cell is None else cell.decode(errors="surrogateescape")
        for cell in cells.cast(pa.large_binary()).to_pylist()
    ]


def _error(text: str | None) -> str | None:
    """It names no row, so that the answer does not depend on how a job divides its rows."""
    problem = "is null. Fill it in, or leave the row out." if text is None else text_problem(text)
    return problem and f"The text {problem}"


def _text_column(table: pa.Table | pa.RecordBatch, path: str) -> pa.Array:
    names = table.schema.names
    name, *inner = [path] if path in names else str(path).split(".")
    missing = (
        f"The table has no column {excerpt(str(path))}. Pass text_column, one of: {listing(names)}."
    )
    require(name in names, missing)
    require(names.count(name) == 1, f"The table has two columns named {excerpt(name)}. Rename one.")
    column = table.column(name)
    for key in inner:
        if not pa.types.is_struct(column.type) or column.type.get_field_index(key) < 0:
            raise OffspanError(missing)
        column = pc.struct_field(column, [key])
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    require(
        str(kind) in _TEXT_TYPES or pa.types.is_null(kind),
        f"The column {excerpt(path)} holds {kind}, not text. Name another with text_column.",
    )
    return column
