"""Parquet files."""

from collections.abc import Iterator
from typing import Any

from offspan.errors import OffspanError, first_line
from offspan.tables.contents import check_unpacked
from offspan.tables.records import Record, record_table
from offspan.tables.table import Table

_ROWS_AT_ONCE = 1024


def read_parquet(content: bytes, source: str) -> Table:
    """The file's columns. Rows are numbered from 1."""
    import pyarrow  # slow to import
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pyarrow.BufferReader(content))
        check_unpacked(source, cells=file.metadata.num_rows * len(file.schema_arrow))
        return record_table(_records(file, source), source)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise OffspanError(
            f"Cannot read the Parquet file {source}: {first_line(error)} Save it again."
        ) from error


def _records(file: Any, source: str) -> Iterator[Record]:
    size = line = 0
    for batch in file.iter_batches(_ROWS_AT_ONCE):
        size += batch.nbytes
        check_unpacked(source, size)
        for fields in batch.to_pylist():
            line += 1
            yield Record(line, fields)
