"""From a user's file to a task's checked examples. Text is never retyped. Formats but JSON are in data/formats/."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.formats.text import MAX_ROW, TOO_LONG, Record, fold, read_lines
from data.labels import label_name, plain_name, unknown_label
from data.tasks import SHEET_COLUMNS, Row, Task, check_item, offered

STANDARD = ("id", "label", "heuristic", "subcase", "subset", "source", "original", "logits", "probs")
ALIASES = {"sentence1": "premise", "sentence2": "hypothesis", "gold_label": "label"}  # SNLI, MNLI, GLUE and HANS
ID_COLUMNS = ("pairid", "uid", "idx", "index")  # what a prediction file may call its id, in order of preference
HANS_CSV = {"pairid": "id", "gold_label": "prediction"}  # the official prediction file misnames its column


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Every row of a file. Keys that match a wanted name but for case or spaces take that name's spelling."""
    spelling = {fold(name): name for name in (*STANDARD, *optional, *required)}

    @cache
    def rename(keys: tuple[str, ...]) -> list[str]:
        folded = [fold(key) for key in keys]
        is_hans_csv = "prediction" in required and "pairid" in folded and not {"sentence1", "premise"} & set(folded)
        known = ALIASES | {"gold_label": HANS_CSV["gold_label"]} if is_hans_csv else ALIASES
        if is_hans_csv and "id" in required:
            known = ALIASES | HANS_CSV
        aliases = {old: spelling[new] for old, new in known.items() if new in spelling and new not in folded}
        return [spelling.get(low) or aliases.get(low, key) for key, low in zip(keys, folded, strict=True)]

    lines = read_lines(path)
    first = next((line.lstrip()[0] for line in lines if line.strip()), "")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    seems_json = (first == "[" or suffixes & {".json", ".jsonl"}) and not suffixes & {".csv", ".tsv"}
    is_json = first == "{" or seems_json
    records: Iterable[Record] = ()
    if is_json:
        records = json_records(path, lines, is_array=first == "[")
    elif first:
        from data.formats.delimited import table_records

        records = table_records(path, lines, required, rename)
    lines_are_short = first == "{" and max(map(len, lines)) <= MAX_ROW  # and so are the rows, which are one line each
    rows = []
    for where, keys, values in records:
        names = rename(keys)
        row = Row(zip(names, values, strict=True), where)
        twice = [name for name in spelling.values() if names.count(name) > 1] if len(row) < len(names) else []
        if twice:
            raise InputError(f"{where}: two fields are called {twice[0]!r}; rename one")
        if not lines_are_short and sum(len(value) for value in values if isinstance(value, str)) > MAX_ROW:
            raise InputError(f"{where}: {TOO_LONG}")
        rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows; give a JSONL, JSON, CSV or TSV file with examples in it")
    if is_json:
        _check_shape(path, rows, required)
    return rows


def _check_shape(path: Path, rows: list[Row], required: Sequence[str]) -> None:
    """Name the shape of JSON that is valid, but is not a record for each example."""
    first = rows[0]
    absent = [name for name in required if name not in first]
    if len(rows) == 1 and (absent or not required or all(isinstance(x, list | dict) for x in first.values())):
        _refuse_table_in_one_object(path, first)
    for key, value in first.items():
        if isinstance(value, dict) and key != "original" and set(map(fold, absent)) & set(map(fold, value)):
            remedy = "save one flat object for each example, with its text and label at the top level"
            raise InputError(f"{first.where}: the fields are nested under {key!r}; {remedy} (Label Studio: JSON-MIN)")


def _refuse_table_in_one_object(path: Path, value: dict[str, Any]) -> None:
    with_pandas = "save it as records, with pandas' to_json(orient='records')"
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        raise InputError(f"{path} is a JSON table split into columns and data; {with_pandas}")
    for key, inner in value.items():
        if isinstance(inner, list) and inner and all(isinstance(item, dict) for item in inner):
            raise InputError(f"{path} has its records wrapped in {key!r}; save that list of records alone")
    if value and all(isinstance(inner, list | dict) for inner in value.values()):
        raise InputError(f"{path} is JSON laid out by column or by key; {with_pandas}")


def _refuse_indented_object(path: Path, lines: list[str]) -> None:
    """A line that is not JSON may be part of one valid object, which is then the true cause."""
    try:
        value = json.loads("".join(lines))
    except (ValueError, RecursionError):
        return
    if isinstance(value, dict):
        _refuse_table_in_one_object(path, value)
        raise InputError(f"{path} is one JSON object over several lines; give one record a line, or an array of them")


