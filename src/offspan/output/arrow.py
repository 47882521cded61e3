"""Results as Arrow columns, beside the input's own. Spark and Ray pass tables in this form."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from offspan.errors import OffspanError, excerpt, listing, naming_missing_libraries, require
from offspan.output.kept_columns import name_beside
from offspan.schema import Result, Task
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

_Column = tuple[pa.Field, Callable[[Result], object]]
"""One of the model's columns, and how to get its cell from a result that has no error."""


class Model(Protocol):
    """What this module needs of a `Predictor`."""

    @property
    def tasks(self) -> Sequence[Task]: ...

    @property
    def iter_explain(self) -> Callable[..., Iterator[Result]]: ...


def table_schema(model: Model, input_schema: pa.Schema) -> pa.Schema:
    """The schema that `explain_table` gives for a table with this one, whatever its rows.

    An input column that has the name of one of the model's gets `input_` before its name.
    """
    require(
        isinstance(input_schema, pa.Schema),
        f"Expected a pyarrow.Schema, but got a {_kind(input_schema)}. Pass a table's `.schema`, "
        "or in Spark `frame.limit(0).toArrow().schema`.",
    )
    ours = [*(field for field, _ in _columns(model.tasks)), pa.field("error", pa.string())]
    taken = {field.name.casefold() for field in ours}  # Spark ignores the letter case of names.
    names = [name_beside(name, taken, input_schema.names) for name in input_schema.names]
    theirs = [field.with_name(name) for field, name in zip(input_schema, names, strict=True)]
    # pandas keeps each column's type there, under a name that may now be the model's.
    metadata = input_schema.metadata if names == input_schema.names else None
    return pa.schema([*theirs, *ours], metadata)


def explain_table(
    model: Model, table: pa.Table | pa.RecordBatch, text_column: str = "text", **options: Any
) -> pa.Table | pa.RecordBatch:
    """The same rows in the same kind of table, with the model's columns after the input's.

    Those are `predicted_TASK`, `score_TASK` and `decided_by_TASK` for each task, `found_spans` and
    `error`. Where a text is null or cannot be read, `error` says why and the others are null.

    Args:
        text_column: A column's name, or a dotted path into a struct column.
        options: Those of `Predictor.explain`, except `words` and `errors`.
    """
    require(
        isinstance(table, pa.Table | pa.RecordBatch),
        f"Expected a pyarrow Table or RecordBatch, but got a {_kind(table)}. Convert it with "
        "pyarrow.table(), or pass batch_format='pyarrow' to Ray.",
    )
    unsupported = options.keys() & {"words", "errors"}
    require(not unsupported, f"explain_table does not take {listing(sorted(unsupported))}.")
    texts, columns = _text_column(table, text_column), _columns(model.tasks)
    # A table with no rows is one part too, so that its columns have types and options are checked.
    starts = range(0, max(len(texts), 1), _ROWS_AT_ONCE)
    parts = [
        _explained(texts.slice(start, _ROWS_AT_ONCE), model, columns, options) for start in starts
    ]
    join = pa.chunked_array if isinstance(table, pa.Table) else pa.concat_arrays
    arrays = [*table.columns, *(join(list(pieces)) for pieces in zip(*parts, strict=True))]
    return type(table).from_arrays(arrays, schema=table_schema(model, table.schema))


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
    ]


def _explained(
    cells: pa.Array, model: Model, columns: Iterable[_Column], options: dict[str, Any]
) -> list[pa.Array]:
    """The model's columns for some texts, and then the errors."""
    texts = _decoded(cells)
    errors = list(map(_error, texts))
    readable = [text for text, error in zip(texts, errors, strict=True) if not error]
    found = model.iter_explain(readable, **options)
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


def _kind(value: object) -> str:
    return type(value).__name__
