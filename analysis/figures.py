"""Figures. matplotlib is imported only here, and only when one is drawn."""

import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from analysis.tables import Number
from data.cli import InputError, note
from data.files import atomic, check_output

GREYS = ("0.25", "0.8", "0.55", "1.0")
# Okabe and Ito's colours, which colour-blind readers tell apart. Each has one meaning in every figure.
COLOURS = {"with cues": "#0072B2", "without cues": "#D55E00", "AUC": "#009E73"}
OURS = "#CC79A7"  # any other figure of ours
PAPER = {"marker": "D", "color": "black", "markerfacecolor": "white", "linestyle": "", "markersize": 5, "zorder": 5}
Charts = Mapping[str, Mapping[str, Mapping[str, Any]]]  # by title, series and group


@cache
def can_draw() -> bool:
    try:
        import matplotlib
    except ImportError:
        note("figures are skipped; pip install matplotlib to get them")
        return False
    matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9, "axes.titlesize": 9})  # $ is only text
    warnings.filterwarnings("ignore", "Glyph .* missing")
    return True


def figure_path(text: str) -> Path:
    """An argparse type."""
    if Path(text).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"{text}: a figure's name must end in .png, .pdf or .svg")
    check_output(Path(text), overwrite=True)
    return Path(text)


def save(path: Path, draw: Callable[..., None], *args: Any, title: str = "") -> bool:
    """Call one of the functions below on a new figure, and write it. False if matplotlib is missing."""
    if not can_draw():
        return False
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    draw(figure, *args)
    if title:
        figure.suptitle(title, fontsize=8)
    with atomic(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=110)
    return True


def svg(draw: Callable[..., None], *args: Any) -> str:
    """SVG whose words stay text, so that the viewer's own fonts show any script. Empty without matplotlib."""
    if not can_draw():
        return ""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": draw.__name__, "font.size": 10}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # only from the font that measures the text
        figure = Figure(layout="constrained")
        draw(figure, *args)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + text.getvalue().partition("<svg")[2]


def panels(figure: Any, rows: int, columns: int, width: float, height: float) -> Any:
    figure.set_size_inches(columns * width, rows * height)
    return figure.subplots(rows, columns, squeeze=False)


def _legend(figure: Any, columns: int) -> None:
    """One legend for all panels, with each name once."""
    entries = {}
    for ax in figure.axes:
        for handle, name in zip(*ax.get_legend_handles_labels(), strict=True):
            entries[name] = handle
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False)


def bars(figure: Any, charts: Charts, xlabel: str, ylabel: str = "accuracy (%)", paper: Mapping[str, Any] = {}) -> None:
    """Each value of `charts` is a Number. Whiskers show its interval, or else its spread over seeds."""
    width = max(4.2, *(1.2 * len(groups) + 0.7 for series in charts.values() for groups in series.values()))
    for ax, (title, series) in zip(panels(figure, 1, len(charts), width, 3.4)[0], charts.items(), strict=True):
        step = 0.8 / len(series)
        for n, (name, groups) in enumerate(series.items()):
            numbers = [number or Number(math.nan) for number in groups.values()]
            below = [x.value - x.low if x.low is not None else x.sd or 0 for x in numbers]
            above = [x.high - x.value if x.high is not None else x.sd or 0 for x in numbers]
            at, whiskers = np.arange(len(groups)) + (n + 0.5) * step - 0.4, np.clip([below, above], 0, None)
            style = {"color": COLOURS.get(name, OURS if n == 0 else GREYS[n % 4]), "ecolor": "0.2", "capsize": 2}
            drawn = ax.bar(at, [x.value for x in numbers], step, yerr=whiskers, label=name, **style)
            ax.bar_label(drawn, fmt="%.0f")
            if theirs := paper.get(title, {}).get(name):
                ax.plot(at + 0.34 * step, [theirs.get(group, math.nan) for group in groups], label="the paper", **PAPER)
            ax.set_xticks(range(len(groups)), [group.replace("_", " ") for group in groups])
        ax.set(title=title, xlabel=xlabel, ylabel=ylabel, ylim=(0, 112), yticks=range(0, 101, 25))
        ax.spines[["top", "right"]].set_visible(False)
    _legend(figure, 4)


