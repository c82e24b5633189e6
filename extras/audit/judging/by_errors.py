"""Where a cue points to a wrong answer, does the model follow it? This needs only plain predictions.

Three innocent things look the same, and each is allowed for: the model errs on like rows without the cue too; some
gold labels are wrong, so that a right answer seems to follow the cue; and the misleading rows may simply be hard.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from analysis import stats
from extras.audit.evidence import FEWEST_ROWS, RISK, RULED_OUT, SLIGHT, WRONG_GOLD, binomial_tail, design_effect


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


@dataclass(frozen=True)
class Errors:
    misled: int = 0  # rows where the cue points away from the gold label
    followed: float = 0.0  # the percentage of them where the model gives the cue's answer
    expected: float = 0.0  # the percentage that like rows and wrong gold labels explain
    p: float = 1.0  # the chance that an innocent model follows the cue at least this often
    is_ruled_out: bool = False


def _like_rows(rows: Scored, points: np.ndarray, misled: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, bool]:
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
        is_like = ~points.any(1) & (kinds == kind)
        if is_like.sum() < FEWEST_ROWS:
            are_enough = False
            continue
        if rows.has_choices:
            cue_answers = wrong[is_like].sum() * direction[here].mean()
        else:
            cue_answers = rows.votes[is_like, points[here][0].argmax()].sum()
            # A few errors say little of it, so four more are taken to fall as a guess would.
            direction[here] = (cue_answers + 4 * direction[here]) / (wrong[is_like].sum() + 4)
        rate[here] = cue_answers / is_like.sum()
        smoothed = (cue_answers + 1) / (is_like.sum() + 2)
        variance += here.sum() ** 2 * smoothed * (1 - smoothed) / is_like.sum()
    return rate[misled], direction[misled], variance, are_enough


def _chance_of(count: float, mean: float, variance: float) -> float:
    """The chance of so high a count. Poisson's likelihood ratio, scaled to `variance`, keeps small counts honest."""
    deviance = 2 * (count * math.log(count / mean) - count + mean)
    return NormalDist().cdf(-math.sqrt(max(deviance, 0) * mean / variance))


def by_errors(rows: Scored, points: np.ndarray) -> Errors:
    """`points` is (rows, classes): the answers that the cue points to."""
    follows = (rows.votes * points).sum(1)
    misled = points.any(1) & ~rows.on_gold(points)
    n = int(misled.sum())
    if not n:
        return Errors()

    # Does it follow the cue more often than like rows and wrong gold labels explain?
    followed = float(follows[misled].sum())
    rate, direction, rate_variance, has_like_rows = _like_rows(rows, points, misled)
    wrong_gold = WRONG_GOLD * float(follows.sum())
    expected = float(rate.sum()) + wrong_gold
    alike = design_effect(follows[misled] - rate, rows.groups[misled])
    p = 1.0
    if 100 * (followed - expected) / n >= SLIGHT:
        p = _chance_of(followed, expected, alike * (rate @ (1 - rate) + wrong_gold) + rate_variance)

    # Hard rows bring more errors, but not errors of one kind. With two labels there is only one kind.
    wrong = 1 - rows.on_gold(rows.votes)[misled]
    if p < 1 and direction.max() < 0.99:
        usual = direction @ wrong / wrong.sum()
        p = max(p, binomial_tail(followed / wrong.sum(), wrong.sum() / alike, usual))
        beyond_wrong_gold = wrong.sum() - wrong_gold
        if binomial_tail((followed - wrong_gold) / beyond_wrong_gold, beyond_wrong_gold / alike, usual) > RISK:
            p = 1.0

    # To be ruled out, the model must be seen to go against the cue. Chance is no excuse there.
    _, high = stats.wilson(followed / n, max(1, round(n / alike)))
    innocent = rate.mean() if has_like_rows else 0.0
    above = math.hypot(high - followed / n, stats.Z * math.sqrt(rate_variance) / n)
    at_most = max(followed - wrong_gold, 0) / n - innocent + above
    is_ruled_out = 100 * at_most < RULED_OUT and 1 - high > (1 - innocent) / 2
    return Errors(n, 100 * followed / n, min(100, 100 * expected / n), p, bool(is_ruled_out))
