"""The one reader of users' files: JSONL, a JSON array, CSV or TSV, as people save them. Text is never retyped."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from data.cli import InputError, note

MAX_ROW = 1_000_000  # characters; RoBERTa reads about 2,000
TOO_LONG = f"the row has over {MAX_ROW:,} characters; shorten or remove it"
STANDARD = ("id", "label", "heuristic", "subcase", "subset", "source", "original", "logits", "probs")
ALIASES = {"sentence1": "premise", "sentence2": "hypothesis", "gold_label": "label"}  # SNLI, MNLI, GLUE and HANS
HANS_CSV = {"pairid": "id", "gold_label": "prediction"}  # the official prediction file misnames its column
SURROGATE = re.compile("[\ud800-\udfff]")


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
        known = ALIASES | HANS_CSV if is_hans_csv else ALIASES
        aliases = {old: spelling[new] for old, new in known.items() if new in spelling and new not in folded}
        return [spelling.get(low) or aliases.get(low, key) for key, low in zip(keys, folded, strict=True)]

    lines = read_lines(path)
    start = next((line.lstrip() for line in lines if line.strip()), "")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if start.startswith("{") or (start and not suffixes & {".csv", ".tsv"} and
                                 (start[0] == "[" or suffixes & {".json", ".jsonl"})):  # fmt: skip
        records = json_records(path, lines, is_array=start[0] == "[")
    else:
        records = table_records(path, lines, required, rename) if start else iter(())
    rows = []
    for where, keys, values in records:
        names = rename(keys)
        row = Row(zip(names, values, strict=True), where)
        if len(row) < len(names) and (twice := [name for name in spelling.values() if names.count(name) > 1]):
            raise InputError(f"{where}: two fields are called {twice[0]!r}; rename one")
        if sum(len(value) for value in values if isinstance(value, str)) > MAX_ROW:
            raise InputError(f"{where}: {TOO_LONG}")
        rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows; give a JSONL, JSON, CSV or TSV file with examples in it")
    return rows


def fold(name: str) -> str:
    """A field's name, whatever its case and spacing."""
    return "_".join(name.lower().split())


def read_lines(path: Path) -> list[str]:
    """Decode a file, gzipped or not, in UTF-8, UTF-16 or Windows-1252, with any line ends."""
    if path.is_dir() or not path.exists():
        raise InputError(f"{path}: no such file; check the path")
    lines: list[str] = []
    try:
        with path.open("rb") as plain:
            raw: Any = gzip.GzipFile(fileobj=plain) if plain.peek(2)[:2] == b"\x1f\x8b" else plain
            head = raw.peek(4)[:4]
            if head in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"):
                raise InputError(f"{path} is a workbook, archive or Parquet file; save it as CSV or JSONL")
            wide = {0: "utf-16-be", 1: "utf-16-le"}.get(head.find(0), "utf-8-sig")
            encoding = "utf-16" if head[:2] in (b"\xff\xfe", b"\xfe\xff") else wide
            text = io.TextIOWrapper(raw, encoding, errors="surrogateescape")
            is_array = None
            while line := text.readline(MAX_ROW + 2):
                if is_array is None and line.strip():
                    is_array = line.lstrip()[0] == "["  # a JSON array may be one long line of short rows
                if len(line) > MAX_ROW + 1 and not (is_array and "}" in line):
                    raise InputError(f"{path}:{len(lines) + 1}: {TOO_LONG}")
                if "\0" in line:
                    raise InputError(f"{path}:{len(lines) + 1}: holds a NUL byte, so it is not text; save it as UTF-8")
                lines.append(line)
        foreign = [n for n, line in enumerate(lines, 1) if not line.isascii()]
        broken = [n for n in foreign if SURROGATE.search(lines[n - 1])]
        if broken and len(broken) < len(foreign):
            raise InputError(f"{path}:{broken[0]}: this line is not UTF-8, but others are; save the file as UTF-8")
        if broken:
            lines = [line.encode(errors="surrogateescape").decode("cp1252") for line in lines]
            note(f"{path} is not UTF-8; reading it as Windows-1252")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is a damaged gzip file; compress or fetch it again") from None
    return lines


Record = tuple[str, tuple[str, ...], list[Any]]  # where, keys, values


def json_records(path: Path, lines: list[str], is_array: bool) -> Iterator[Record]:
    for n, text in enumerate(["".join(lines)] if is_array else lines):
        if not text.strip():
            continue
        try:
            value = json.loads(text.lstrip("\ufeff").rstrip())
            if "\\ud" in text.lower():
                json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair can't be written or tokenized
        except (ValueError, RecursionError) as error:
            line, cause = n + getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise InputError(f"{path}:{line}: broken JSON ({cause}); give one object a line, or one array") from None
        for item, record in enumerate(value if is_array else [value], 1):
            where = f"{path}, item {item}" if is_array else f"{path}:{n + 1}"
            if not isinstance(record, dict):
                raise InputError(f'{where}: not a JSON object; write each example as {{"field": "text", ...}}')
            yield where, tuple(record), list(record.values())


def table_records(path: Path, lines: list[str], required: Sequence[str], rename: Any) -> Iterator[Record]:
    csv.field_size_limit(MAX_ROW)
    # The header is the line, and the delimiter, that show the most of the required fields. Above it is a title.
    guesses = [
        (
            n,
            delimiter,
            tuple(cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))),
        )
        for n, line in enumerate(lines[:30])
        for delimiter in ",\t;"
        if line.strip() and len(line) < MAX_ROW
    ]
    if not guesses:
        raise InputError(f"{path}: no header in the first 30 lines; put the field names in the first")

    def fit(guess: tuple[int, str, tuple[str, ...]]) -> tuple[int, int, int]:
        return len(set(required) & set(rename(guess[2]))), -guess[0], len(guess[2])

    top, delimiter, header = max(guesses, key=fit)
    if missing := [name for name in required if name not in rename(header)]:
        found = ", ".join(header)[:200]
        raise InputError(f"{path}:{top + 1}: no column {missing[0]!r} among: {found}; rename it, or name yours by flag")
    is_glue = delimiter == "\t" and {"sentence1_parse", "gold_label"} <= set(map(fold, header))

    def parse(quoted: bool) -> list[Record]:
        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        reader = csv.reader(lines[top + 1 :], delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)
        records, where = [], f"{path}:{top + 2}"
        try:
            for cells in reader:
                if is_glue and len(cells) > len(header) and fold(header[-1]) == "gold_label":
                    cells = [*cells[: len(header) - 1], cells[-1]]  # extra annotators' labels come before the gold one
                if "".join(cells).strip() and tuple(cell.strip() for cell in cells) != header:
                    if len(cells) != len(header):
                        cause = f"{len(cells)} fields under a header of {len(header)}"
                        raise InputError(f"{where}: {cause}; mend the row, and quote text that holds {delimiter!r}")
                    records.append((where, header, cells))
                where = f"{path}:{top + 2 + reader.line_num}"
        except csv.Error as error:
            cause = TOO_LONG if "limit" in str(error) else f'broken quoting ({error}); write a " inside quotes as ""'
            raise InputError(f"{where}: {cause}") from None
        return records

    try:
        return iter(parse(quoted=not is_glue))
    except InputError as error:
        if delimiter != "\t" or is_glue:
            raise
        try:
            return iter(parse(quoted=False))
        except InputError:
            raise error from None
