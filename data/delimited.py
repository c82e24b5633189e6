"""CSV and TSV as spreadsheets save them: finding the header, the delimiter and the quoting."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.text import MAX_ROW, TOO_LONG, fold

Header = tuple[str, ...]
Record = tuple[str, Header, list[Any]]  # where, keys, values


def find_header(
    path: Path, lines: list[str], required: Sequence[str], rename: Callable[[Header], list[str]]
) -> tuple[int, str, Header]:
    """The line, and the delimiter, that show the most of the required fields; and its cells. Above it is a title."""
    guesses = []
    for n, line in enumerate(lines[:30]):
        if not line.strip() or len(line) >= MAX_ROW:
            continue
        for delimiter in ",\t;":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            guesses.append((n, delimiter, tuple(cell.strip() for cell in cells)))
    if not guesses:
        raise InputError(f"{path}: no header in the first 30 lines; put the field names in the first")
    top, delimiter, header = max(guesses, key=lambda x: (len(set(required) & set(rename(x[2]))), -x[0], len(x[2])))
    if missing := [name for name in required if name not in rename(header)]:
        found = ", ".join(header)[:200]
        raise InputError(f"{path}:{top + 1}: no column {missing[0]!r} among: {found}; rename it, or name yours by flag")
    return top, delimiter, header


def table_records(path: Path, lines: list[str], required: Sequence[str], rename: Any) -> list[Record]:
    csv.field_size_limit(MAX_ROW)
    top, delimiter, header = find_header(path, lines, required, rename)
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
        return parse(quoted=not is_glue)
    except InputError as error:
        if delimiter != "\t" or is_glue:
            raise
        try:
            return parse(quoted=False)
        except InputError:
            raise error from None