def json_records(path: Path, lines: list[str], is_array: bool) -> Iterator[Record]:
    for n, text in enumerate(["".join(lines)] if is_array else lines):
        if not text.strip():
            continue
        if len(text) > 8 * MAX_ROW and not is_array and len(lines) > 1:  # too long even if it is all escapes
            raise InputError(f"{path}:{n + 1}: {TOO_LONG}")
        try:
            value = json.loads(text.lstrip("\ufeff").rstrip())
            if "\\ud" in text.lower():
                json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair can't be written or tokenized
        except (ValueError, RecursionError) as error:
            if not isinstance(error, UnicodeError):
                _refuse_indented_object(path, lines)
            line, cause = n + getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise InputError(f"{path}:{line}: broken JSON ({cause}); give one object a line, or one array") from None
        for item, record in enumerate(value if is_array else [value], 1):
            where = f"{path}, item {item}" if is_array else f"{path}:{n + 1}"
            if not isinstance(record, dict):
                raise InputError(f'{where}: not a JSON object; write each example as {{"field": "text", ...}}')
            yield where, tuple(record), list(record.values())


def read_examples(path: Path, task: Task, label_map: Mapping[str, str] = {}, labelled: bool = True) -> list[Row]:
    """A file's checked examples. If `labelled`, rows without a label are skipped and the others' must be the task's."""
    return read_task(path, task, label_map, labelled)[1]


def needed_fields(task: Task, labelled: bool) -> list[str]:
    fields = [*task.context, task.choice_list] if task.choice_list else [*task.fields]
    return [*fields, task.label] if labelled else fields


def read_task(
    path: Path, task: Task, label_map: Mapping[str, str] = {}, labelled: bool = True
) -> tuple[Task, list[Row]]:
    """`read_examples`, and the task with what the file shows of its choices: how many, and how labels count them."""
    rows = read_rows(path, needed_fields(task, labelled), [task.label, *SHEET_COLUMNS])
    if "original_id" in rows[0] and "original_label" in rows[0]:
        from data.formats.sheet import from_sheet

        rows = from_sheet(rows, path)
    return check_rows(rows, task, label_map, labelled, str(path))


def check_rows(
    rows: list[Row], task: Task, label_map: Mapping[str, str], labelled: bool, source: str
) -> tuple[Task, list[Row]]:
    """Give each row an id, its fields as text, and its label as a name under "label"."""
    give_ids(rows)
    if labelled and not any(task.label in row for row in rows):
        raise InputError(f"{source}: no field {task.label!r} among: {', '.join(rows[0])}; name yours with --label")
    if task.any_number_of_choices:
        from data.formats import choices
    if task.choice_list:
        most = max(choices.spread_list(row, task.choice_list) for row in rows)
        fields = choices.numbered_fields(max(most, len(task.target)))
        task = replace(task, target=fields, labels=fields)
    for row in rows:
        check_text(row, task)
        _name_label(row, task, label_map, labelled)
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


def _name_label(row: Row, task: Task, label_map: Mapping[str, str], labelled: bool) -> None:
    def name_of(value: Any) -> str:
        name = label_name(value, label_map, row.where)
        if name in task.labels or task.multiple_choice:
            return name
        return next((label for label in task.labels if plain_name(label) == name), name)  # a run may spell 1 as 1.0

    value = row.pop(task.label, None if labelled else row.get("label"))
    row.pop("label", None)
    label = name_of(value)
    if label:
        row["label"] = label
    original = row.get("original")
    if isinstance(original, dict) and "label" in original:
        row["original"] = original | {"label": name_of(original["label"])}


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
        if isinstance(value, str):
            row[field] = value.strip()
            continue
        is_blank = value is None or (isinstance(value, float) and math.isnan(value))
        if is_blank and field in (task.choices if task.choice_list else task.choices[2:]):
            value = ""  # this row has fewer choices than others
        elif field not in row:
            raise InputError(f"{row.where}: no field {field!r} among: {', '.join(row)}; add it, or name yours by flag")
        elif is_blank or not isinstance(value, int | float):
            raise InputError(f'{row.where}: {field!r} is {str(value)[:40]}, not text; write "" for an empty field')
        row[field] = str(value).strip()
    if task.is_copa:
        check_item(row)
    elif task.multiple_choice and len(offered(row, task.target)) < 2:
        raise InputError(f"{row.where}: it has fewer than two choices; write them, or remove the row")


def typed_example(pairs: Sequence[str], task: Task, flag: str) -> Row:
    """An example from the command line, as FIELD=TEXT FIELD=TEXT."""
    row = Row({"id": "example"} | dict(pair.split("=", 1) for pair in pairs if "=" in pair), flag)
    needed = task.context + task.target[:2] if task.multiple_choice else task.fields
    if not all("=" in pair for pair in pairs) or not row.keys() >= set(needed):
        raise InputError(f"{flag} must give " + " ".join(f"{field}='...'" for field in task.fields))
    check_text(row, task)
    return row
