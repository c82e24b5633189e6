"""Tables: aligned Markdown for the terminal and for reports, and the same numbers as JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data.cli import IS_MAIN, InputError
from data.files import check_output, write_json


@dataclass(frozen=True)
class Number:
    value: float
    sd: float | None = None  # over seeds
    low: float | None = None  # its interval, 95% unless a table says otherwise
    high: float | None = None
    digits: int = 1

    def above(self, x: float) -> bool:
        """Whether the whole interval is."""
        return self.low is not None and self.low > x

    def below(self, x: float) -> bool:
        return self.high is not None and self.high < x

    def __str__(self) -> str:
        """With its interval if it has one, or else with its spread."""
        value, sd, low, high = (f"{x or 0:z.{self.digits}f}" for x in (self.value, self.sd, self.low, self.high))
        if self.low is not None:
            return f"{value} [{low}, {high}]"
        return value if self.sd is None else f"{value} ± {sd}"


Cell = Number | float | int | str | None  # a float is a percentage, an int is a count, and None has no value


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()


def cell_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return str(Number(cell))
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else " ".join(str(cell).split())


def escape(text: str) -> str:
    """Text that Markdown shows as it is: no emphasis, links, HTML, formulas or table breaks."""
    interval = r"\[-?[\d.]+, -?[\d.]+\](?![(\[:])"  # no link, so its brackets need no backslash
    special = r"[\\`*<>\[\]|$&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(f"({interval})|{special}", lambda match: match[1] or "\\" + match[0], " ".join(text.split()))


def render(table: Table, markdown: bool = False) -> str:
    def text(cell: Cell) -> str:
        shown = "".join(c if c.isprintable() else "?" for c in cell_text(cell))
        return escape(shown) if markdown and isinstance(cell, str) else shown

    lines = [[text(cell) for cell in row] for row in [table.columns, *table.rows]]
    widths = [max(4, *(len(line[n]) for line in lines if len(line[n]) < 110)) for n in range(len(table.columns))]
    left = [all(isinstance(row[n], str | None) for row in table.rows) for n in range(len(widths))]
    lines.insert(1, ["-" * w if is_left else "-" * (w - 1) + ":" for w, is_left in zip(widths, left, strict=True)])
    aligned = [[f"{c:{'<' if a else '>'}{w}}" for c, w, a in zip(line, widths, left, strict=True)] for line in lines]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in aligned)
    title = f"**{text(table.title)}**" if markdown else text(table.title)
    return "\n\n".join([title, grid, *map(text, table.notes)]) + "\n"


def cell_json(cell: Cell) -> Any:
    if not isinstance(cell, Number):
        return cell
    return {key: float(value) for key, value in vars(cell).items() if value is not None and key != "digits"}


def table_json(table: Table) -> dict[str, Any]:
    rows = [dict(zip(table.columns, map(cell_json, row), strict=True)) for row in table.rows]
    return {"title": table.title, "rows": rows, "notes": list(table.notes)}


def json_path(text: str) -> Path:
    """An argparse type. An earlier --json file may be replaced, but nothing else."""
    path = Path(text)
    if path.is_file() and path.read_bytes()[:11] not in (b"", b'{\n "tables"'):
        raise InputError(f"--json {path} exists, and holds something other than tables; choose another name")
    check_output(path, overwrite=True)
    return path


def add_json_flag(parser: Any) -> None:
    parser.add_argument("--json", type=json_path, metavar="FILE", help="also write the numbers to this file")


def show(tables: Sequence[Table], path: Path | None = None, **more: Any) -> None:
    if path:
        write_json(path, {"tables": [table_json(table) for table in tables], **more})
    if IS_MAIN:
        print("\n".join(map(render, tables)))


def metrics_table(title: str, metrics: dict[str, dict[str, Any]]) -> Table:
    rows = [[name, scores["n"], scores["accuracy"], scores["majority"]] for name, scores in metrics.items()]
    notes = []
    for name, scores in metrics.items():
        if scores.get("trained_on"):
            notes.append(f"Warning: the model was trained on {scores['trained_on']:,} of the rows of {name}.")
    return Table(title, ["set", "labelled rows", "accuracy", "majority baseline"], rows, notes)
