"""Tables that are in memory already: pandas and polars frames, and lists of dicts."""

from collections.abc import Mapping
from typing import Any


def records_of(table: Any) -> list[Mapping[Any, Any]] | None:
    """The rows of a frame or a list of dicts; None for anything else, such as a path."""
    if hasattr(table, "to_dicts"):
        return list(table.to_dicts())
    if hasattr(table, "to_dict") and hasattr(table, "columns"):
        is_indexed = any(name is not None for name in table.index.names) and not set(table.index.names) & set(table)
        return list((table.reset_index() if is_indexed else table).to_dict("records"))
    if isinstance(table, list | tuple) and any(isinstance(row, Mapping) for row in table):
        return list(table)
    return None
