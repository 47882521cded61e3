"""Parquet files."""

from offspan.errors import OffspanError, first_line, naming_missing_libraries
from offspan.tables.contents import check_unpacked
from offspan.tables.json_values import Value

_ROWS_AT_ONCE = 1024


@naming_missing_libraries("To read Parquet files, run `pip install pyarrow`.")
def read_parquet(content: bytes, source: str) -> list[Value]:
    """The file's rows, each as an object."""
    import pyarrow  # slow to import
    from pyarrow.parquet import ParquetFile

    values, size = [], 0
    try:
        file = ParquetFile(pyarrow.BufferReader(content))
        check_unpacked(source, cells=file.metadata.num_rows * len(file.schema_arrow))
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            check_unpacked(source, size := size + batch.nbytes)
            values += [Value(0, fields) for fields in batch.to_pylist()]
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise OffspanError(
            f"Cannot read the Parquet file {source}: {first_line(error)} Save it again."
        ) from error
    return values
