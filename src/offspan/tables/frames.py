"""Tables in memory. Their libraries are never imported: each is known by its methods."""

from collections.abc import Iterable
from typing import Any


def records_in_memory(data: Any) -> Iterable[Any]:
    """A dictionary for each row of a pandas, polars or Arrow table. Other data stays as it is."""
    records: Iterable[Any] = data
    if hasattr(data, "to_pylist"):
        records = data.to_pylist()
    elif hasattr(data, "to_dicts"):
        records = data.to_dicts()
    elif hasattr(data, "to_dict"):
        records = data.to_dict("records")
    return records
