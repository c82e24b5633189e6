"""Does the model pick a choice for its position, its length or its format? Then it picks it more than it is right."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from analysis import stats
from analysis.tables import Number
from auditing.asking.copies import original_id
from auditing.asking.reading import Answers
from auditing.judging.by_errors import Answered
from auditing.rows import Data

_LEAST = 5  # points
_LEAST_REORDERED = 3  # there the same choices stand in both orders, so neither hard rows nor wrong labels add any
_RULED_OUT = 10


@dataclass(frozen=True)
class Picks:
    """On the rows where some choices are of this kind, and some are not. All are percentages."""

    rows: int
    picked: float
    right: float
    chance: float
    excess: Number  # picked, less right
    p: float  # that an innocent model would pick it so much more often than it is right, and than chance
    ruled_out: bool
    is_reordered: bool = False

    def verdict(self, risk: float) -> str:
        if self.p < risk:
            return "yes"
        return "none_found" if self.ruled_out else "unclear"


def _lead(differences: np.ndarray, groups: np.ndarray) -> tuple[Number, float]:
    """Their mean in points, and the chance of one so high if the true mean were zero."""
    mean = float(differences.mean())
    sums = np.bincount(groups, differences - mean)
    error = 100 * max(math.sqrt(sums @ sums), 1.5) / len(differences)
    interval = Number(100 * mean, None, 100 * mean - stats.Z * error, 100 * mean + stats.Z * error)
    return interval, NormalDist().cdf(-100 * mean / error)


def by_picks(rows: Answered, points: np.ndarray, is_reordered: bool = False) -> Picks | None:
    """`points` is (rows, choices): those of this kind. None if there are too few such rows."""
    answered = rows.answers >= 0
    chance = points.sum(1) / rows.options(points)
    used = answered.any(0) & (chance > 0) & (chance < 1)
    if used.sum() < 30:
        return None
    every = np.arange(len(points))
    picked = ((answered & points[every, rows.answers]).sum(0) / answered.sum(0).clip(min=1))[used]
    right = points[every, rows.gold][used]
    groups = np.unique(rows.contexts[used], return_inverse=True)[1]
    excess, p_right = _lead(picked - right, groups)
    over_chance, p_chance = _lead(picked - chance[used], groups)
    p = max(p_right, p_chance) if excess.value >= (_LEAST_REORDERED if is_reordered else _LEAST) else 1.0
    has_room = right.mean() < 0.8
    ruled_out = over_chance.below(_RULED_OUT) or (has_room and excess.below(_RULED_OUT))
    shares = [100 * float(x.mean()) for x in (picked, right, chance[used])]
    return Picks(int(used.sum()), shares[0], shares[1], shares[2], excess, p, bool(ruled_out), is_reordered)


def in_both_orders(data: Data, test: Answers, reordered: Answers, position: int) -> Picks | None:
    """The rows that were asked in two orders. A model that reads them picks each place as often as it is right."""
    number = {row["id"]: n for n, row in enumerate(test.rows)}
    copies = [n for n, row in enumerate(reordered.rows) if original_id(row) in number]
    originals = [number[original_id(reordered.rows[n])] for n in copies]
    rows = [test.rows[n] for n in originals] + [reordered.rows[n] for n in copies]
    if not rows:
        return None
    first, second = test.classes[:, originals], reordered.classes[:, copies]
    answers = np.where(np.tile((first >= 0) & (second >= 0), 2), np.hstack([first, second]), -1)
    choices = data.task.choices
    has = np.array([[bool(row[choice]) for choice in choices] for row in rows])
    gold = np.array([choices.index(row["label"]) for row in rows])
    pairs = np.tile(np.arange(len(copies)), 2)
    return by_picks(Answered(gold, answers, pairs, has), has & (np.arange(len(choices)) == position), True)
