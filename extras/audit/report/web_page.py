"""The report's blocks as one page that needs no other file. All text passes through `_tag`, which escapes it."""

import html
from collections.abc import Sequence

from analysis.tables import Cell, Table, cell_text
from extras.audit.report.block import CHARTS, Block
from extras.audit.report.charts import as_svg

_STYLE = """
.cueless { font: 16px/1.4 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 84rem; margin: auto;
  padding: .5rem 1rem; overflow-wrap: anywhere }
.cueless h1 { font-size: 1.5rem; margin: .5rem 0 .2rem } .cueless h2 { font-size: 1.25rem; margin: 1.8rem 0 .4rem }
.cueless h3 { font-size: 1rem; margin: .9rem 0 .2rem } .cueless p { margin: .35rem 0 }
.cueless small, .cueless .small, .cueless .item { color: #555; font-size: .85rem }
.cueless mark { background: #F0E442; print-color-adjust: exact }
.cueless section { display: flex; flex-wrap: wrap; gap: 0 2.5rem; align-items: start }
.cueless section > * { flex: 1 1 24rem; min-width: 0 }
.cueless .open, .cueless .bad, .cueless .good { border-left: 5px solid #999; padding-left: .6rem }
.cueless .bad { border-left-color: #D55E00 } .cueless .good { border-left-color: #009E73 }
.cueless .warning { background: #fff4d6; padding: .2rem .6rem } .cueless .item { padding-left: .9rem }
.cueless figure { margin: .8rem 0 0; break-inside: avoid }
.cueless svg { width: 100%; max-width: 33rem; height: auto; display: block }
.cueless blockquote { margin: .4rem 0; padding: .3rem .7rem; background: #f4f4f4 }
.cueless .wide { overflow-x: auto } .cueless pre { background: #f4f4f4; padding: .6rem; white-space: pre-wrap }
.cueless table { border-collapse: collapse; font-size: .85rem; overflow-wrap: normal }
.cueless td, .cueless th { border-bottom: 1px solid #ddd; padding: .25rem .5rem; text-align: left }
.cueless td.number { text-align: right; white-space: nowrap }
.cueless td small { font-size: .7rem } .cueless .models td:last-child { min-width: 22rem }
.cueless .models td:first-child { white-space: nowrap } .cueless .models th { vertical-align: bottom }
.cueless summary { cursor: pointer; margin: .4rem 0 } .cueless h2, .cueless h3 { break-after: avoid }
@media print { .cueless { font-size: 12px } .cueless svg { max-width: 25rem } }
"""
_TAGS = {"title": "h1", "heading": "h2", "question": "h3", "code": "pre"}


class _Html(str):
    """Markup of ours, which is not escaped again."""


def _tag(name: str, *children: str, kind: str = "") -> _Html:
    inner = "".join(child if isinstance(child, _Html) else html.escape(child) for child in children)
    return _Html(f'<{name} class="{kind}">{inner}</{name}>' if kind else f"<{name}>{inner}</{name}>")


def _cell(cell: Cell) -> _Html:
    if isinstance(cell, str):
        return _tag("td", cell_text(cell), kind={"yes": "bad", "none_found": "good", "unclear": "open"}.get(cell, ""))
    value, space, interval = cell_text(cell).partition(" ")
    return _tag("td", value, _tag("small", space + interval), kind="number")


def _table(table: Table) -> _Html:
    lines = [_tag("tr", *(_tag("th", column) for column in table.columns))]
    for row in table.rows:
        lines.append(_tag("tr", *map(_cell, row)))
    return _tag("div", _tag("table", *lines), _tag("small", *table.notes), kind="wide")


def _example_line(block: Block, name: str, text: str) -> _Html:
    pieces = block.marked.split(text) if block.marked else [text]
    return _tag("div", _tag("small", f"{name}: "), *(_tag("mark", x) if n % 2 else x for n, x in enumerate(pieces)))


def _html(block: Block) -> _Html:
    if block.kind in CHARTS:
        drawn = _Html(as_svg(block))  # matplotlib escapes its text
        return _tag("figure", drawn or _table(block.table), _tag("figcaption", _tag("small", block.text)))
    if block.kind == "details":
        return _tag("details", _tag("summary", block.table.title), _table(block.table))
    if block.kind == "models":
        return _tag("div", _tag("h3", block.table.title), _table(block.table), kind="models")
    if block.kind == "table":
        return _table(block.table)
    if block.kind == "example":
        return _tag("blockquote", *(_example_line(block, name, text) for name, text in block.lines))
    return _tag(_TAGS.get(block.kind, "p"), block.text, kind=block.kind)


def body(blocks: Sequence[Block]) -> str:
    """Under each heading, the chart stands beside the other blocks if there is room."""
    parts = [_tag("style", _Html(_STYLE))]
    starts = [n for n, block in enumerate(blocks) if block.kind in ("title", "heading")]
    for start, end in zip(starts, [*starts[1:], len(blocks)], strict=True):
        heading, *others = blocks[start:end]
        first_question = next((n for n, block in enumerate(others) if block.kind == "question"), 0) if start == 0 else 0
        parts += map(_html, [heading, *others[:first_question]])  # the table of models takes the whole width
        others = others[first_question:]
        text = _tag("div", *(_html(block) for block in others if block.kind not in CHARTS))
        parts.append(_tag("section", text, *(_html(block) for block in others if block.kind in CHARTS)))
    return _tag("div", *parts, kind="cueless")


def page(blocks: Sequence[Block]) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width">{_tag("title", blocks[0].text)}'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>{body(blocks)}</body></html>\n'
