"""Rows that are given in Python: lists of dicts, and pandas, polars, Arrow and `datasets` tables."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from data.cli import InputError
from data.formats.parquet import with_class_names
from data.formats.text import RawRow
from data.tasks import Row


def plain(value: Any) -> Any:
    """A value of pandas, numpy or torch as Python's own. A missing one is None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, Mapping):
        return {key: plain(inner) for key, inner in value.items()}
    return [plain(inner) for inner in value] if isinstance(value, list | tuple) else value


def python_records(table: Any, name: str) -> list[RawRow]:
    """`name` is what messages call the table."""
    arrow = table.data if hasattr(table, "features") and hasattr(table, "data") else table
    metadata = getattr(getattr(arrow, "schema", None), "metadata", None)
    if hasattr(table, "iloc"):  # pandas
        table = table.to_dict("records")
    elif hasattr(table, "to_dicts"):  # polars
        table = table.to_dicts()
    elif hasattr(table, "to_pylist"):  # Arrow
        table = table.to_pylist()
    given = list(table) if isinstance(table, Iterable) else []
    if not given or not all(isinstance(row, Mapping) for row in given):
        raise InputError(f"{name} must be a path, a table with rows, or a list with a dict for each example")
    rows = [{str(key): plain(value) for key, value in row.items()} for row in given]
    records: list[RawRow] = []
    for n, row in enumerate(with_class_names(rows, metadata)):
        where = given[n].where if isinstance(given[n], Row) else f"{name}, row {n}"
        records.append((where, tuple(row), list(row.values())))
    return records
