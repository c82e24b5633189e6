"""Kavumba et al.'s split of a test set, and a model's accuracy on each side.

An example has a cue if a partial-input model gets it right. The gap is the accuracy there, minus that on the rest.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from analysis import stats
from analysis.join import column, is_correct
from analysis.tables import Table
from data.predictions import Predictions, majority

BY_PARTIAL_INPUT = ["partial-input right", "partial-input wrong"]


def with_cues(partial: Sequence[Predictions]) -> np.ndarray:
    """The examples that more than half of the partial-input models get right. A tied vote counts as wrong."""
    return is_correct(partial).mean(0) > 0.5


def beats_majority(per_seed: Sequence[Predictions]) -> bool:
    return stats.each_or_mean_above(stats.accuracy_with_ci, is_correct(per_seed), majority(per_seed[0]))


def vote_notes(partial: Sequence[Predictions]) -> list[str]:
    hits, baseline = is_correct(partial), majority(partial[0])
    notes = [f"The partial-input models score {stats.accuracy_with_ci(hits)}; the majority baseline is {baseline:.1f}."]
    if ties := int((hits.mean(0) == 0.5).sum()):
        notes.append(f"{ties} tied votes count as partial-input wrong.")
    if not beats_majority(partial):
        notes.append("Warning: they do not beat it, so they are at chance, and this split says nothing about cues.")
    return notes


def label_mix(labels: np.ndarray) -> str:
    return ", ".join(f"{label} {100 * n / len(labels):.0f}%" for label, n in sorted(Counter(labels.tolist()).items()))


def subsets_table(
    per_seed: Sequence[Predictions], cue: np.ndarray, sides: Sequence[str], title: str, notes: Sequence[str]
) -> Table:
    """`sides` are the names of the examples with the cue, and of the rest."""
    hits, labels = is_correct(per_seed), column(per_seed[0], "label")
    subsets = {sides[0]: cue, sides[1]: ~cue, "overall": np.ones_like(cue)}
    rows = [
        [name, int(m.sum()), stats.accuracy_with_sd(hits[:, m]), label_mix(labels[m]) or None]
        for name, m in subsets.items()
    ]
    empty = [f"The subset '{name}' is empty, so it has no accuracy." for name, m in subsets.items() if not m.any()]
    return Table(title, ["subset", "n", "accuracy", "label mix"], rows, [*notes, *empty])


def gap_by_label(per_seed: Sequence[Predictions], cue: np.ndarray, sides: Sequence[str]) -> Table:
    hits, labels, rows = is_correct(per_seed), column(per_seed[0], "label"), []
    for name, m in [("all", np.ones(len(cue), bool)), *((x, labels == x) for x in sorted(set(labels.tolist())))]:
        both = hits[:, m & cue], hits[:, m & ~cue]
        rows.append(
            [name, *(side.shape[1] for side in both), *map(stats.accuracy_with_sd, both), stats.difference(*both)]
        )
    columns = ["gold label", *(f"n: {side}" for side in sides), *sides, "gap"]
    return Table("The gap, by label", columns, rows, ["A gap may mean only that the second group is harder."])


def label_noise_gap(cue: np.ndarray, labels: int, wrong: float = 0.05) -> float:
    """The gap of a model that is always right, if the share `wrong` of the gold labels were changed at random.

    It then loses those rows. Most of them land on the side without the cue, since the partial-input model seldom gives
    the changed label.
    """
    share = cue.mean()
    lost_with = wrong * (1 - share) / (labels - 1)
    lost_without = wrong - lost_with
    error_with = lost_with / (lost_with + (1 - wrong) * share)
    error_without = lost_without / (lost_without + (1 - wrong) * (1 - share))
    return float(100 * (error_without - error_with))
