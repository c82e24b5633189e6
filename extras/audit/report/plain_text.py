"""The report's blocks for the console, and as Markdown."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from analysis.tables import Table, escape, render
from extras.audit.report.block import CHARTS, Block

_MARKS = {"title": "# ", "heading": "## ", "question": "### ", "item": "- ", "warning": "**Note:** "}


def _narrow(table: Table) -> str:
    """The table of models for a terminal: no intervals, no empty columns, and the reasons under it."""
    names = ["model", "answered", "accuracy", "shortcut useless", "other context", "follows cues", "relies"]
    used = [n for n in range(len(names)) if any(row[n] is not None for row in table.rows)]
    rows = [[getattr(row[n], "value", row[n]) for n in used] for row in table.rows]
    by_reason = defaultdict(list)
    for name, *_, verdict, reason in table.rows:
        by_reason[f"{verdict}: {reason}"].append(str(name))
    reasons = [_printable(f"  {', '.join(models)}. {reason}") for reason, models in by_reason.items()]
    return render(Table(table.title, [names[n] for n in used], rows)) + "\n" + "\n".join(reasons) + "\n"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def console(blocks: Sequence[Block]) -> str:
    lines = []
    for block in blocks:
        indent = "" if block.kind in ("title", "question", "text", "small") else "  "
        lines.append(_narrow(block.table) if block.kind == "models" else indent + _printable(block.text))
    return "\n".join(lines)


def markdown(blocks: Sequence[Block], drawn: Collection[str]) -> str:
    """`drawn` are the charts that have a file in figures/."""
    parts = []
    for block in blocks:
        if block.kind in CHARTS and block.kind in drawn:
            parts.append(f"![{block.kind}](figures/{block.kind}.svg)\n")
        elif block.table.rows:
            parts.append(render(block.table, markdown=True))
        if block.kind == "code":
            parts.append("".join(f"    {line}\n" for line in block.text.splitlines()))
        elif block.text:
            parts.append(f"{_MARKS.get(block.kind, '')}{escape(block.text)}\n")
        elif block.lines:
            parts.append("".join(f"> - {escape(name)}: {escape(text)}\n" for name, text in block.lines))
    return "\n".join(parts)
