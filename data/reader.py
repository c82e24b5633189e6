"""From a user's files to a task's checked examples: each has an id, its fields as text, and its label as a name."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any
from unicodedata import normalize

from data.cli import InputError, note
from data.formats.records import SHEET_COLUMNS, read_rows
from data.formats.text import MAX_ROW, TOO_LONG, normalize_key
from data.labels import label_name, plain_name, unknown_label
from data.tasks import NUMBER_OF, EmptyChoice, Row, Task, check_item, offered

Files = Path | Sequence[Path]  # several files, or a folder, are one set
_ONE_LIST = "put all of a row's choices into one list for --choices, with a --label that says which is right"
_SEVERAL_LABELS = re.compile(
    r"""\[\s*['"{\d].*\]|\{\s*['"].*\}""", re.DOTALL
)  # a list or an object, as a cell holds it
_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".txt", ".parquet")


def files_of(given: Files) -> list[Path]:
    files = []
    for path in [given] if isinstance(given, Path) else given:
        inside = [x for x in sorted(path.glob("[!.]*")) if x.name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
        if path.is_dir() and not inside:
            raise InputError(f"{path} is a folder with no JSONL, JSON, CSV, TSV or Parquet file; check the path")
        files += inside or [path]
    return files


def stem(path: Path) -> str:
    """test.jsonl.gz is test."""
    return Path(path.name.removesuffix(".gz")).stem


def read_examples(path: Path, task: Task, label_map: Mapping[str, str] = {}, labelled: bool = True) -> list[Row]:
    """If `labelled`, rows without a label are skipped, and the others' labels must be the task's."""
    return read_task(path, task, label_map, labelled)[1]


def read_task(
    given: Files,
    task: Task,
    label_map: Mapping[str, str] = {},
    labelled: bool = True,
    columns: Sequence[str] | None = None,
    right: str | None = None,
    also: Sequence[str] = (),
) -> tuple[Task, list[Row]]:
    """`read_examples`, and the task with what the rows show of its choices: how many, and how labels count them.

    The field `right` is always the right choice. `also` are other fields that will be needed.
    """
    required, optional = fields_to_read(task, labelled and not right, also)
    files = files_of(given)
    parts = []
    for file in files:
        rows = read_rows(file, required, optional, columns or (), () if task.old_text_rules else task.fields)
        parts.append(_edits_if_sheet(rows, task.label, label_map, file))
    if len(files) > 1 or "file" in also:
        _tell_apart(files, parts)
    return check_rows(list(chain(*parts)), task, label_map, labelled, right, ", ".join(map(str, files[:3])))


def fields_to_read(task: Task, labelled: bool, also: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that a table must have, and those that it may."""
    optional = [task.label, *SHEET_COLUMNS, *also]
    if task.choice_list:  # listed choices may have scores in place of a label
        return [*task.context, task.choice_list], optional
    return [*task.fields, task.label] if labelled else [*task.fields], optional


def _edits_if_sheet(rows: list[Row], label: str, label_map: Mapping[str, str], source: object) -> list[Row]:
    """An edit sheet gives its edited examples. Other rows stay as they are."""
    columns = set(map(normalize_key, rows[0]))
    marks = [name in columns for name in SHEET_COLUMNS]
    marks += [any(f"edited_{name}" in columns for name in columns), str(rows[0].get("id")).startswith("edit-")]
    if sum(marks) < 2:  # any data may have one of them
        return rows
    from data.formats.sheet import from_sheet

    return from_sheet(rows, label, label_map, source)


def _tell_apart(files: list[Path], parts: list[list[Row]]) -> None:
    """Each row's `file` is its file's stem. If the files' ids clash, that stem goes in front of them too."""
    for part in parts:
        give_ids(part)
    ids_clash = not _is_unique(list(chain(*parts)), "id")
    stems_clash = len(set(map(stem, files))) < len(files)
    for file, part in zip(files, parts, strict=True):
        name = stem(file)
        for row in part:
            row.setdefault("file", name)
            if ids_clash:
                row["id"] = f"{file.as_posix() if stems_clash else name}/{row['id']}"


def check_rows(
    rows: list[Row], task: Task, label_map: Mapping[str, str], labelled: bool, right: str | None, source: str
) -> tuple[Task, list[Row]]:
    """The second half of `read_task`. Messages call the rows `source`."""
    rows = _edits_if_sheet(rows, task.label, label_map, source)  # if they were given in Python
    give_ids(rows)
    rows = _without_rejected(rows, task, source)
    _check_lengths(rows, (*task.fields, task.choice_list))
    present = ", ".join(rows[0])
    if right:
        if right not in task.choices:
            raise InputError(f"--right {right} must be one of the fields of --choices, as in --choices {right} another")
        for row in rows:
            row[task.label] = right
    if task.choice_list:
        from data.formats.choices import numbered_fields, spread_list

        most = max(spread_list(row, task.choice_list, task.label) for row in rows)
        fields = numbered_fields(max(most, len(task.target)))
        task = replace(task, target=fields, labels=fields)
    for row in rows:
        check_text(row, task)
    if labelled and not any(task.label in row for row in rows):
        or_right = ", or a choice that is always right with --right" if task.choices and not task.choice_list else ""
        raise InputError(f"{source}: no field {task.label!r} among: {present}; name yours with --label{or_right}")
    _name_labels(rows, task, label_map, labelled)
    if task.any_number_of_choices:
        from data.formats.choices import name_answers

        task = replace(task, first_index=name_answers(rows, task.target, task.first_index))
        empty = [row for row in rows if any(isinstance(row[field], EmptyChoice) for field in task.choices)]
        if empty:
            note(f"{empty[0].where}: {len(empty):,} rows have an empty choice, which counts as a choice")
    return task, _with_a_label(rows, task, source) if labelled else rows


def _check_lengths(rows: list[Row], fields: Sequence[str]) -> None:
    for row in rows:
        length = 0  # `sum` over a generator would be slower, which shows in a large file
        for field in fields:
            if field in row:
                length += len(str(row[field]))
        if length > MAX_ROW:
            raise InputError(f"{row.where}: {TOO_LONG}")


def _with_a_label(rows: list[Row], task: Task, source: str) -> list[Row]:
    kept = [row for row in rows if "label" in row]
    if not kept:
        raise InputError(f"{source}: no row has a label in {task.label!r}; name the right field with --label")
    for row in kept:
        if task.labels and row["label"] not in task.labels:
            raise InputError(f"{row.where}: {unknown_label(row['label'], task.labels)}")
    if len(kept) < len(rows):
        note(f"{source}: skipped {len(rows) - len(kept)} rows without a label")
    return kept


def _without_rejected(rows: list[Row], task: Task, source: str) -> list[Row]:
    """Annotation tools such as Prodigy keep the label that was proposed, beside what the annotator said of it."""
    verdicts = ("accept", "reject", "ignore")
    are_annotated = all(row.get("answer") in (*verdicts, None, "") for row in rows)
    if not are_annotated or "answer" in task.fields or any(row.get(task.label) in verdicts for row in rows):
        return rows
    kept = [row for row in rows if row.get("answer") not in ("reject", "ignore")]
    if not kept:
        raise InputError(f"{source}: every row is rejected, by its `answer`; give rows that were accepted")
    if len(kept) < len(rows):
        note(f"{source}: skipped {len(rows) - len(kept):,} rejected rows, whose `answer` is reject or ignore")
    return kept


def _label_of(value: Any, task: Task, label_map: Mapping[str, str], where: str) -> str:
    name = label_name(value, label_map, where)
    if task.any_number_of_choices:
        written = normalize("NFC", str(value)).strip()
        return written if written.lower() == name else name  # its case stays: CO and Co are two choices
    if name in task.labels:
        return name
    if _SEVERAL_LABELS.fullmatch(name):
        raise InputError(f"{where}: a label must be one name, not {name[:60]}; keep one label in each row")
    return next((label for label in task.labels if plain_name(label) == name), name)  # a run may spell 1 as 1.0


def _name_labels(rows: list[Row], task: Task, label_map: Mapping[str, str], labelled: bool) -> None:
    """Move each row's label to the key "label", as a name. An unlabelled row has no such key."""
    number_key = NUMBER_OF.format(task.label)
    names: dict[str, str] = {}  # by how a label is written, so that each is worked out once
    for row in rows:
        value = row.pop(task.label, None if labelled else row.get("label"))
        row.pop("label", None)
        number = str(row[number_key]) if number_key in row else None
        if number in label_map or (number in task.labels and value not in task.labels):
            value = number  # the user's map, or a saved model, goes by the classes' numbers and not their names
        written = repr(value)
        if written not in names:
            names[written] = _label_of(value, task, label_map, row.where)
        if names[written]:
            row["label"] = names[written]
        original = row.get("original")
        if isinstance(original, dict) and "label" in original:
            row["original"] = original | {"label": _label_of(original["label"], task, label_map, row.where)}


def _is_unique(rows: list[Row], key: str) -> bool:
    return len({str(row.get(key)) for row in rows}) == len(rows)


def give_ids(rows: list[Row]) -> None:
    """Ids are unique strings. A file without them takes its pairID or idx if unique, or else row-0, row-1, ..."""
    if not any("id" in row for row in rows):
        key = next((key for key in rows[0] if normalize_key(key) in ("pairid", "idx") and _is_unique(rows, key)), "")
        for n, row in enumerate(rows):
            row["id"] = row.get(key) if key else f"row-{n}"
    seen: dict[str, Row] = {}
    for row in rows:
        if not isinstance(row.get("id"), str | int) or not str(row["id"]).strip():
            raise InputError(f"{row.where}: the id is missing or is not text; give every row an id, or none")
        row["id"] = str(row["id"]).strip()
        first = seen.setdefault(row["id"], row)
        if first is not row:
            raise InputError(f"{row.where}: the id {row['id']!r} is also at {first.where}; make the ids unique")


def check_text(row: Row, task: Task) -> None:
    written = [field for field in task.choices if row.get(field) is not None]
    for field in task.fields:
        value = row.get(field)
        if not isinstance(value, str) or value.startswith("[{"):
            value = _as_text(row, field, task)
        text = normalize("NFC", value) if task.composes else value
        row[field] = text if task.keeps_spaces and not text.isspace() else text.strip()
    if task.is_copa:
        check_item(row)
    elif task.choices:
        # An empty choice is a choice, unless it only pads the row: it comes last, and the row has two without it.
        last = max([1, *(n for n, field in enumerate(task.choices) if row[field])])
        for field in task.choices[: last + 1]:
            if field in written and not row[field] and not task.old_text_rules:
                row[field] = EmptyChoice()
        if len(offered(row, task.choices)) < 2:
            raise InputError(f"{row.where}: it has fewer than two choices; write them, or remove the row")


def _as_text(row: Row, field: str, task: Task) -> str:
    """A null is empty, a number is its digits, a chat is its messages, and a list of sentences is one text."""
    from data.formats.nested import chat_text

    if field not in row and field not in task.choices[0 if task.choice_list else 2 :]:  # a row may have fewer choices
        for key, inner in row.items():
            if isinstance(inner, dict) and normalize_key(field) in map(normalize_key, inner):
                raise InputError(f"{row.where}: {field!r} is nested under {key!r}; name it {key}.{field}")
        raise InputError(f"{row.where}: no field {field!r} among: {', '.join(row)}; add it, or name yours by flag")
    value = chat_text(row.get(field), field in task.choices, row.where)
    if isinstance(value, list) and all(isinstance(sentence, str) for sentence in value):
        if field in task.choices and len(value) > 1:
            raise InputError(f"{row.where}: {field!r} is a list of several texts, and not one choice; {_ONE_LIST}")
        return " ".join(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | int | float):
        raise InputError(f"{row.where}: {field!r} is {str(value)[:40]}, not text; a dot reaches into it: {field}.NAME")
    return str(value)


def typed_example(pairs: Sequence[str], task: Task, flag: str) -> Row:
    """An example from the command line, as FIELD=TEXT FIELD=TEXT."""
    row = Row({"id": "example"} | dict(pair.split("=", 1) for pair in pairs if "=" in pair), flag)
    needed = task.context + task.target[:2] if task.multiple_choice else task.fields
    if not all("=" in pair for pair in pairs) or not row.keys() >= set(needed):
        raise InputError(f"{flag} must give " + " ".join(f"{field}='...'" for field in task.fields))
    check_text(row, task)
    return row
