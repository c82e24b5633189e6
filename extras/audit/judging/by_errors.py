"""Where a cue points to a wrong answer, does the model follow it? This needs only plain predictions.

Three innocent things look the same, and each is allowed for: the model errs on comparable rows without the cue too;
some gold labels are wrong, so that a right answer seems to follow the cue; and the misleading rows may simply be hard.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from analysis import stats
from extras.audit.evidence import FEWEST_ROWS, binomial_tail, design_effect
from extras.audit.judging.figures import Errors
from extras.audit.judging.verdict import LABEL_NOISE
from extras.audit.rows import Data


@dataclass(frozen=True)
class Scored:
    """The rows that a model answered."""

    gold: np.ndarray  # (rows,)
    votes: np.ndarray  # (rows, classes)
    groups: np.ndarray  # (rows,)
    chance: np.ndarray  # (rows, classes) of each answer; zero for a choice that a row lacks
    has_choices: bool

    def on_gold(self, values: np.ndarray) -> np.ndarray:
        """From (rows, classes) to (rows,)."""
        return values[np.arange(len(self.gold)), self.gold]

    def take(self, among: np.ndarray) -> "Scored":
        return Scored(self.gold[among], self.votes[among], self.groups[among], self.chance[among], self.has_choices)


def scored_rows(data: Data, places: np.ndarray, votes: np.ndarray) -> Scored:
    gold, chance = data.test.gold[places], data.chance(data.test, places)
    return Scored(gold, votes, data.groups[places], chance, bool(data.task.choices))


def _comparable_rows(
    rows: Scored, points: np.ndarray, misled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """What rows without the cue predict for each misled row: how often the model gives the cue's answer, and the
    share of its errors that go there. Also the variance of the first's sum, and whether there are enough such rows.
    """
    options = (rows.chance > 0).sum(1) if rows.has_choices else points.shape[1]
    rate, direction = points.sum(1) / options, points.sum(1) / (options - 1)  # if the model guesses
    wrong = 1 - rows.on_gold(rows.votes)
    variance, are_enough = 0.0, True
    # A choice's place means nothing from row to row, so there only the rate of errors carries over.
    kinds = np.zeros(len(points), int) if rows.has_choices else rows.gold
    for kind in np.unique(kinds[misled]):
        here = misled & (kinds == kind)
        is_comparable = ~points.any(1) & (kinds == kind)
        if is_comparable.sum() < FEWEST_ROWS:
            are_enough = False
            continue
        if rows.has_choices:
            cue_answers = wrong[is_comparable].sum() * direction[here].mean()
        else:
            cue_answers = rows.votes[is_comparable, points[here][0].argmax()].sum()
            # A few errors say little of it, so four more are taken to fall as a guess would.
            direction[here] = (cue_answers + 4 * direction[here]) / (wrong[is_comparable].sum() + 4)
        rate[here] = cue_answers / is_comparable.sum()
        smoothed = (cue_answers + 1) / (is_comparable.sum() + 2)
        variance += here.sum() ** 2 * smoothed * (1 - smoothed) / is_comparable.sum()
    return rate[misled], direction[misled], variance, are_enough


def _chance_of(count: float, mean: float, variance: float) -> float:
    """The chance of so high a count. Poisson's likelihood ratio, scaled to `variance`, keeps small counts honest."""
    deviance = 2 * (count * math.log(count / mean) - count + mean)
    return NormalDist().cdf(-math.sqrt(max(deviance, 0) * mean / variance))


def by_errors(rows: Scored, points: np.ndarray, without_cue: np.ndarray | None = None) -> tuple[Errors, np.ndarray]:
    """`points` is (rows, classes): the answers that the cue points to. `without_cue` are votes to compare with, if
    the rows themselves offer none. Also returns how far each misled row follows the cue, with NaN for the others.
    """
    follows = (rows.votes * points).sum(1)
    misled = points.any(1) & ~rows.on_gold(points)
    excess = np.full(len(points), np.nan)
    n = int(misled.sum())
    if not n:
        return Errors(), excess

    # Does it follow the cue more often than comparable rows and label noise explain?
    followed = float(follows[misled].sum())
    rate, direction, rate_variance, has_comparable_rows = _comparable_rows(rows, points, misled)
    if without_cue is not None and len(without_cue) >= FEWEST_ROWS:
        share = (without_cue[:, points[misled][0]].sum() + 1) / (len(without_cue) + 2)
        rate, rate_variance, has_comparable_rows = (
            np.full(n, share),
            n**2 * share * (1 - share) / len(without_cue),
            True,
        )
    excess[misled] = follows[misled] - rate
    noise = LABEL_NOISE * float(follows.sum())
    expected = float(rate.sum()) + noise
    alike = design_effect(follows[misled] - rate, rows.groups[misled])
    p = 1.0
    if followed > expected:
        p = _chance_of(followed, expected, alike * (rate @ (1 - rate) + noise) + rate_variance)

    # Hard rows bring more errors, but not errors of one kind. With two labels there is only one kind.
    wrong = 1 - rows.on_gold(rows.votes)[misled]
    if p < 1 and direction.max() < 0.99:
        p = max(p, binomial_tail(followed / wrong.sum(), wrong.sum() / alike, direction @ wrong / wrong.sum()))

    # How far may it follow the cue, at most? Neither chance nor label noise is an excuse here.
    _, high = stats.wilson(followed / n, max(1, round(n / alike)))
    comparable = float(rate.mean()) if has_comparable_rows else 0.0
    at_most = followed / n - comparable + math.hypot(high - followed / n, stats.Z * math.sqrt(rate_variance) / n)
    goes_against = bool(1 - high > (1 - comparable) / 2)
    return Errors(
        n, 100 * followed / n, 100 * comparable, min(100, 100 * expected / n), p, min(100, 100 * at_most), goes_against
    ), excess
