"""The report's blocks for the console, and as Markdown."""

from collections.abc import Collection, Sequence

from analysis.tables import escape, render
from extras.audit.report.block import CHARTS, Block

_MOST_WORDS = 185  # on the console, which adds the page's path
_MARKS = {"title": "# ", "heading": "## ", "question": "### ", "item": "- ", "warning": "**Note:** "}


def console(blocks: Sequence[Block]) -> str:
    is_too_long = sum(len(block.text.split()) for block in blocks) > _MOST_WORDS
    lines: list[str] = []
    for block in blocks:
        text = block.brief if is_too_long and block.brief else block.text
        text = "".join(c if c.isprintable() else " " for c in text)
        if len(" ".join([*lines, text]).split()) > _MOST_WORDS:
            return "\n".join([*lines, "The report has more."])
        lines.append(text if block.kind in ("title", "question", "text") else f"  {text}")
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