def beside_paper(figure: Any, rows: Sequence[tuple[str, str, float, float | None]]) -> None:
    """Each row is a name, its series, our figure and the paper's. A control is drawn pale."""
    ax = panels(figure, 1, 1, 7.5, 1 + 0.3 * len(rows))[0, 0]
    for n, (_, series, ours, theirs) in enumerate(rows):
        half, _, control = series.partition(", ")
        ax.barh(n, ours, color=COLOURS.get(half, OURS), alpha=0.45 if control else 1)
        ax.text(103, n, f"{ours:.1f}", va="center")
        if theirs is not None:
            ax.plot(theirs, n, label="the paper", **PAPER)
    ax.set_yticks(range(len(rows)), [row[0] for row in rows])
    ax.set(xlabel="accuracy (%); the bars and numbers are ours", xlim=(0, 101), ylim=(len(rows) - 0.4, -0.6))
    ax.spines[["top", "right"]].set_visible(False)
    _legend(figure, 1)


def scatter(figure: Any, charts: Mapping[str, Sequence[np.ndarray]], xlabel: str, ylabel: str) -> None:
    for ax, (title, (x, y)) in zip(panels(figure, 1, len(charts), 4.2, 4.2)[0], charts.items(), strict=True):
        ax.scatter(x, y, s=9, color=OURS, alpha=min(0.8, max(0.05, 400 / len(x))), linewidths=0)
        ax.plot([0, 1], [0, 1], "k--", linewidth=0.8, label="no change")
        ax.plot([0.5, 0.5, math.nan, 0, 1], [0, 1, math.nan, 0.5, 0.5], "k:", linewidth=0.8, label="confidence 0.5")
        ax.set(title=title, xlabel=xlabel, ylabel=ylabel, xlim=(0, 1), ylim=(0, 1), aspect=1)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)


def shift(figure: Any, charts: Mapping[str, Sequence[np.ndarray]]) -> None:
    scatter(figure, charts, "confidence in the gold label, partial input", "confidence in the gold label, full input")


def old_label(figure: Any, charts: Mapping[str, Sequence[np.ndarray]]) -> None:
    scatter(figure, charts, "confidence in the old label, before the edit", "confidence in the old label, after it")


def ternary(figure: Any, points: Mapping[tuple[str, str], Sequence[np.ndarray]], labels: Sequence[str]) -> None:
    """Each corner is full confidence in one label. The shading is the examples' density, smoothed by a Gaussian."""
    corners = np.array([[0, 0], [0.5, math.sqrt(0.75)], [1, 0]])
    mesh = np.array([(i, j, 40 - i - j) for i in range(41) for j in range(41 - i)]) / 40 @ corners
    axes = panels(figure, math.ceil(len(points) / 2), 4, 2.7, 2.6).flatten()
    for ax in axes:
        ax.set(aspect=1, xlim=(-0.2, 1.2), ylim=(-0.12, 0.98))
        ax.set_axis_off()
    sides = [(f"{old} → {new}\n{when} the edit", probs) for (old, new), pair in points.items()
             for when, probs in zip(("before", "after"), pair, strict=True)]  # fmt: skip
    for ax, (title, probs) in zip(axes, sides, strict=False):
        xy = probs @ corners
        density = np.exp(-((mesh[:, None] - xy) ** 2).sum(-1) / (2 * 0.07**2)).mean(1)
        shading = ax.tripcolor(*mesh.T, density / density.max(), cmap="RdPu", shading="gouraud", vmin=0, vmax=1)
        ax.fill(*corners.T, fill=False, linewidth=0.8)
        ax.scatter(*xy.T, s=5, color="white", edgecolors="black", linewidths=0.4)
        for (x, y), label in zip(corners, labels, strict=True):
            ax.text(x, y + (0.03 if y else -0.09), label, ha="center", fontsize=8)
        ax.set_title(title)
    figure.colorbar(shading, ax=axes, shrink=0.4, label="density of examples, relative to the panel's peak")


