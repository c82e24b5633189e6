"""Figures. matplotlib is imported only here, and only when one is drawn."""

import hashlib
import json
import math
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data.cli import InputError, note
from data.files import atomic, check_output

# From Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = {"entailed": "#0072B2", "non-entailed": "#D55E00", "AUC": "#009E73"}
COLOURS |= {"partial-input right": "#5AA0D0", "partial-input wrong": "#E8955C"}  # the same two roles, so lighter shades
COLOURS |= {"partial input": "#F0E442", "full input": "#009E73"}
OURS = "#CC79A7"  # any other figure of ours
PAPER = {"marker": "D", "color": "black", "markerfacecolor": "white", "linestyle": "", "markersize": 5, "zorder": 5}
GUIDE = {"color": "black", "linestyle": ":", "linewidth": 1}

_LABEL = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.85}


class Bar(NamedTuple):
    panel: str
    group: str
    series: str
    ours: Any  # a Number, or None if the side of a split is empty
    paper: float | None
    chance: float


@cache
def can_draw() -> bool:
    try:
        import matplotlib
    except ImportError:
        note("figures are skipped; pip install matplotlib to get them")
        return False
    matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9, "axes.titlesize": 9})  # $ is only text
    matplotlib.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    warnings.filterwarnings("ignore", "Glyph .* missing")
    return True


def figure_path(text: str) -> Path:
    """An argparse type."""
    if Path(text).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"{text}: a figure's name must end in .png, .pdf or .svg")
    check_output(Path(text), overwrite=True)
    return Path(text)


def save(path: Path, draw: Callable[..., None], *args: Any, title: str = "", also: Path | None = None) -> None:
    """Call one of the functions below on a new figure, and write it to `path`, and `also` in another format.

    Drawing is slow. So each file holds a checksum of its numbers and of this code, and is kept while that is the same.
    """
    numbers = json.dumps([draw.__name__, args, title], default=_as_json)
    checksum = hashlib.sha256(numbers.encode() + Path(__file__).read_bytes()).hexdigest()
    stale = [file for file in (path, also) if file and not (file.exists() and checksum.encode() in file.read_bytes())]
    if not (stale and can_draw()):
        return
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained", dpi=110)
    draw(figure, *args)
    if title:
        figure.suptitle(title, fontsize=8)
    engine: Any = figure.get_layout_engine()
    engine.execute(figure)
    figure.set_layout_engine(None)  # or each format would lay the figure out again
    for file in stale:
        metadata: dict[str, Any] = {"Keywords": [checksum] if file.suffix.lower() == ".svg" else checksum}
        with atomic(file) as temporary:
            figure.savefig(temporary, dpi=110, metadata=metadata)


def _as_json(value: Any) -> Any:
    return vars(value) if is_dataclass(value) else np.asarray(value).tolist()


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


def bars(figure: Any, every_bar: Sequence[Bar]) -> None:
    titles = list(dict.fromkeys(bar.panel for bar in every_bar))
    for ax, title in zip(panels(figure, 1, len(titles), 5, 4)[0], titles, strict=True):
        own = [bar for bar in every_bar if bar.panel == title and bar.ours]
        groups = list(dict.fromkeys(bar.group for bar in own))
        for bar in own:
            series = [other.series for other in own if other.group == bar.group]
            width = 0.8 / len(series)
            x = groups.index(bar.group) + (series.index(bar.series) + 0.5) * width - 0.4
            colour = COLOURS.get(bar.series, OURS)
            ours = bar.ours
            ax.bar(x, ours.value, width, color=colour, label=bar.series)
            # The value stands at the bar's foot, so that its place is not taken for a height.
            ax.text(x - 0.12 * width, 1.5, f"{ours.value:.0f}", ha="center", va="bottom", bbox=_LABEL, zorder=6)
            if ours.low is not None or ours.sd:
                ends = (ours.value - ours.sd, ours.value + ours.sd) if ours.low is None else (ours.low, ours.high)
                ax.vlines(x + 0.18 * width, *ends, color="black", linewidth=1)
            ax.plot([x - width / 2, x + width / 2], [bar.chance] * 2, label="chance", **GUIDE)
            if bar.paper is not None:
                ax.plot(x + 0.36 * width, bar.paper, label="the paper", **PAPER)
        ax.set_xticks(range(len(groups)), groups)
        ax.set(title=title, ylim=(0, 104), yticks=range(0, 101, 25))
    has_intervals = any(bar.ours and bar.ours.low is not None for bar in every_bar)
    figure.supylabel(f"our accuracy (%), with its {'95% interval' if has_intervals else 'sd over seeds'}", fontsize=9)
    _legend(figure, 5 if len(titles) > 1 else 3)


