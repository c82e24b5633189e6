"""CSV and TSV as spreadsheets save them: finding the header, the delimiter and the quoting."""

import csv
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import MAX_ROW, TOO_LONG, Header, Record, fold


def _is_a_value(cell: str) -> bool:
    """A sentence or a number, which nobody would call a column."""
    return len(cell.split()) > 4 or (" " in cell and cell.endswith((".", "!", "?"))) or cell.lstrip("-").isdigit()


def find_header(
    path: Path, lines: list[str], required: Sequence[str], rename: Callable[[Header], list[str]]
) -> tuple[int, str, Header]:
    """The line, and the delimiter, that show the most of the required fields; and its cells. Above it is a title."""
    guesses = []
    for n, line in enumerate(lines[:30]):
        if not line.strip() or len(line) >= MAX_ROW:
            continue
        for delimiter in "\t,;" if ".tsv" in path.suffixes else ",\t;":  # the first wins a tie
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            guesses.append((n, delimiter, tuple(cell.strip() for cell in cells)))
    if not guesses:
        raise InputError(f"{path}: no header in the first 30 lines; put the field names in the first")
    top, delimiter, header = max(guesses, key=lambda x: (len(set(required) & set(rename(x[2]))), -x[0], len(x[2])))
    missing = [name for name in required if name not in rename(header)]
    if missing:
        found = ", ".join(header)[:200]
        if header[0].startswith("<"):
            raise InputError(f"{path} seems to be XML or HTML, with no header; save its examples as CSV or JSONL")
        if header[0].startswith("__label__"):
            raise InputError(f"{path} is in fastText's format, with no header; save it as CSV, with named columns")
        if len(missing) == len(required) and any(map(_is_a_value, header)):
            remedy = f"add a first line that names its columns, with {', '.join(required)} among them"
            raise InputError(f"{path} seems to have no header, since line {top + 1} is: {found}; {remedy}")
        raise InputError(f"{path}:{top + 1}: no column {missing[0]!r} among: {found}; rename it, or name yours by flag")
    return top, delimiter, header


def _split(path: Path, lines: list[str], start: int, delimiter: str, quoted: bool) -> Iterator[tuple[str, list[str]]]:
    """The cells of each row from line `start` on, and where the row begins."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines[start:], delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)
    where = f"{path}:{start + 1}"
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield where, cells
            where = f"{path}:{start + 1 + reader.line_num}"
    except csv.Error as error:
        cause = TOO_LONG if "limit" in str(error) else f'broken quoting ({error}); write a " inside quotes as ""'
        raise InputError(f"{where}: {cause}") from None


def _refuse_merged_rows(records: list[Record], needed: int) -> None:
    """Many TSVs are unquoted. There, a " that opens one row's text and another that ends a later row's look like
    one cell, which holds a line break and a row's worth of tabs."""
    for where, _, cells in records:
        if any("\n" in cell and cell.count("\t") >= needed - 1 for cell in cells):
            remedy = 'if it is only text, write that cell as """text"; or save the file as CSV or JSONL'
            raise InputError(f'{where}: a quote (") opens here, and would join the next lines into one row; {remedy}')


def table_records(path: Path, lines: list[str], required: Sequence[str], rename: Any) -> list[Record]:
    csv.field_size_limit(MAX_ROW)
    top, delimiter, header = find_header(path, lines, required, rename)
    is_glue = delimiter == "\t" and {"sentence1_parse", "gold_label"} <= set(map(fold, header))
    needed = 1 + max((rename(header).index(name) for name in required), default=0)  # cells, up to the last required

    def parse(quoted: bool, shortest: int) -> list[Record]:
        records = []
        for where, cells in _split(path, lines, top + 1, delimiter, quoted):
            if is_glue and len(cells) > len(header) and fold(header[-1]) == "gold_label":
                cells = [*cells[: len(header) - 1], cells[-1]]  # extra annotators' labels come before the gold one
            absent = len(header) - len(cells)
            swallowed_a_tab = absent and delimiter == "\t" and "\t" in "".join(cells)
            if absent < 0 or len(cells) < shortest or swallowed_a_tab:
                cause = f"{len(cells)} fields under a header of {len(header)}"
                raise InputError(f"{where}: {cause}; mend the row, and quote text that holds {delimiter!r}")
            if tuple(cell.strip() for cell in cells) != header:
                records.append((where, header, cells + [""] * absent))
        return records

    # The first reading that fits wins: whole rows before rows that leave out their last cells, and quoted before not.
    quotings = [False] if is_glue else [True, False] if delimiter == "\t" else [True]
    errors = []
    for shortest, quoted in product((len(header), needed), quotings):
        try:
            records = parse(quoted, shortest)
        except InputError as error:
            errors.append(error)
            continue
        if delimiter == "\t":
            _refuse_merged_rows(records, needed)
        return records
    raise errors[len(quotings)]
