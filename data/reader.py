"""The one reader of users' files: JSONL, a JSON array, CSV or TSV, as people save them. Text is never retyped."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.delimited import Record, table_records
from data.text import MAX_ROW, TOO_LONG, fold, read_lines

STANDARD = ("id", "label", "heuristic", "subcase", "subset", "source", "original", "logits", "probs")
ALIASES = {"sentence1": "premise", "sentence2": "hypothesis", "gold_label": "label"}  # SNLI, MNLI, GLUE and HANS
ID_COLUMNS = ("pairid", "uid", "idx", "index")  # what a prediction file may call its id, in order of preference
HANS_CSV = {"pairid": "id", "gold_label": "prediction"}  # the official prediction file misnames its column


class Row(dict[str, Any]):
    """A dict that remembers its file and line, for error messages."""

    __slots__ = ("where",)

    def __init__(self, fields: Any, where: str = "an example") -> None:
        super().__init__(fields)
        self.where = where

    def but(self, changes: dict[str, Any]) -> "Row":
        return Row(self | changes, self.where)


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
