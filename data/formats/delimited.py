"""CSV and TSV as spreadsheets save them: finding the header, the delimiter and the quoting."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import MAX_ROW, TOO_LONG, Header, RawRow, normalize_key


def _is_a_value(cell: str) -> bool:
    """A sentence or a number, which nobody would call a column."""
    return len(cell.split()) > 4 or (" " in cell and cell.endswith((".", "!", "?"))) or cell.lstrip("-").isdigit()


def _column_of(name: str, names: Sequence[str]) -> int | None:
    """The column that holds a field: its own, or for question.stem, that of the question."""
    if name in names:
        return names.index(name)
    return next(
        (n for n, column in enumerate(names) if normalize_key(name).startswith(normalize_key(column) + ".")), None
    )


def _cells(line: str, delimiter: str) -> Header:
    return tuple(cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))


def _delimiters(path: Path) -> str:
    return "\t,;" if ".tsv" in path.suffixes else ",\t;"  # the first wins a tie


def _first_row(path: Path, lines: list[str], columns: Header) -> tuple[int, str, Header]:
    """In a table with no header: the first line that fills the columns, its delimiter, and a header as wide as it."""
    for n, delimiter in product(range(min(30, len(lines))), _delimiters(path)):
        cells = next(csv.reader(islice(lines, n, None), delimiter=delimiter, skipinitialspace=True), [])
        filled = [k for k, cell in enumerate(cells, 1) if cell.strip()]
        if filled[-1:] == [len(columns)]:
            is_under_a_title = not any(delimiter in line.rstrip(f"{delimiter} \n") for line in lines[:n])
            return n if is_under_a_title else 0, delimiter, columns + ("",) * (len(cells) - len(columns))
    raise InputError(f"{path}: --columns names {len(columns)} columns, but no early row has just so many; name each")


def find_header(
    path: Path, lines: list[str], required: Sequence[str], rename: Callable[[Header], list[str]]
) -> tuple[int, str, Header]:
    """The line, and the delimiter, that show the most of the required fields; and its cells. Above it is a title."""
    guesses = []
    for n, line in enumerate(lines[:30]):
        if not line.strip() or len(line) >= MAX_ROW:
            continue
        guesses += [(n, delimiter, _cells(line, delimiter)) for delimiter in _delimiters(path)]
    if not guesses:
        raise InputError(f"{path}: no header in the first 30 lines; put the field names in the first")

    def lacking(header: Header) -> list[str]:
        return [name for name in required if _column_of(name, rename(header)) is None]

    top, delimiter, header = min(guesses, key=lambda guess: (len(lacking(guess[2])), guess[0], -len(guess[2])))
    missing = lacking(header)
    if missing:
        cells = ", ".join(header)[:200]
        if header[0].startswith("<"):
            raise InputError(f"{path} seems to be XML or HTML, with no header; save its examples as CSV or JSONL")
        if header[0].startswith("__label__"):
            raise InputError(f"{path} is in fastText's format, with no header; save it as CSV, with named columns")
        if len(missing) > len(required) / 2 and any(map(_is_a_value, header)):  # a cell may say A by chance
            remedy = f"name its columns with --columns or in a first line, with {', '.join(required)} among them"
            raise InputError(f"{path} seems to have no header, since line {top + 1} is: {cells}; {remedy}")
        remedy = "rename it, or name yours by flag; if that line is no header, give --columns"
        raise InputError(f"{path}:{top + 1}: no column {missing[0]!r} among: {cells}; {remedy}")
    return top, delimiter, header


def _split(
    path: Path, lines: list[str], start: int, delimiter: str, quoted: bool, padded: bool
) -> Iterator[tuple[str, list[str]]]:
    """The cells of each row from line `start` on, and where the row begins. `padded` cells lose their outer spaces."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines[start:], delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=padded)
    where = f"{path}:{start + 1}"
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield where, [cell.strip(" ") for cell in cells] if padded else cells
            where = f"{path}:{start + 1 + reader.line_num}"
    except csv.Error as error:
        cause = TOO_LONG if "limit" in str(error) else f'broken quoting ({error}); write a " inside quotes as ""'
        raise InputError(f"{where}: {cause}") from None


def _refuse_merged_rows(records: list[RawRow], needed: int) -> None:
    """Many TSVs are unquoted. There, a " that opens one row's text and another that ends a later row's look like
    one cell, which holds a line break and a row's worth of tabs."""
    for where, _, cells in records:
        if any("\n" in cell and cell.count("\t") >= needed - 1 for cell in cells):
            remedy = 'if it is only text, write that cell as """text"; or save the file as CSV or JSONL'
            raise InputError(f'{where}: a quote (") opens here, and would join the next lines into one row; {remedy}')


def table_records(
    path: Path, lines: list[str], required: Sequence[str], rename: Any, columns: Sequence[str] = ()
) -> list[RawRow]:
    """`columns` stand in for a header that the file lacks."""
    csv.field_size_limit(MAX_ROW)
    if columns:
        start, delimiter, header = _first_row(path, lines, tuple(columns))
    else:
        top, delimiter, header = find_header(path, lines, required, rename)
        start = top + 1
    # Spaces around the delimiter are layout if the first line has them too, or if they stand before a quote.
    padding = rf" {delimiter}|{delimiter} "
    outside_quotes = re.sub(r'"[^"]*"', '"', "".join(lines[max(0, start - 1) :]))
    padded = bool(
        re.search(padding, outside_quotes.partition("\n")[0]) or re.search(rf'{delimiter} +"', outside_quotes)
    )
    is_glue = delimiter == "\t" and {"sentence1_parse", "gold_label"} <= set(map(normalize_key, header))
    needed = 1 + max((_column_of(name, rename(header)) or 0 for name in required), default=0)  # up to the last required

    def parse(quoted: bool, shortest: int) -> list[RawRow]:
        records = []
        for where, cells in _split(path, lines, start, delimiter, quoted, padded):
            if is_glue and len(cells) > len(header) and normalize_key(header[-1]) == "gold_label":
                cells = [*cells[: len(header) - 1], cells[-1]]  # extra annotators' labels come before the gold one
            absent = len(header) - len(cells)
            swallowed_a_tab = absent and delimiter == "\t" and "\t" in "".join(cells)
            if absent < 0 or len(cells) < shortest or swallowed_a_tab:
                cause = f"{len(cells)} fields under a header of {len(header)}"
                raise InputError(f"{where}: {cause}; mend the row, and quote text that holds {delimiter!r}")
            if not all(cell.strip().lower() == name.lower() for cell, name in zip(cells, header, strict=False)):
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
