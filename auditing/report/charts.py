"""The report's two charts. Each is drawn from a table alone, which audit.json holds and which stands in for it."""

import io
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from analysis import figures
from analysis.tables import Cell, Number, Table
from auditing.cues import Cue, leading, short_name
from auditing.facts import Facts
from auditing.judging.each_cue import Reliance
from auditing.report.sentences import context_name

_MOST_CUES = 10
_WIDTH = 5.2  # inches: narrow, with each name above its row, so that a phone can show it
_MODEL_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MODEL_MARKERS = "os^Dv<"  # for a page that is printed in black
_AS_IT_IS = "as it is"


def accuracy_table(found: Facts) -> Table:
    task, scores = found.data.task, found.of_data.scores
    baseline = scores[next(iter(found.of_data.logits))]
    if task.choices:
        rows: list[list[Cell]] = [[None, "Chance", Number(baseline.chance)]]
    else:
        rows = [[None, "Chance: always the commonest label", next(iter(scores.values())).accuracy]]
    seen = "choices" if task.choices else " and ".join(task.target)
    alone = " alone" if task.choices or task.context else ""
    rows.append([None, f"Baseline: word counts of the {seen}{alone}", baseline.accuracy])
    for name, model in found.of_models.items():
        measures = {
            _AS_IT_IS: model.accuracy,
            "reweighted": model.reweighted,
            f"with another row's {context_name(found)}": model.context.other,
        }
        rows += [[name, what, replace(figure, sd=None)] for what, figure in measures.items() if figure]
    return Table("How far a shortcut gets, and how far the model", ["model", "measure", "accuracy"], rows)


def leading_cues(found: Facts, count: int = _MOST_CUES) -> list[Cue]:
    """The user's and the data's top three; then those that a model relies on, the harmful first."""
    relied = list(dict.fromkeys(one.cue for model in found.of_models.values() for one in model.relied_on))
    named = [cue for cue in found.cues if cue.is_named]
    confirmed = [cue for cue in found.cues if cue.confirmed]
    harmful = [cue for cue in relied if cue.is_harmful or not cue.feature.is_lexical]
    chosen = [*named, *leading(confirmed, 3), *harmful[:4], *relied, *leading(confirmed, count)]
    return list(dict.fromkeys(chosen))[: max(count, len(named))]


def _push(one: Reliance | None, in_log_odds: bool) -> Number | None:
    if one and one.effect:
        return one.effect.log_odds if in_log_odds else one.effect.points
    if not one or in_log_odds:
        return None
    return one.picks.excess if one.picks and one.by != "errors" else one.errors.excess


def cues_table(found: Facts) -> Table:
    cues = leading_cues(found)
    by_model = {name: {one.cue: one for one in model.cues} for name, model in found.of_models.items()}
    effects = [ones[cue].effect for ones in by_model.values() for cue in cues if cue in ones]
    in_log_odds = any(effects) and all(effect.log_odds for effect in effects if effect)
    rows: list[list[Cell]] = []
    for cue in cues:
        by_chance, in_training = (100 * x if cue.train.rows else None for x in (cue.train.base_rate, cue.train.share))
        in_test = 100 * cue.test.share if cue.test.rows and not found.data.in_folds else None
        name = cue.name if cue.feature.is_lexical and cue.feature.within in found.data.task.context else short_name(cue)
        pushes = [_push(ones.get(cue), in_log_odds) for ones in by_model.values()]
        rows.append([f"{name} → {cue.label}", by_chance, in_training, in_test, *pushes])
    unit = "log-odds" if in_log_odds else "points"
    return Table(
        "The cues",
        ["cue", "by chance", "in training", "in the test rows", *(f"moves {x} ({unit})" for x in by_model)],
        rows,
    )


