"""A table as CSV and as LaTeX."""

from analysis.tables import Number, Table, cell_text
from data.formats.sheet import csv_text, guard

LATEX = {c: "\\" + c for c in "&%$#_{}"} | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\^{}"}
LATEX |= {"±": r"$\pm$", "δ": r"$\delta$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}"}


def to_csv(table: Table) -> str:
    """One plain number in a cell: a spread and an interval get columns of their own."""
    parts = [
        (n, part)
        for n in range(len(table.columns))
        for part in ("value", "sd", "low", "high")
        if part == "value" or any(getattr(row[n], part, None) is not None for row in table.rows)
    ]
    lines = [[table.columns[n] + ("" if part == "value" else f" ({part})") for n, part in parts]]
    for row in table.rows:
        line = []
        for n, part in parts:
            cell = row[n]
            value = getattr(cell, part, None) if isinstance(cell, Number) or part != "value" else cell
            digits = cell.digits if isinstance(cell, Number) else 1
            text = "" if value is None else f"{value:z.{digits}f}" if isinstance(value, float) else str(value)
            line.append(guard(text) if isinstance(value, str) else text)
        lines.append(line)
    return csv_text(lines)


def to_latex(table: Table) -> str:
    def text(cell: object) -> str:
        return "".join(LATEX.get(c, c) for c in str(cell))

    lines = [" & ".join(text(cell_text(cell)) for cell in row) + r" \\" for row in [table.columns, *table.rows]]
    body = [r"\begin{tabular}{" + "l" * len(table.columns) + "}", r"\hline", lines[0], r"\hline", *lines[1:], r"\hline"]
    return "\n".join([*(f"% {line}" for line in [table.title, *table.notes]), *body, r"\end{tabular}", ""])
