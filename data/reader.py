"""From a user's file to a task's checked examples. Text is never retyped. Formats but JSON are in data/formats/."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.formats.text import MAX_ROW, TOO_LONG, Header, Record, fold, read_lines
from data.labels import label_name, plain_name, unknown_label
from data.tasks import NUMBER_OF, SHEET_COLUMNS, Row, Task, check_item, offered

STANDARD = ("id", "label", "heuristic", "subcase", "subset", "source", "original", "logits", "probs")
ALIASES = {"sentence1": "premise", "sentence2": "hypothesis", "gold_label": "label"}  # SNLI, MNLI, GLUE and HANS
ID_COLUMNS = ("pairid", "uid", "idx", "index")  # what a prediction file may call its id, in order of preference
HANS_CSV = {"pairid": "id", "gold_label": "prediction"}  # the official prediction file misnames its column


Files = Path | Sequence[Path]  # several files, or a folder, are one set
_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".txt", ".parquet")


def files_of(given: Files) -> list[Path]:
    files = []
    for path in [given] if isinstance(given, Path) else given:
        inside = [x for x in sorted(path.glob("[!.]*")) if x.name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
        if path.is_dir() and not inside:
            raise InputError(f"{path} is a folder with no JSONL, JSON, CSV, TSV or Parquet file; check the path")
        files += inside or [path]
    return files


def _renamer(required: Sequence[str], optional: Sequence[str]) -> Callable[[Header], list[str]]:
    """Keys that match a wanted name but for case or spaces take that name's spelling."""
    wanted = (*STANDARD, *optional, *required)
    spelling = {fold(name): name for name in (*wanted, *map(NUMBER_OF.format, wanted))}

    @cache
    def rename(keys: Header) -> list[str]:
        folded = [fold(key) for key in keys]
        is_hans_csv = "prediction" in required and "pairid" in folded and not {"sentence1", "premise"} & set(folded)
        known = ALIASES | {"gold_label": HANS_CSV["gold_label"]} if is_hans_csv else ALIASES
        if is_hans_csv and "id" in required:
            known = ALIASES | HANS_CSV
        aliases = {old: spelling[new] for old, new in known.items() if new in spelling and new not in folded}
        # Two keys that differ only in case stay apart if the user has named both.
        exact = {key: key for key in keys if key in (*optional, *required)}
        return [exact.get(k) or spelling.get(low) or aliases.get(low, k) for k, low in zip(keys, folded, strict=True)]

    return rename


def read_rows(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), columns: Sequence[str] = ()
) -> list[Row]:
    """Every row of a file. `columns` stand in for a table's header."""
    if path.suffix.lower() == ".parquet" and path.is_file():
        from data.formats.columnar import parquet_records

        return as_rows(parquet_records(path), required, optional)
    lines = read_lines(path)
    first = next((line.lstrip()[0] for line in lines if line.strip()), "")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    seems_json = (first == "[" or suffixes & {".json", ".jsonl"}) and not suffixes & {".csv", ".tsv"}
    records: Iterable[Record] = ()
    if first == "{" or seems_json:
        records = json_records(path, lines, first == "[", required)
    elif first:
        from data.formats.delimited import table_records

        records = table_records(path, lines, required, _renamer(required, optional), columns)
    rows = as_rows(records, required, optional)
    if not rows:
        raise InputError(f"{path} has no rows; give a JSONL, JSON, CSV or TSV file with examples in it")
    has_short_lines = len(rows) <= len(lines) and max(map(len, lines)) <= MAX_ROW and first == "{"
    for row in () if has_short_lines else rows:
        if sum(len(value) for value in row.values() if isinstance(value, str)) > MAX_ROW:
            raise InputError(f"{row.where}: {TOO_LONG}")
    return rows


