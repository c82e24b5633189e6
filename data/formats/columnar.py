"""Tables that are not text: Parquet files, and pandas, polars, Arrow and `datasets` tables in Python."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import Record
from data.tasks import NUMBER_OF, Row


def parquet_records(path: Path) -> list[Record]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"{path} is a Parquet file; to read it, pip install pyarrow") from None
    try:
        return python_records(pyarrow.parquet.read_table(path), str(path))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} can't be read as Parquet ({error}); fetch or save it again") from None


def plain(value: Any) -> Any:
    """A value of pandas, numpy or torch as Python's own. A missing one is None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, Mapping):
        return {key: plain(inner) for key, inner in value.items()}
    return [plain(inner) for inner in value] if isinstance(value, list | tuple) else value


def _class_names(table: Any) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column. `datasets` keeps them in its Arrow table's schema, and so in Parquet."""
    schema = getattr(table.data if hasattr(table, "features") and hasattr(table, "data") else table, "schema", None)
    stored = (getattr(schema, "metadata", None) or {}).get(b"huggingface", "{}")
    features = json.loads(stored).get("info", {}).get("features", {})
    return {column: kind["names"] for column, kind in features.items() if isinstance(kind, dict) and "names" in kind}


def python_records(table: Any, name: str) -> list[Record]:
    class_names = _class_names(table)
    if hasattr(table, "iloc"):  # pandas
        table = table.to_dict("records")
    elif hasattr(table, "to_dicts"):  # polars
        table = table.to_dicts()
    elif hasattr(table, "to_pylist"):  # Arrow
        table = table.to_pylist()
    rows = list(table) if isinstance(table, Iterable) else []
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise InputError(f"{name} must be a path, a table with rows, or a list with a dict for each example")
    records: list[Record] = []
    for n, given in enumerate(rows):
        row = {str(key): plain(value) for key, value in given.items()}
        for column, names in class_names.items():
            if isinstance(row.get(column), int):
                row[NUMBER_OF.format(column)] = row[column]
                row[column] = names[row[column]] if 0 <= row[column] < len(names) else None  # -1 is unlabelled
        records.append((given.where if isinstance(given, Row) else f"{name}, row {n}", tuple(row), list(row.values())))
    return records
