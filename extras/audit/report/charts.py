"""The report's two charts. Each is drawn from a table alone, which audit.json holds and which stands in for it."""

import io
import unicodedata
from typing import Any

import numpy as np

from analysis import figures
from extras.audit.report.block import Block

_WIDTH = 5.2  # inches: narrow, with each name above its row, so that a phone can show it
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^Dv<"  # for a page that is printed in black


def _label(text: object, most: int = 66) -> str:
    """The text, cut to fit. Wide characters take two places."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    ends = np.cumsum([2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in shown])
    return shown if ends[-1:].sum() <= most else shown[: int(ends.searchsorted(most))] + "…"


def _draw_accuracy(figure: Any, rows: Any, columns: Any) -> None:
    """A line for each model, with a mark for each of its accuracies."""
    ax = figures.panels(figure, 1, 1, _WIDTH, 1.1 + 0.4 * len(rows))[0, 0]
    for n, (name, *numbers) in enumerate(rows):
        values = [number.value for number in numbers if number]
        ax.hlines(n, 0, 100, color="0.92")
        ax.hlines(n, min(values), max(values), color="0.5")
        ax.text(0, n - 0.25, _label(name, 56))
        ax.text(112, n, f"{values[0]:.1f}", ha="right", va="center", weight="bold")
    for k in range(1, len(columns)):
        known = [(row[k].value, n) for n, row in enumerate(rows) if row[k]]
        if known:
            fill = None if k == 1 else "none"
            ax.plot(
                *zip(*known, strict=True),
                _MARKERS[k - 1],
                color=_COLOURS[k - 1],
                markerfacecolor=fill,
                label=columns[k],
            )
    ax.set(xlim=(-2, 113), xticks=range(0, 101, 25), xlabel="accuracy (%)")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, columnspacing=0.8, handletextpad=0)


def _draw_cues(figure: Any, rows: Any, columns: Any) -> None:
    models = [n for n in range(4, len(columns)) if any(row[n] for row in rows)]
    figure.set_size_inches(_WIDTH, 1.3 + (0.42 + 0.06 * len(models)) * len(rows) + 0.2 * len(models))
    axes = figure.subplots(1, 1 + bool(models), squeeze=False)[0]
    left, right = axes[0], axes[-1]
    at = np.arange(len(rows))
    by_chance, in_training, in_test = np.array([row[1:4] for row in rows], float).T
    left.hlines(at, by_chance, in_training, color="0.7")
    left.plot(by_chance, at, "k|", markersize=8, label=columns[1])
    left.plot(in_training, at, "o", color="0.45", markersize=7, label=columns[2])
    left.plot(in_test, at, "kx", markersize=7, label=columns[3])
    left.set(xlim=(-2, 104), xticks=range(0, 101, 25), xlabel="rows with the cue\nwhere that is so (%)")
    for n, row in enumerate(rows):
        left.text(-2, n - 0.33, _label(row[0])).set_in_layout(False)
    for k, n in enumerate(models):
        value, low, high = np.array([[x.value, x.low, x.high] if (x := row[n]) else [np.nan] * 3 for row in rows]).T
        y, colour = at + 0.4 * ((k + 0.5) / len(models) - 0.5), _COLOURS[(n - 4) % 6]
        right.hlines(y, low, high, color=colour)
        right.plot(value, y, _MARKERS[(n - 4) % 6], color=colour, markersize=5, label=_label(columns[n], 28))
    if models:
        right.set(xlabel="predictions that it\nflips (points)")
        right.vlines(0 * at, at - 0.25, at + 0.25, color="0.5", linewidth=0.8)
        right.patch.set_visible(False)  # a long name runs on over it
    figure.legend(loc="outside lower center", ncols=2, frameon=False)


def as_svg(chart: Block) -> str:
    """SVG whose words stay text, so that the viewer's own fonts show any script. Empty without matplotlib."""
    if not figures.can_draw():
        return ""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": chart.kind, "font.size": 10, "axes.spines.left": False}):
        figure = Figure(layout="constrained")
        draw = _draw_accuracy if chart.kind == "accuracy" else _draw_cues
        draw(figure, chart.table.rows, chart.table.columns)
        for ax in figure.axes:
            ax.set(yticks=[], ylim=(len(chart.table.rows) - 0.55, -0.85))
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + text.getvalue().partition("<svg")[2]
