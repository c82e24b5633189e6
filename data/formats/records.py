"""A file of any format as rows, with the wanted fields under the wanted names. Text is never retyped.

The reader of any format but plain JSONL is imported only when a file needs it.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import Header, RawRow, normalize_key, read_lines
from data.tasks import NUMBER_OF, Row

SHEET_COLUMNS = ("original_id", "original_label")  # of an edit sheet
STANDARD = ("id", "label", "heuristic", "subcase", "subset", "source", "original", "logits", "probs")
ALIASES = {"sentence1": "premise", "sentence2": "hypothesis", "gold_label": "label"}  # SNLI, MNLI, GLUE and HANS


def read_rows(
    path: Path,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    columns: Sequence[str] = (),
    texts: Sequence[str] = (),
) -> list[Row]:
    """Every row of a file. `columns` stand in for a table's header. In a table, lists among the `texts` are parsed."""
    if not path.is_file():  # a pipe can be read only once, and waits for ever if nothing writes to it
        raise InputError(f"{path}: no such file; check the path, and if it is a pipe, save its content as a file")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if ".parquet" in suffixes:
        from data.formats.parquet import parquet_records

        rows = as_rows(parquet_records(path), required, optional)
    else:
        lines = read_lines(path)
        first = next(filter(None, map(str.strip, lines)), "")
        seems_json = (first[:1] == "[" or suffixes & {".json", ".jsonl"}) and not suffixes & {".csv", ".tsv"}
        if not first:
            rows = []
        elif first[0] == "{" or seems_json:
            rows = as_rows(_json_records(path, lines, required), required, optional)
        else:
            from data.formats.delimited import table_records
            from data.formats.nested import parse_column

            is_sheet = all(name in first for name in SHEET_COLUMNS)  # its header is ours, whatever the flags say
            needed, columns = (SHEET_COLUMNS, ()) if is_sheet else (required, columns)
            rows = as_rows(
                table_records(path, lines, needed, _renamer(required, optional), columns), required, optional
            )
            for field in () if is_sheet else texts:
                parse_column(rows, field)
    if not rows:
        raise InputError(f"{path} has no rows; give a JSONL, JSON, CSV or TSV file with examples in it")
    return rows


def _renamer(required: Sequence[str], optional: Sequence[str]) -> Callable[[Header], list[str]]:
    """A function from a row's keys to its fields' names. A key matches a wanted name in any case and spacing."""
    named = (*optional, *required)
    wanted = (*STANDARD, *named)
    spelling = {normalize_key(name): name for name in (*wanted, *map(NUMBER_OF.format, wanted))}

    @cache
    def rename(keys: Header) -> list[str]:
        folded = [normalize_key(key) for key in keys]
        if "prediction" in required and set(folded) - {""} == {"pairid", "gold_label"}:
            aliases = {"gold_label": "prediction"}  # HANS's official prediction file misnames its column
        else:
            aliases = {old: spelling[new] for old, new in ALIASES.items() if new in spelling and new not in folded}
        name_of = aliases | spelling
        # Two keys that differ only in case stay apart if the user has named both.
        return [key if key in named else name_of.get(normalize_key(key), key) for key in keys]

    return rename


def as_rows(records: Iterable[RawRow], required: Sequence[str], optional: Sequence[str]) -> list[Row]:
    rename = _renamer(required, optional)
    dotted = [name for name in (*required, *optional) if "." in name]
    rows = []
    for where, keys, values in records:
        names = rename(keys)
        row = Row(zip(names, values, strict=True), where)
        if len(row) < len(names):
            for name in (*STANDARD, *optional, *required):
                if names.count(name) > 1:
                    raise InputError(f"{where}: two fields are called {name!r}; rename one")
        for name in dotted:
            if name not in row:  # a field that is really called so wins
                from data.formats.nested import reach

                reach(row, name)
        rows.append(row)
    return rows


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Where records are stored by key, a repeated key would lose one."""
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} comes twice")
    return value


def _parse(path: Path, text: str, lines_before: int, to_object: Any = None) -> Any:
    try:
        value = json.loads(text.lstrip("\ufeff").rstrip(), object_pairs_hook=to_object)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair can't be written or tokenized
    except (ValueError, RecursionError) as error:
        line = lines_before + getattr(error, "lineno", 1)
        cause = getattr(error, "msg", error)
        raise InputError(f"{path}:{line}: broken JSON ({cause}); give one object a line, or one array") from None
    return value


def _json_records(path: Path, lines: list[str], required: Sequence[str]) -> Iterator[RawRow]:
    """An object on each line; or one value over all the lines: an array of them, or an object that wraps one."""
    filled = [n for n, line in enumerate(lines) if not line.isspace()]
    first = lines[filled[0]].strip()
    objects: Iterable[tuple[str, Any]]
    if len(filled) > 1 and first.endswith("}") and not first.startswith("["):
        objects = ((f"{path}:{n + 1}", _parse(path, lines[n], n)) for n in filled)
    else:
        value = _parse(path, "".join(lines), 0, _without_repeats)
        if isinstance(value, dict):
            from data.formats.nested import unwrapped

            value = unwrapped(path, value, required)
        if isinstance(value, list):
            objects = ((f"{path}, item {n}", item) for n, item in enumerate(value, 1))
        else:
            objects = [(f"{path}:1", value)]
    for where, record in objects:
        if not isinstance(record, dict):
            raise InputError(f'{where}: not a JSON object; write each example as {{"field": "text", ...}}')
        yield where, tuple(record), list(record.values())
