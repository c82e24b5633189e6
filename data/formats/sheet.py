"""The sheet on which a person edits contexts: written by `pick`, and read back wherever a data file is."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from data.cli import InputError, note
from data.files import write_text
from data.formats.records import SHEET_COLUMNS
from data.formats.text import normalize_key
from data.labels import label_name
from data.tasks import Row

FORMULA = re.compile(r"'*\s*[=+\-@]")  # a spreadsheet would run such a cell; a leading ' keeps it text


def guard(cell: str) -> str:
    return "'" + cell if FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    lines = []
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(row)  # with its own line end, "\r\n", it quotes a cell that holds either character
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def write_sheet(
    path: Path, picks: Sequence[tuple[Row, str]], fields: Sequence[str], edit: str, proposed: Sequence[str] = ()
) -> None:
    """One line for each (example, label to aim for). Its last cell is for the new text of the field `edit`."""
    lines = [["id", *SHEET_COLUMNS, "label", *fields, f"edited_{edit}"]]
    for n, (row, label) in enumerate(picks):
        lines.append([f"edit-{n}", row["id"], row["label"], label, *(row[field] for field in fields), ""])
    if proposed:
        lines[0].insert(-1, "provenance")
        for line, text in zip(lines[1:], proposed, strict=True):
            line[-1:] = ["model-written and model-labelled" if text else "", text]
    write_text(path, "\ufeff" + csv_text(map(guard, line) for line in lines))  # the mark tells Excel that it is UTF-8


def from_sheet(rows: list[Row], label: str, label_map: Mapping[str, str], path: object) -> list[Row]:
    """The filled-in lines of a sheet, as edited examples with their label in `label`."""
    for name in (*SHEET_COLUMNS, label if label in rows[0] else "label"):
        if name not in rows[0]:
            raise InputError(f"{path} is an edit sheet with no column {name!r}; put that column back")
    for new in label_map.values():  # `pick` wrote the labels under their new names
        if label_name(new, label_map, "") != label_name(new, {}, ""):
            remedy = "drop it, or choose new names that are not old ones too"
            raise InputError(f"{path} is an edit sheet, whose label {new!r} --label-map would rename again; {remedy}")
    edits = []
    for line in rows:
        row = Row({key: unguard(value) if isinstance(value, str) else value for key, value in line.items()}, line.where)
        row["original"] = {"id": row.pop("original_id", None), "label": row.pop("original_label", None)}
        row.setdefault(label, row.get("label"))
        for field in list(row):
            for column in [key for key in row if normalize_key(key) == f"edited_{normalize_key(field)}"]:
                text = str(row.pop(column) or "").strip()
                if text:
                    row["original"][field], row[field] = row[field], text
        if len(row["original"]) > 2:
            edits.append(row)
    if not edits:
        raise InputError(f"{path}: no line is filled in; keep the old context, and write the new in the edited_ column")
    if len(edits) < len(rows):
        note(f"{path}: skipped {len(rows) - len(edits)} lines that are not filled in")
    return edits
