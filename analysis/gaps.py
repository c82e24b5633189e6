"""Kavumba et al.'s split into examples with and without cues, and a model's accuracy on each side."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from analysis import stats
from analysis.join import column, right
from analysis.tables import Table
from data.predictions import Lines, majority


def with_cues(partial: Sequence[Lines]) -> np.ndarray:
    """The examples that more than half of the partial-input models get right. A tied vote is without cues."""
    return right(partial).mean(0) > 0.5


def beats_majority(models: Sequence[Lines]) -> bool:
    return stats.each_or_mean_above(stats.proportion, right(models), majority(models[0]))


def vote_notes(partial: Sequence[Lines]) -> list[str]:
    hits, baseline = right(partial), majority(partial[0])
    notes = [f"The partial-input models score {stats.proportion(hits)}; the majority baseline is {baseline:.1f}."]
    if ties := int((hits.mean(0) == 0.5).sum()):
        notes.append(f"{ties} tied votes count as without cues.")
    if not beats_majority(partial):
        notes.append("Warning: they do not beat it, so they are at chance, and this split says nothing about cues.")
    return notes


def label_mix(labels: np.ndarray) -> str:
    return ", ".join(f"{label} {100 * n / len(labels):.0f}%" for label, n in sorted(Counter(labels.tolist()).items()))


def subsets_table(models: Sequence[Lines], cue: np.ndarray, title: str, notes: Sequence[str]) -> Table:
    hits, labels = right(models), column(models[0], "label")
    subsets = {"with cues": cue, "without cues": ~cue, "overall": np.ones_like(cue)}
    rows = [[name, int(m.sum()), stats.share(hits[:, m]), label_mix(labels[m]) or None] for name, m in subsets.items()]
    empty = [f"No example is {name}, so it has no accuracy." for name, m in subsets.items() if not m.any()]
    return Table(title, ["subset", "n", "accuracy", "label mix"], rows, [*notes, *empty])


def gap_by_label(models: Sequence[Lines], cue: np.ndarray) -> Table:
    hits, labels, rows = right(models), column(models[0], "label"), []
    for name, m in [("all", np.ones(len(cue), bool)), *((x, labels == x) for x in sorted(set(labels.tolist())))]:
        sides = hits[:, m & cue], hits[:, m & ~cue]
        rows.append([name, *(side.shape[1] for side in sides), *map(stats.share, sides), stats.difference(*sides)])
    columns = ["gold label", "n with", "n without", "with cues", "without cues", "gap"]
    return Table("The gap, by label", columns, rows, ["A gap may also mean that the examples without cues are harder."])


def label_noise_gap(cue: np.ndarray, labels: int, wrong: float = 0.05) -> float:
    """The gap of a reader that is always right, if the share `wrong` of the gold labels were changed at random.

    The reader then loses those rows, and most of them land without cues, since the splitting model seldom gives the
    changed label.
    """
    share = cue.mean()
    lost_with = wrong * (1 - share) / (labels - 1)
    lost_without = wrong - lost_with
    error_with = lost_with / (lost_with + (1 - wrong) * share)
    error_without = lost_without / (lost_without + (1 - wrong) * (1 - share))
    return float(100 * (error_without - error_with))
