"""Estimates and their intervals, in percentage points. judging/verdict.py has the margins that they are held to."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from analysis import stats
from analysis.tables import Number

# The one significance level: a claim is significant if its 95% interval is on one side. Several tests share this risk.
RISK = 0.025
FEWEST_ROWS = 10  # nothing is concluded from fewer


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # its standard error

    @property
    def high(self) -> float:
        """The top of its interval."""
        return self.value + stats.Z * self.error

    def above(self, margin: float, tests: int = 1) -> bool:
        """Whether it is significantly above `margin`, allowing for this being one of so many `tests`."""
        return self.value + NormalDist().inv_cdf(RISK / tests) * self.error > margin

    def below(self, margin: float) -> bool:
        return self.high < margin

    def less(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    def shown(self, lowest: float = -math.inf, highest: float = math.inf) -> Number:
        half = stats.Z * self.error
        return Number(self.value, None, max(lowest, self.value - half), min(highest, self.value + half))


def standard_error(deviations: np.ndarray, groups: np.ndarray | None) -> float:
    """Of a sum of `deviations`, one for each row. The rows of a group may err together."""
    sums = deviations if groups is None else np.bincount(groups, deviations)
    return math.sqrt(max(sums @ sums, deviations @ deviations))


def percentage(values: np.ndarray, groups: np.ndarray | None = None, weights: np.ndarray | None = None) -> Estimate:
    """The weighted mean of one value for each row, times 100."""
    weights = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = float(weights @ values)
    least_error = 1.5 * float(weights.max())  # rows that all agree still leave room for three that would not
    return Estimate(round(100 * mean, 9), 100 * max(standard_error(weights * (values - mean), groups), least_error))


def design_effect(residuals: np.ndarray, groups: np.ndarray) -> float:
    """How many rows are worth one independent row, given that those of a group may err together. At least 1."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
    return max(1.0, float(sums @ sums) / max(float(residuals @ residuals), 1e-12))


def binomial_tail(share: float, rows: float, rate: float) -> float:
    """The exact chance that at least this share of so many rows are hits. It is given as 1 at or below the `rate`."""
    n = round(rows)
    hits = math.floor(share * n + 1e-9)
    if hits <= n * rate:
        return 1.0
    if rate <= 0:
        return 0.0
    ways = math.lgamma(n + 1) - math.lgamma(hits + 1) - math.lgamma(n - hits + 1)
    first = math.exp(ways + hits * math.log(rate) + (n - hits) * math.log1p(-rate))
    more = np.arange(hits, min(n, hits + 2000))
    ratios = (n - more) / (more + 1) * rate / (1 - rate)  # of each term to the one before
    return min(1.0, first * (1 + float(ratios.cumprod().sum())))
