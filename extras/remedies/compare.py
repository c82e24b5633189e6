"""Did a remedy work? The change from before to after, and its verdict beside the control of shifts.py."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import add

import numpy as np

from analysis import hans, stats
from analysis.join import has_logits, is_correct
from analysis.tables import Cell, Number, Table
from data.cli import InputError
from data.tasks import HANS
from extras.remedies.shifts import Side, beyond_shifts

_TRIVIAL = 0.5  # points above a curve that its coarseness alone could give
_ONE_RUN = (
    "With one run on a side, this compares only those models, and says nothing of their recipes: two seeds of one "
    "recipe often differ as significantly. Give three seeds or more a side."
)
_NEAR = 2.0  # within so many points of a curve, a model is on it
MEANINGS = {
    "better": "The new model does what no shift of the old one does.",
    "worse": "The new model has lost accuracy, and no shift is seen to win it back.",
    "shift_only": "The accuracies changed, but about as shifting the old model's logits changes them.",
    "no_control": "The accuracies changed, but without the old model's logits or probs, a shift can't be ruled out.",
    "no_clear_change": "These predictions show no significant gain or loss beyond what a shift could give.",
}


@dataclass(frozen=True)
class Comparison:
    verdict: str
    tables: list[Table]
    curve: np.ndarray | None  # (points, 2) the old model's ordinary and challenge accuracy under shifts
    points: dict[str, list[float]]  # the same two for the models before and after
    ahead: Number | None  # the new model's height over the old one's curve
    caution: str = ""


def hans_sides(whole: Side) -> list[Side]:
    """HANS's halves as the two sides."""
    sides = []
    for name, label in zip(hans.HALVES, HANS.labels, strict=True):
        groups = []
        for models in (whole.before, whole.after, whole.bias):
            groups.append([[line for line in lines if line["label"] == label] for lines in models])
        sides.append(Side(name, *groups))
    return sides


def _change(side: Side) -> Number:
    before, after = 100 * is_correct(side.before), 100 * is_correct(side.after)
    by_row = after.mean(0) - before.mean(0)
    half = stats.Z * by_row.std(ddof=1) / len(by_row) ** 0.5
    return stats.with_two_groups(float(by_row.mean()), half, before.mean(1), after.mean(1))


def _verdict(changes: Sequence[Number], ahead: Number | None, behind: Number | None) -> str:
    """`ahead` is the new model's height over the old one's curve, and `behind` the old one's over the new one's."""
    gained = any(change.above(0) for change in changes)
    lost = any(change.below(0) for change in changes)
    if gained and ahead and ahead.above(0) and ahead.value > _TRIVIAL:
        return "better"
    if lost and behind and behind.above(0) and behind.value > _TRIVIAL:
        return "worse"
    if lost and not behind and (ahead.below(-_TRIVIAL) if ahead else not gained):
        return "worse"
    if (gained or lost) and ahead and ahead.value < _NEAR and not (behind and behind.value >= _NEAR):
        return "shift_only"
    if (gained or lost) and ahead is None:
        return "no_control"
    return "no_clear_change"


def compare(sides: Sequence[Side]) -> Comparison:
    """`sides` are the ordinary rows and the challenge rows, or the ordinary rows alone."""
    changes = []
    rows: list[list[Cell]] = []
    points: dict[str, list[float]] = {"before": [], "after": []}
    for side in sides:
        if len(side.before[0]) < 2:
            raise InputError(f"there is only one row to compare ({side.name}); give predictions for more")
        before, after = (stats.spread(100 * is_correct(models).mean(1)) for models in (side.before, side.after))
        changes.append(_change(side))
        rows.append([side.name, len(side.before[0]), before, after, changes[-1]])
        points["before"].append(before.value)
        points["after"].append(after.value)
    seeds = len(sides[0].before), len(sides[0].after)
    notes = [f"Seeds: {seeds[0]} before, {seeds[1]} after."]
    caution = _ONE_RUN if min(seeds) == 1 else ""

    ahead = behind = curve = None
    tables = [Table("Accuracy", ["rows", "n", "before", "after", "change"], rows, notes)]
    if all(has_logits(side.after) for side in sides):
        behind, _ = beyond_shifts([replace(side, before=side.after, after=side.before) for side in sides])
    if all(has_logits(side.before) for side in sides):
        ahead, curve = beyond_shifts(sides)
        tables.append(_control_table(sides, ahead, behind, curve, points["after"]))
    else:
        notes.append("The control could not be run without the old model's `logits` or `probs`, so no gain is shown.")
    return Comparison(
        _verdict(changes, ahead, behind), tables, curve if len(sides) == 2 else None, points, ahead, caution
    )


def _control_table(
    sides: Sequence[Side], ahead: Number, behind: Number | None, curve: np.ndarray, new: list[float]
) -> Table:
    nearest = int(np.abs(curve[:, 0] - curve[:, 1] - (new[0] - new[-1])).argmin())
    shown = sorted({*np.linspace(0, len(curve) - 1, 6).astype(int).tolist(), nearest}, reverse=True)
    rows: list[list[Cell]] = []
    for n in shown:
        rows.append(["old, shifted", *curve[n, : len(sides)].tolist()])
        if n == nearest:
            rows.append(["new", *new])
    notes = [f"The new model lies above the old one's curve by {ahead} points."]
    if behind:
        notes.append(f"The old lies above the new one's by {behind}. If both do, a gain has its price on other rows.")
    if behind and [side.name for side in sides] == hans.HALVES:
        before = list(map(add, sides[0].before, sides[1].before))
        after = list(map(add, sides[0].after, sides[1].after))
        notes.append(f"The AUC goes from {hans.hans_auc(before)} to {hans.hans_auc(after)}.")
    if len(sides) == 1:
        notes.append("Without challenge rows, this says nothing of reliance.")
    return Table("The control: shifts of the old model", ["model", *(side.name for side in sides)], rows, notes)