def as_rows(records: Iterable[Record], required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Records of any format, with the wanted fields under the wanted names."""
    rename = _renamer(required, optional)
    dotted = [name for name in (*required, *optional) if "." in name]
    rows = []
    for where, keys, values in records:
        names = rename(keys)
        row = Row(zip(names, values, strict=True), where)
        twice = [x for x in (*STANDARD, *optional, *required) if names.count(x) > 1] if len(row) < len(names) else []
        if twice:
            raise InputError(f"{where}: two fields are called {twice[0]!r}; rename one")
        for name in dotted:
            if name not in row:  # a field that is really called so wins
                from data.formats.nested import reach

                reach(row, name)
        rows.append(row)
    return rows


def _parse(path: str, text: str, line: int) -> Any:
    try:
        value = json.loads(text.lstrip("\ufeff").rstrip())
        if "\\u" in text and "\\ud" in text.lower():
            json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair can't be written or tokenized
    except (ValueError, RecursionError) as error:
        where, cause = f"{path}:{line + getattr(error, 'lineno', 1)}", getattr(error, "msg", error)
        raise InputError(f"{where}: broken JSON ({cause}); give one object a line, or one array") from None
    return value


def json_records(path: Path, lines: list[str], is_array: bool, required: Sequence[str] = ()) -> Iterator[Record]:
    """An object on each line; or one value over all the lines: an array of them, or an object that wraps one."""
    name = str(path)
    filled = list(islice(filter(str.strip, lines), 2))
    is_one_value = is_array or len(filled) == 1 or (filled and not filled[0].rstrip().endswith("}"))
    for n, text in enumerate(["".join(lines)] if is_one_value else lines):
        if not text.strip():
            continue
        if len(text) > 8 * MAX_ROW and not is_one_value:  # too long even if it is all escapes
            raise InputError(f"{path}:{n + 1}: {TOO_LONG}")
        value = _parse(name, text, n)
        if isinstance(value, dict) and not is_one_value:
            yield f"{name}:{n + 1}", tuple(value), list(value.values())
            continue
        if is_one_value and isinstance(value, dict) and not _is_a_record(value, required):
            from data.formats.nested import unwrapped

            value = unwrapped(path, value) or value
        is_list = is_one_value and isinstance(value, list)
        for item, record in enumerate(value if is_list else [value], 1):
            where = f"{path}, item {item}" if is_list else f"{path}:{n + 1}"
            if not isinstance(record, dict):
                raise InputError(f'{where}: not a JSON object; write each example as {{"field": "text", ...}}')
            yield where, tuple(record), list(record.values())


def _is_a_record(value: dict[str, Any], required: Sequence[str]) -> bool:
    keys = {fold(key) for key in value}
    has_the_fields = required and all({fold(name), fold(name).partition(".")[0]} & keys for name in required)
    return bool(has_the_fields) and not all(isinstance(inner, list | dict) for inner in value.values())


def read_examples(path: Path, task: Task, label_map: Mapping[str, str] = {}, labelled: bool = True) -> list[Row]:
    """A file's checked examples. If `labelled`, rows without a label are skipped and the others' must be the task's."""
    return read_task(path, task, label_map, labelled)[1]


def needed_fields(task: Task, labelled: bool) -> list[str]:
    fields = [*task.context, task.choice_list] if task.choice_list else [*task.fields]
    return [*fields, task.label] if labelled and not task.choice_list else fields  # listed choices may have scores


def read_task(
    path: Any,
    task: Task,
    label_map: Mapping[str, str] = {},
    labelled: bool = True,
    *,
    columns: Sequence[str] = (),
    right: str | None = None,
    also: Sequence[str] = (),
    name: str = "the table",
) -> tuple[Task, list[Row]]:
    """`read_examples`, and the task with what the rows show of its choices: how many, and how labels count them.

    `path` is `Files`, or a table in Python, which messages call `name`. The field `right` is always the right
    choice. `also` are other fields that will be needed.
    """
    required = needed_fields(task, labelled and not right)
    optional = [task.label, *SHEET_COLUMNS, *also]
    if isinstance(path, Path) or (isinstance(path, list | tuple) and path and isinstance(path[0], Path)):
        files = files_of(path)
        name = str(path) if isinstance(path, Path) else ", ".join(map(str, path[:3]))
        parts = [read_rows(file, required, optional, columns) for file in files]
        rows = _as_one_set(files, parts, name_files=len(files) > 1 or "file" in also)
    else:
        from data.formats.columnar import python_records

        rows = as_rows(python_records(path, name), required, optional)
    if "original_id" in rows[0] and "original_label" in rows[0]:
        from data.formats.sheet import from_sheet

        rows = from_sheet(rows, Path(name))
    if right and right not in task.choices:
        raise InputError(f"--right {right} must be one of the fields of --choices, as in --choices {right} another")
    for row in rows if right else ():
        row[task.label] = right
    return check_rows(rows, task, label_map, labelled, name)


def _as_one_set(files: list[Path], parts: list[list[Row]], name_files: bool) -> list[Row]:
    """Each row's `file` is its file's stem. If the files' ids clash, that stem goes in front of them too."""
    stems = [Path(file.name.removesuffix(".gz")).stem for file in files]
    for stem, part in zip(stems, parts, strict=True) if name_files else ():
        for row in part:
            row.setdefault("file", stem)
    if len(parts) == 1:
        return parts[0]
    for part in parts:
        give_ids(part)
    rows = list(chain(*parts))
    if not _is_unique(rows, "id"):
        prefixes = stems if len(set(stems)) == len(stems) else [file.as_posix() for file in files]
        for prefix, part in zip(prefixes, parts, strict=True):
            for row in part:
                row["id"] = f"{prefix}/{row['id']}"
    return rows


def check_rows(
    rows: list[Row], task: Task, label_map: Mapping[str, str], labelled: bool, source: str
) -> tuple[Task, list[Row]]:
    """Give each row an id, its fields as text, and its label as a name under "label"."""
    give_ids(rows)
    present = ", ".join(rows[0])
    if task.any_number_of_choices:
        from data.formats import choices
    if task.choice_list:
        most = max(choices.spread_list(row, task.choice_list, task.label) for row in rows)
        fields = choices.numbered_fields(max(most, len(task.target)))
        task = replace(task, target=fields, labels=fields)
    if labelled and not any(task.label in row for row in rows):
        check_text(rows[0], task)
        or_right = ", or a choice that is always right with --right" if task.choices and not task.choice_list else ""
        raise InputError(f"{source}: no field {task.label!r} among: {present}; name yours with --label{or_right}")
    _note_rejected(rows, task, source)
    for row in rows:
        check_text(row, task)
    _name_labels(rows, task, label_map, labelled)
    if task.any_number_of_choices:
        task = replace(task, first_index=choices.name_answers(rows, task.target, task.first_index))
    if not labelled:
        return task, rows
    kept = [row for row in rows if "label" in row]
    if not kept:
        raise InputError(f"{source}: no row has a label in {task.label!r}; name the right field with --label")
    for row in kept:
        if task.labels and row["label"] not in task.labels:
            raise InputError(f"{row.where}: {unknown_label(row['label'], task.labels)}")
    if len(kept) < len(rows):
        note(f"{source}: skipped {len(rows) - len(kept)} rows without a label")
    return task, kept


def _note_rejected(rows: list[Row], task: Task, source: str) -> None:
    """Annotation tools such as Prodigy keep the label that was proposed, beside what the annotator said of it."""
    if rows[0].get("answer") in ("accept", "reject", "ignore") and "answer" not in (task.label, *task.fields):
        refused = sum(row.get("answer") in ("reject", "ignore") for row in rows)
        if refused:
            cause = (
                f"in {refused:,} rows the field `answer` is reject or ignore, yet they count as examples of their label"
            )
            note(f"warning: {source}: {cause}; keep only the rows whose `answer` is accept")


def _label_of(value: Any, task: Task, label_map: Mapping[str, str], where: str) -> str:
    name = label_name(value, label_map, where)
    if task.any_number_of_choices and isinstance(value, str):
        is_as_written = name == value.strip().lower()
        return value.strip() if is_as_written else name  # its case stays: CO and Co are two choices
    if name in task.labels or task.multiple_choice:
        return name
    return next((label for label in task.labels if plain_name(label) == name), name)  # a run may spell 1 as 1.0


def _name_labels(rows: list[Row], task: Task, label_map: Mapping[str, str], labelled: bool) -> None:
    number_key = NUMBER_OF.format(task.label)
    name_of: dict[str, str] = {}
    for row in rows:
        value = row.get(task.label, None if labelled else row.get("label"))
        number = str(row[number_key]) if number_key in row else None
        if number in label_map or (number in task.labels and value not in task.labels):
            value = number  # the user's map, or a saved model, goes by the classes' numbers and not their names
        key = repr(value)
        if key not in name_of:
            name_of[key] = _label_of(value, task, label_map, row.where)
        if task.label != "label" or not name_of[key] or next(reversed(row)) != "label":  # the label goes last
            row.pop(task.label, None)
            row.pop("label", None)
        if name_of[key]:
            row["label"] = name_of[key]
        original = row.get("original")
        if isinstance(original, dict) and "label" in original:
            row["original"] = original | {"label": _label_of(original["label"], task, label_map, row.where)}


def _is_unique(rows: list[Row], key: str) -> bool:
    return len({str(row.get(key)) for row in rows}) == len(rows)


def give_ids(rows: list[Row]) -> None:
    """Ids are unique strings. A file without them takes its pairID or idx if unique, or else row-0, row-1, ..."""
    if not any("id" in row for row in rows):
        keys = [key for key in rows[0] if fold(key) in ("pairid", "idx")]
        key = next((key for key in keys if _is_unique(rows, key)), "")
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
    for field in task.fields:
        value = row.get(field)
        if not isinstance(value, str) or value.startswith("[{"):
            value = _as_text(row, field, task)
        row[field] = value.strip()
    if task.is_copa:
        check_item(row)
    elif task.choices and len(offered(row, task.choices)) < 2:
        raise InputError(f"{row.where}: it has fewer than two choices; write them, or remove the row")


def _as_text(row: Row, field: str, task: Task) -> str:
    """A null is empty, a number is its digits, and a chat is its messages."""
    from data.formats.nested import chat_text

    may_be_absent = field in (task.choices if task.choice_list else task.choices[2:])  # fewer choices than others
    if field not in row and not may_be_absent:
        holders = [key for key, inner in row.items() if isinstance(inner, dict) and fold(field) in map(fold, inner)]
        if holders:
            raise InputError(f"{row.where}: {field!r} is nested under {holders[0]!r}; name it {holders[0]}.{field}")
        raise InputError(f"{row.where}: no field {field!r} among: {', '.join(row)}; add it, or name yours by flag")
    value = chat_text(row.get(field), last_only=field in task.choices)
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
