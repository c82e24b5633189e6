"""What is at stake: the accuracy, and the accuracy once the rows are weighted so that the shortcut is of no use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis import stats
from analysis.tables import Number
from auditing.asking.reading import Answers
from auditing.baselines import classes_of
from auditing.cues import Cue
from auditing.data_verdict import DataFinding
from auditing.rows import Data

_FEWEST = 5  # rows in a cell that can be weighted


@dataclass(frozen=True)
class Shortcut:
    """What a shortcut says of each row, as a number. The weights make that independent of the label."""

    name: str
    says: np.ndarray  # (all rows,)


def shortcut_of(data: Data, cues: Sequence[Cue], of_data: DataFinding) -> Shortcut | None:
    """The baseline that lacks the context. With one text, the leading cue that the user named or that fails."""
    says = np.zeros(len(data.rows), int)
    if data.task.context or data.task.choices:
        says[data.test.rows] = classes_of(data, data.test, data.test.rows, next(iter(of_data.logits.values())))
        return Shortcut("the baseline", says.clip(min=0))
    harmful = sorted(
        (cue for cue in cues if cue.is_harmful and cue.test.rows), key=lambda x: (not x.is_named, -x.worth)
    )
    if not harmful:
        return None
    says[harmful[0].feature.units] = 1
    return Shortcut(harmful[0].name, says)


def weights_against(data: Data, shortcut: Shortcut | None, places: np.ndarray) -> np.ndarray | None:
    """P(b) P(y) / P(b, y) for what the shortcut says, b, and the label, y. None if a cell is too small to weight."""
    if shortcut is None or not len(places):
        return None
    says, gold = shortcut.says[places], data.test.gold[places]
    if data.task.choices:  # a place means nothing from row to row, so the cells are only right and wrong
        chance = float((1 / data.offered[places].sum(1)).mean())
        cell, wanted = (says == gold).astype(int), np.array([1 - chance, chance]) * len(places)
    else:
        cell = says * (gold.max() + 1) + gold
        wanted = np.outer(np.bincount(says), np.bincount(gold)).ravel() / len(places)
    counts = np.bincount(cell, minlength=len(wanted))
    is_small = counts < _FEWEST
    if wanted[is_small].sum() > 0.02 * len(places):
        return None
    weights = np.where(is_small, 1, wanted / counts.clip(min=1))[cell]
    return weights / weights.mean()


def accuracy_of(test: Answers, gold: np.ndarray, weights: np.ndarray | None = None) -> Number | None:
    """Of the answered rows, with an interval for as many rows as the weights leave them worth."""
    answered = test.classes >= 0
    weights = answered * (np.ones(len(gold)) if weights is None else weights)
    if not weights.sum():
        return None
    share = float((weights * (test.classes == gold)).sum() / weights.sum())
    by_row = weights.mean(0)
    low, high = stats.wilson(share, max(1, round(by_row.sum() ** 2 / (by_row @ by_row))))
    return Number(100 * share, None, 100 * low, 100 * high)