def attention(figure: Any, maps: Sequence[Any], tokens: Sequence[Sequence[str]], layers: Sequence[int]) -> None:
    """maps[input][layer] is (queries, keys). The first input's map lies above the second's."""
    from matplotlib.colors import PowerNorm

    columns, size = min(len(layers), 4), min(8.0, 1.4 + 0.125 * max(map(len, tokens)))
    axes = panels(figure, 2 * math.ceil(len(layers) / columns), columns, size + 0.2, size)
    for ax in axes.flat:
        ax.set_axis_off()
    for n, layer in enumerate(layers):
        for side, names in enumerate(tokens):
            ax = axes[2 * (n // columns) + side, n % columns]
            ax.set_axis_on()
            image = ax.imshow(maps[side][layer - 1], cmap="RdPu", norm=PowerNorm(0.5, 0, 1))  # faint weights show too
            ax.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
            ax.set_yticks(range(len(names)), names, fontsize=7)
            ax.set_title(f"layer {layer}, {('first', 'second')[side]} input")
    figure.supxlabel("token attended to")
    figure.supylabel("token that attends")
    figure.colorbar(image, ax=axes, shrink=1.2 / len(axes), label="attention, mean of the heads")


def curves(
    figure: Any, steps: Sequence[int], series: Mapping[str, Sequence[float]], paper: Mapping[str, float] = {}
) -> None:
    """A series named "with cues, ..." is a control for "with cues", and is drawn dashed in its colour."""
    ax = panels(figure, 1, 1, 7, 3.8)[0, 0]
    for name, values in series.items():
        half, _, control = name.partition(", ")
        colour = COLOURS.get(half, OURS)
        ax.plot(steps, values, "--" if control else "-o", color=colour, markersize=4, linewidth=1.2, label=name)
    if paper:
        ax.plot([steps[-1]] * len(paper), list(paper.values()), label="the paper, at its end", **PAPER)
    ax.set(xlabel="training step", ylabel="accuracy or AUC on HANS (%)", ylim=(0, 103))
    ax.spines[["top", "right"]].set_visible(False)
    _legend(figure, 2)


def shift_curve(figure: Any, curve: np.ndarray, points: Mapping[str, Sequence[float]], names: Sequence[str]) -> None:
    ax = panels(figure, 1, 1, 4.8, 4.8)[0, 0]
    curve = np.vstack([[0, curve[0, 1]], curve, [curve[-1, 0], 0]])  # accuracy can always be thrown away
    ax.plot(*curve.T, "--", color="0.4", label="old model, logits shifted")
    ax.plot(*points["before"], "o", color="0.4", label="old model")
    ax.plot(*points["after"], "*", color=OURS, markersize=13, label="new model")
    ax.set(xlabel=f"accuracy (%): {names[0]}", ylabel=f"accuracy (%): {names[1]}", xlim=(0, 102), ylim=(0, 102))
    ax.spines[["top", "right"]].set_visible(False)
    _legend(figure, 3)


def trade_offs(figure: Any, curves: Mapping[str, Sequence[Any]], paper: Sequence[float]) -> None:
    """For each template and seed: its ROC curve on HANS, and the point at which the model itself stands."""
    ax = panels(figure, 1, 1, 5, 5.2)[0, 0]
    for (name, seeds), colour in zip(curves.items(), (OURS, "0.5"), strict=False):
        for curve, point in seeds:
            ax.plot(*curve.T, color=colour, linewidth=1, label=name)
            ax.plot(*(x.value for x in point), "o", color=colour, clip_on=False)
    ax.plot([0, 100], [100, 0], "k:", linewidth=0.8, label="guessing")
    ax.plot(*paper, label="the paper", clip_on=False, **PAPER)
    ax.set(xlabel="accuracy with cues (%)", ylabel="accuracy without cues (%)", xlim=(0, 101), ylim=(0, 101), aspect=1)
    ax.spines[["top", "right"]].set_visible(False)
    _legend(figure, 2)