def scatter(figure: Any, charts: Mapping[str, Sequence[np.ndarray]], xlabel: str, ylabel: str) -> None:
    for ax, (title, (x, y)) in zip(panels(figure, 1, len(charts), 4.2, 4.2)[0], charts.items(), strict=True):
        ax.scatter(x, y, s=9, color=OURS, alpha=min(0.8, max(0.05, 400 / len(x))), linewidths=0)
        ax.plot([0, 1], [0, 1], "k--", linewidth=0.8, label="no change")
        ax.axvline(0.5, label="confidence 0.5", **GUIDE)
        ax.axhline(0.5, **GUIDE)
        ax.set(title=title, xlabel=xlabel, ylabel=ylabel, xlim=(0, 1), ylim=(0, 1), aspect=1)
    _legend(figure, 2)


def shift(figure: Any, charts: Mapping[str, Sequence[np.ndarray]]) -> None:
    scatter(figure, charts, "confidence in the gold label, partial input", "confidence in the gold label, full input")


def old_label(figure: Any, charts: Mapping[str, Sequence[np.ndarray]]) -> None:
    scatter(figure, charts, "confidence in the old label, before the edit", "confidence in the old label, after it")


def ternary(figure: Any, points: Mapping[str, np.ndarray], labels: Sequence[str]) -> None:
    """A triangle for each (examples, 3) probabilities. A corner is full confidence in one label."""
    corners = np.array([[0, 0], [0.5, math.sqrt(0.75)], [1, 0]])
    mesh = np.array([(i, j, 40 - i - j) for i in range(41) for j in range(41 - i)]) / 40 @ corners
    axes = panels(figure, math.ceil(len(points) / 4), 4, 2.7, 2.6).flatten()
    for ax in axes:
        ax.set(aspect=1, xlim=(-0.2, 1.2), ylim=(-0.12, 0.98))
        ax.set_axis_off()
    for ax, (title, probs) in zip(axes, points.items(), strict=False):
        xy = probs @ corners
        density = np.exp(-((mesh[:, None] - xy) ** 2).sum(-1) / (2 * 0.07**2)).mean(1)  # smoothed by a Gaussian
        shading = ax.tripcolor(*mesh.T, density / density.max(), cmap="RdPu", shading="gouraud", vmin=0)
        ax.fill(*corners.T, fill=False, linewidth=0.8)
        ax.scatter(*xy.T, s=5, color="white", edgecolors="black", linewidths=0.4)
        for (x, y), label in zip(corners, labels, strict=True):
            ax.text(x, y + (0.03 if y else -0.09), label, ha="center", fontsize=8)
        ax.set_title(title)
    figure.colorbar(shading, ax=axes, shrink=0.4, label="density of examples, relative to the panel's peak")


