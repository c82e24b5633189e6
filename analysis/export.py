"""A table as CSV and as LaTeX."""

from analysis.tables import Cell, Table, cell_text
from data.formats.sheet import csv_text, guard

LATEX = {c: "\\" + c for c in "&%$#_{}"} | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\^{}"}
LATEX |= {"±": r"$\pm$", "δ": r"$\delta$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}"}


def to_csv(table: Table) -> str:
    """One plain number in a cell: a spread and an interval get columns of their own."""
    columns = []
    for name, *cells in zip(table.columns, *table.rows, strict=True):
        columns.append([name, *(_plain(cell, "value") for cell in cells)])
        for part in ("sd", "low", "high"):
            if any(getattr(cell, part, None) is not None for cell in cells):
                columns.append([f"{name} ({part})", *(_plain(cell, part) for cell in cells)])
    return csv_text(zip(*columns, strict=True))


def _plain(cell: Cell, part: str) -> str:
    value = getattr(cell, part, cell if part == "value" else None)
    if isinstance(value, float):
        return f"{value:z.{getattr(cell, 'digits', 1)}f}"
    return "" if value is None else guard(str(value))


def to_latex(table: Table) -> str:
    def text(cell: object) -> str:
        return "".join(LATEX.get(c, c) for c in str(cell))

    lines = [" & ".join(text(cell_text(cell)) for cell in row) + r" \\" for row in [table.columns, *table.rows]]
    body = [r"\begin{tabular}{" + "l" * len(table.columns) + "}", r"\hline", lines[0], r"\hline", *lines[1:], r"\hline"]
    return "\n".join([*(f"% {line}" for line in [table.title, *table.notes]), *body, r"\end{tabular}", ""])
