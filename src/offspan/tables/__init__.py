"""The one reader of tables: CSV, TSV, JSON, XLSX and Parquet, with every cell as a string."""

from offspan.tables.formats import TableFile, open_table_file, read_table, table_in_memory
from offspan.tables.table import Row, RowError, Table, fold_name

__all__ = [
    "Row",
    "RowError",
    "Table",
    "TableFile",
    "fold_name",
    "open_table_file",
    "read_table",
    "table_in_memory",
]