def _label(text: object, most: int = 62) -> str:
    """Wide characters take two places."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    ends = np.cumsum([2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in shown])
    return shown if ends[-1:].sum() <= most else shown[: int(ends.searchsorted(most))] + "…"


def _plain_axes(ax: Any, rows: float) -> None:
    ax.set(yticks=[], ylim=(rows - 0.55, -0.85))
    ax.spines[["top", "right", "left"]].set_visible(False)


def draw_accuracy(figure: Any, table: Table) -> None:
    ax = figures.panels(figure, 1, 1, _WIDTH, 0.7 + 0.44 * len(table.rows))[0, 0]
    models = list(dict.fromkeys(row[0] for row in table.rows if row[0]))
    rows: Any = table.rows
    for n, (model, what, number) in enumerate(rows):
        colour = _MODEL_COLOURS[models.index(model) % 6] if model else "0.6"
        ax.barh(n, number.value, 0.38, color=colour, alpha=1 if what == _AS_IT_IS or not model else 0.55)
        if number.low is not None:
            ax.plot([number.low, number.high], [n, n], color="black", linewidth=1)
        ax.text(0, n - 0.28, _label(f"{_label(model, 30)}, {what}" if model else what), fontsize=10)
        ax.text((number.high or number.value) + 1.5, n, f"{number.value:.1f}", va="center", fontsize=10, weight="bold")
    ax.set(xlim=(0, 113), xticks=range(0, 101, 25), xlabel="accuracy (%); a black line is its 95% interval")
    _plain_axes(ax, len(rows))


def draw_cues(figure: Any, table: Table) -> None:
    rows: Any = table.rows
    models = [(n, column) for n, column in enumerate(table.columns) if n > 3 and any(row[n] for row in rows)]
    figure.set_size_inches(_WIDTH, 1.3 + (0.42 + 0.06 * len(models)) * len(rows) + 0.2 * len(models))
    axes = figure.subplots(1, 1 + bool(models), squeeze=False)[0]
    left, right = axes[0], axes[-1]
    at = np.arange(len(rows))
    by_chance, in_training, in_test = np.array([row[1:4] for row in rows], float).T
    left.hlines(at, by_chance, in_training, color="0.7")
    left.plot(by_chance, at, "k|", markersize=8, label="by chance")
    left.plot(in_training, at, "o", color="0.45", markersize=7, label="in training")
    if not np.isnan(in_test).all():
        left.plot(in_test, at, "kx", markersize=7, label="in the test rows")
    left.set(xlim=(-2, 104), xticks=range(0, 101, 25), xlabel="rows with the cue\nwhere that is so (%)")
    for n, row in enumerate(rows):
        left.text(-2, n - 0.33, _label(row[0]), fontsize=10).set_in_layout(False)
    for k, (n, column) in enumerate(models):
        name, _, unit = column.removeprefix("moves ").rpartition(" ")
        pushes = np.array([[x.value, x.low, x.high] if (x := row[n]) else [np.nan] * 3 for row in rows], float).T
        y, colour = at + 0.4 * ((k + 0.5) / len(models) - 0.5), _MODEL_COLOURS[(n - 4) % 6]
        right.hlines(y, pushes[1], pushes[2], color=colour)
        right.plot(pushes[0], y, _MODEL_MARKERS[(n - 4) % 6], color=colour, markersize=5, label=" " + _label(name, 24))
        right.set(xlabel=f"how far it moves\nthe model {unit}")
    if models:
        right.vlines(0 * at, at - 0.25, at + 0.25, color="0.5", linewidth=0.8)
        right.patch.set_visible(False)  # a long name runs on over it
    for ax in axes:
        _plain_axes(ax, len(rows))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)


def chart_tables(found: Facts) -> dict[str, Table]:
    return {
        name: table for name, table in (("accuracy", accuracy_table(found)), ("cues", cues_table(found))) if table.rows
    }


def as_svg(name: str, table: Table) -> str:
    """Empty without matplotlib."""
    return _svg(draw_accuracy if name == "accuracy" else draw_cues, table)


def _svg(draw: Callable[..., None], *args: Any) -> str:
    """SVG whose words stay text, so that the viewer's own fonts show any script. Empty without matplotlib."""
    if not figures.can_draw():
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
