"""Tables in memory. Their libraries are never imported: each is known by its methods."""

from collections.abc import Iterable
from typing import Any

from offspan.errors import require


def records_in_memory(data: Any) -> Iterable[Any]:
    """A dictionary for each row of a pandas, polars or Arrow table. Other data stays as it is."""
    # Of two columns with one name, a dictionary would keep only the last.
    names = list(map(str, getattr(data, "column_names", getattr(data, "columns", ()))))
    require(len(set(names)) == len(names), "The table has two columns with one name. Rename one.")
    records: Iterable[Any] = data
    if hasattr(data, "to_pylist"):
        records = data.to_pylist()
    elif hasattr(data, "to_dicts"):
        records = data.to_dicts()
    elif hasattr(data, "to_dict"):
        records = data.to_dict("records")
    return records
