"""Reading the user's data, and ordering choices whose place in the file would give the answer away."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.formats.records import as_rows
from data.reader import check_rows, fields_to_read, files_of, read_task
from data.sampling import split_by_context, stable_hash
from data.tasks import OWN_NAMES, Row, Task, offered, with_labels
from extras.audit.python_tables import python_records

Rows = str | os.PathLike[str] | Iterable[Any]  # a path, several paths, a table, or dicts
# These end the id of a row whose choices were put in another order: by its texts, or in version 0.3 by its id.
MIXED, ORDERED = "#mixed", "#ordered"
FIELD_IN_FILE = "fields in the file"  # such a row's key for where each of its choices came from


def files_in(source: Any) -> list[Path]:
    """None at all, for rows that are given in Python."""
    several = source if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(path, str | os.PathLike) for path in several)
    return files_of([Path(path) for path in several]) if are_paths else []


def read_both(
    train: Rows,
    test: Rows | None,
    task: Task,
    label_map: Mapping[str, str],
    columns: Sequence[str],
    right: str | None,
    also: Sequence[str],
) -> tuple[Task, list[Row], list[Row]]:
    """The task with its labels, the training rows and the test rows. The options are those of `read_task`."""

    def read(source: Rows, task: Task, name: str) -> tuple[Task, list[Row]]:
        if files_in(source):
            task, rows = read_task(files_in(source), task, label_map, True, columns, right, also)
        else:
            records = as_rows(python_records(source, name), *fields_to_read(task, not right, also))
            task, rows = check_rows(records, task, label_map, True, right, name)
        return task, _with_a_real_choice(rows, task) if task.choices else rows

    task, train_rows = read(train, task, "train")
    task = with_labels(task, train_rows, [*files_in(train), Path("train")][0])
    if test is None:
        return task, train_rows, []
    # The test labels are checked later, since they may be two-way where training's are three-way.
    test_task, test_rows = read(test, replace(task, labels=task.choices), "test")
    return test_task if task.choices else task, train_rows, test_rows


def _with_a_real_choice(rows: list[Row], task: Task) -> list[Row]:
    kept = [row for row in rows if len({row[field] for field in offered(row, task.choices)}) > 1]
    if not kept:
        raise InputError(f"{rows[0].where}: every row's choices are the same text; name other fields with --choices")
    if len(kept) < len(rows):
        note(f"In {len(rows) - len(kept):,} of {len(rows):,} rows all choices are the same text. They are left out.")
    return kept


def mixed(row: Row, task: Task, ending: str) -> Row:
    """The row with its choices in a random order of its own, and with `ending` on its id."""
    fields = offered(row, task.choices)
    key = row["id"] if ending == ORDERED else [row.get(field, "").strip() for field in task.fields]
    moved_to = dict(zip(fields, sorted(fields, key=lambda field: stable_hash(key, field)), strict=True))
    result = row.replaced({new: row[old] for old, new in moved_to.items()})
    result.update({"id": row["id"] + ending, "label": moved_to[row["label"]]})
    result[FIELD_IN_FILE] = {new: old for old, new in moved_to.items()}
    result.pop(OWN_NAMES, None)
    return result


def name_in_file(row: Row, field: str) -> str:
    """What the user's file calls the field that holds this text now."""
    return str(row.get(FIELD_IN_FILE, {}).get(field, field))


def fifth_aside(rows: list[Row], task: Task, seed: int) -> tuple[list[Row], list[Row]]:
    rest, fifth = split_by_context(rows, task, max(1, len(rows) // 5), seed)
    if not fifth:
        raise InputError(f"{rows[0].where}: every row has the same context; name the field that varies with --context")
    return rest, fifth