def attention(figure: Any, maps: Sequence[Any], tokens: Sequence[Sequence[str]], layers: Sequence[int]) -> None:
    """maps[input][layer] is (queries, keys). The first input's map lies above the second's."""
    from matplotlib.colors import PowerNorm

    columns = min(len(layers), 4)
    size = min(8.0, 1.4 + 0.125 * max(map(len, tokens)))
    axes = panels(figure, 2 * math.ceil(len(layers) / columns), columns, size + 0.2, size)
    for (n, layer), (side, names) in product(enumerate(layers), enumerate(tokens)):
        ax = axes[2 * (n // columns) + side, n % columns]
        image = ax.imshow(maps[side][layer - 1], cmap="RdPu", norm=PowerNorm(0.5, 0, 1))  # faint weights show too
        ax.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
        ax.set_yticks(range(len(names)), names, fontsize=7)
        ax.set_title(f"layer {layer}, {('first', 'second')[side]} input")
    for ax in axes.flat:
        ax.set_visible(bool(ax.images))
    figure.supxlabel("token attended to")
    figure.supylabel("token that attends")
    figure.colorbar(image, ax=axes, shrink=1.2 / len(axes), label="attention, mean of the heads")


def curves(figure: Any, steps: Sequence[int], series: Mapping[str, Sequence[float]]) -> None:
    """A series named "entailed, ..." is a control for "entailed", and has its colour."""
    ax = panels(figure, 1, 1, 7, 3.8)[0, 0]
    for name, values in series.items():
        half, _, control = name.partition(", ")
        if control:  # it may lie right on the model's own line, so it is drawn as rings around that line's dots
            ax.plot(steps, values, "o", color=COLOURS[half], markerfacecolor="none", markersize=9, label=name)
        else:
            ax.plot(steps, values, "-o", color=COLOURS[half], markersize=4, label=name)
    ax.axhline(50, label="chance", **GUIDE)
    ax.set(xlabel="training step", ylabel="accuracy or AUC on HANS (%)", ylim=(0, 103))
    _legend(figure, 3)


def shift_curve(figure: Any, curve: np.ndarray, points: Mapping[str, Sequence[float]], names: Sequence[str]) -> None:
    ax = panels(figure, 1, 1, 4.8, 4.8)[0, 0]
    curve = np.vstack([[0, curve[0, 1]], curve, [curve[-1, 0], 0]])  # accuracy can always be thrown away
    ax.plot(*curve.T, "--", color="0.4", label="old model, logits shifted")
    ax.plot(*points["before"], "o", color="0.4", label="old model")
    ax.plot(*points["after"], "*", color=OURS, markersize=13, label="new model")
    ax.set(xlabel=f"accuracy (%): {names[0]}", ylabel=f"accuracy (%): {names[1]}", xlim=(0, 102), ylim=(0, 102))
    _legend(figure, 3)


def scorecard(
    figure: Any, models: Mapping[str, Sequence[Any]], chance: Mapping[str, float | None], untested: Sequence[str]
) -> None:
    """A panel for each measure, and a line in it for each model. `models` have a Number or None for each measure."""
    rows = math.ceil(len(chance) / 4)
    columns = math.ceil(len(chance) / rows)
    figure.set_size_inches(1.9 * columns + 0.075 * max(map(len, models)) + 0.3, rows * (0.24 * len(models) + 0.8) + 0.5)
    axes = figure.subplots(rows, columns, squeeze=False, sharey=True).flatten()
    for k, (measure, its_chance) in enumerate(chance.items()):
        ax = axes[k]
        for n, (name, numbers) in enumerate(models.items()):
            x = numbers[k]
            if x:
                colour, label = ("0.6", "at chance, so not tested") if name in untested else ("#0072B2", "95% interval")
                ax.plot([x.low, x.high], [n, n], color=colour, label=label, clip_on=False)
                ax.plot(x.value, n, "o", color=colour, markersize=4, clip_on=False)
                ax.text(121, n, f"{x.value:.0f}", ha="right", va="center", fontsize=8)
        if its_chance is not None:
            ax.axvline(its_chance, label="chance, or the majority baseline", **GUIDE)
        ax.set(
            title="\n".join(textwrap.fill(part, 24) for part in measure.split(": ")), xlim=(0, 122), xticks=[0, 50, 100]
        )
        ax.spines["bottom"].set_bounds(0, 100)
        ax.set_yticks(range(len(models)), list(models))
        ax.set_ylim(len(models) - 0.5, -0.5)
        ax.grid(axis="y", color="0.93")
    for ax in axes[len(chance) :]:
        ax.set_visible(False)
    _legend(figure, 3 if columns > 2 else 1)
