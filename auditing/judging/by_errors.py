"""Where a cue points to a wrong answer, does the model follow it? This needs only plain predictions.

Three innocent things look the same, and each is allowed for: the model errs on like rows without the cue too; some
gold labels are wrong, so that a right answer seems to follow the cue; and the misleading rows may simply be hard.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from analysis import stats
from analysis.tables import Number
from auditing import tails

WRONG_GOLD = 0.05  # the share of gold labels that may be wrong
_FEWEST_CONTROLS = 10
_SMALLEST_EXCESS = 3  # points
_RULED_OUT = 20  # none_found means that the excess is under so many points


@dataclass(frozen=True)
class Answered:
    """Some rows, and what one or more models said of them."""

    gold: np.ndarray  # (rows,) classes
    answers: np.ndarray  # (models, rows) classes, or -1
    contexts: np.ndarray  # (rows,)
    offered: np.ndarray | None  # (rows, choices), in multiple choice

    def options(self, points: np.ndarray) -> np.ndarray:
        """(rows,) how many answers are possible."""
        return np.full(len(points), points.shape[1]) if self.offered is None else self.offered.sum(1)


@dataclass(frozen=True)
class Errors:
    misled: int  # rows where the cue points away from the gold label
    followed: float  # the percentage of them where the model gives the cue's answer
    expected: float  # the percentage that like rows and wrong gold labels explain
    excess: Number | None
    has_controls: bool  # if not, chance stands in for the like rows
    p: float  # the chance of so many errors the cue's way, from an innocent model
    beyond_difficulty: bool  # it follows the cue more often than guessing would
    ruled_out: bool

    def verdict(self, risk: float) -> str:
        if self.p < risk:
            return "yes"
        if self.ruled_out:
            return "none_found"
        return "unclear" if self.misled >= _FEWEST_CONTROLS else "untested"


@dataclass(frozen=True)
class _Controls:
    """For each misled row, what like rows without the cue predict."""

    rate: np.ndarray  # how often the model gives the cue's answer
    direction: np.ndarray  # the share of its errors that go there
    variance: float  # of the sum of `rate`, since it is an estimate
    exist: bool


def _controls(
    rows: Answered, points: np.ndarray, misled: np.ndarray, plain: np.ndarray, wrong: np.ndarray
) -> _Controls:
    """Like rows have the same gold label. `plain` rows, which have no other cue either, are preferred."""
    classes = points.shape[1]
    options = rows.options(points)
    direction = points.sum(1) / (options - 1)  # if errors fall evenly
    rate = points.sum(1) / options  # if the model guesses
    variance, exist = 0.0, True
    without = ~points.any(1) & (rows.answers >= 0).any(0)
    if (
        rows.offered is not None
    ):  # a choice's place means nothing from row to row, so only the rate of errors carries over
        like = without if without.sum() >= _FEWEST_CONTROLS else ~misled & (rows.answers >= 0).any(0)
        if like.sum() < _FEWEST_CONTROLS:
            return _Controls(rate[misled], direction[misled], 0.0, False)
        error_rate = wrong[like].mean()
        variance = direction[misled].sum() ** 2 * error_rate * (1 - error_rate) / like.sum()
        return _Controls(error_rate * direction[misled], direction[misled], variance, True)
    pointed = points.argmax(1)
    for gold, label in np.unique(np.stack([rows.gold, pointed], 1)[misled], axis=0):
        here = misled & (rows.gold == gold) & (pointed == label)
        like = without & (rows.gold == gold)
        if (like & plain).sum() >= 3 * _FEWEST_CONTROLS:
            like &= plain
        if like.sum() < _FEWEST_CONTROLS:
            exist = False
            continue
        went = (rows.answers[:, like] == label).mean(0).sum()
        rate[here] = went / like.sum()
        direction[here] = (went + 4 / (classes - 1)) / (wrong[like].sum() + 4)  # a few errors say little of that
        smoothed = (went + 1) / (like.sum() + 2)
        variance += here.sum() ** 2 * smoothed * (1 - smoothed) / like.sum()
    return _Controls(rate[misled], direction[misled], variance, exist)


def _chance_of(count: float, mean: float, variance: float) -> float:
    """Of so high a count. Poisson's likelihood ratio, scaled to `variance`, keeps small counts honest."""
    if count <= mean:
        return 1.0
    mean = max(mean, 1e-9)
    deviance = 2 * (count * math.log(count / mean) - count + mean)
    return NormalDist().cdf(-math.sqrt(max(deviance, 0) * mean / max(variance, 1e-9)))


def _chance_of_direction(followed: float, errors: float, direction: float, crowding: float) -> float:
    """That so many of the errors go the cue's way, if a share `direction` of them should."""
    independent = round(errors / crowding)
    if independent < 1 or followed <= 0:
        return 1.0
    return tails.binomial_tail(int(followed / errors * independent + 1e-9), independent, direction)


def by_errors(rows: Answered, points: np.ndarray, plain: np.ndarray) -> Errors:
    """`points` is (rows, classes): the answers that the cue points to."""
    every = np.arange(len(rows.gold))
    answered = rows.answers >= 0
    models = answered.sum(0).clip(min=1)
    wrong = (answered & (rows.answers != rows.gold)).sum(0) / models  # (rows,) shares of the models
    gives = (answered & points[every, rows.answers]).sum(0) / models
    misled = points.any(1) & ~points[every, rows.gold] & answered.any(0)
    n = int(misled.sum())
    if not n:
        return Errors(0, 0.0, 0.0, None, True, 1.0, False, False)

    # Does it follow the cue more often than like rows and wrong gold labels explain?
    followed = float(gives[misled].sum())
    like = _controls(rows, points, misled, plain, wrong)
    noise = WRONG_GOLD * float(gives.sum())
    expected = float(like.rate.sum()) + noise
    excess = 100 * (followed - expected) / n
    crowding = tails.design_effect(gives[misled] - like.rate, rows.contexts[misled])
    variance = crowding * (float(like.rate @ (1 - like.rate)) + noise * (1 - WRONG_GOLD)) + like.variance
    p = _chance_of(followed, expected, variance) if excess >= _SMALLEST_EXCESS else 1.0

    # Hard rows bring more errors, but not errors of one kind. With two labels there is only one kind.
    errors = float(wrong[misled].sum())
    direction = float(like.direction @ wrong[misled]) / errors if errors else 1.0
    if direction < 0.99:
        p = max(p, _chance_of_direction(followed, errors, direction, crowding))
        if _chance_of_direction(followed - noise, errors - noise, direction, crowding) > 0.025:
            p = 1.0  # hard rows and wrong labels together would do

    share = followed / n
    low, high = stats.wilson(share, max(1, round(n / crowding)))
    controls_error = stats.Z * math.sqrt(like.variance) / n
    below = 100 * math.hypot(share - low, controls_error)
    above = 100 * math.hypot(high - share, controls_error)
    interval = Number(excess, None, excess - below, excess + above)

    # To rule reliance out, the model must be seen to go against the cue. Chance is no excuse there.
    innocent = float(like.rate.mean()) if like.exist else 0.0
    at_most = 100 * (max(followed - noise, 0) / n - innocent) + above
    resists = 1 - high > (1 - innocent) / 2
    ruled_out = at_most < _RULED_OUT and resists and innocent < 0.8
    beyond_difficulty = low - noise / n > float((points.sum(1) / rows.options(points))[misled].mean())
    return Errors(n, 100 * share, 100 * expected / n, interval, like.exist, p, beyond_difficulty, ruled_out)
