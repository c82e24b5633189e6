"""Parquet files, through the extra `parquet`."""

import json
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import MAX_FILE, TOO_BIG, RawRow
from data.tasks import NUMBER_OF


def parquet_records(path: Path) -> list[RawRow]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"{path} is a Parquet file; to read it, pip install pyarrow") from None
    try:
        table = pyarrow.parquet.read_table(path)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} can't be read as Parquet ({error}); fetch or save it again") from None
    if table.nbytes >= MAX_FILE:
        raise InputError(f"{path} {TOO_BIG}")
    rows = with_class_names(table.to_pylist(), table.schema.metadata)
    return [(f"{path}, row {n}", tuple(row), list(row.values())) for n, row in enumerate(rows)]


def with_class_names(rows: list[dict[str, Any]], metadata: dict[bytes, Any] | None) -> list[dict[str, Any]]:
    """Put each `ClassLabel`'s name in place of its number. `datasets` keeps the names in an Arrow schema's metadata."""
    stored = json.loads((metadata or {}).get(b"huggingface", "{}"))
    for column, kind in stored.get("info", {}).get("features", {}).items():
        if isinstance(kind, dict) and "names" in kind:
            name_of = dict(enumerate(kind["names"]))  # -1 has none: it is unlabelled
            for row in rows:
                if isinstance(row.get(column), int):
                    row[NUMBER_OF.format(column)] = row[column]
                    row[column] = name_of.get(row[column])
    return rows
