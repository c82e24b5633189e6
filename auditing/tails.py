"""The chances that the audit's tests rest on."""

import math

import numpy as np


def binomial_tail(hits: int, n: int, p: float) -> float:
    """The exact chance of `hits` or more in `n` tries. At or below the mean it is not worked out, and is given as 1."""
    if hits <= n * p:
        return 1.0
    if p <= 0:
        return 0.0
    ways = math.lgamma(n + 1) - math.lgamma(hits + 1) - math.lgamma(n - hits + 1)
    first = math.exp(ways + hits * math.log(p) + (n - hits) * math.log1p(-p))
    more = np.arange(hits, min(n, hits + 2000))
    ratios = (n - more) / (more + 1) * p / (1 - p)  # of each term to the one before
    return min(1.0, first * (1 + float(ratios.cumprod().sum())))


def design_effect(residuals: np.ndarray, groups: np.ndarray) -> float:
    """How many rows are worth one independent row, given that those of a group may err together. At least 1."""
    numbers = np.sort(groups).searchsorted(groups)  # small ones, which equal groups share
    sums = np.bincount(numbers, residuals)
    return max(1.0, float(sums @ sums) / max(float(residuals @ residuals), 1e-12))


def student_tail(t: float, degrees: int) -> float:
    """The chance that Student's distribution lies above `t`."""
    angles = np.linspace(math.atan(t / math.sqrt(degrees)), math.pi / 2, 401)  # as in analysis.stats.student_t
    middles = (angles[1:] + angles[:-1]) / 2
    whole = math.sqrt(math.pi) * math.exp(math.lgamma(degrees / 2) - math.lgamma((degrees + 1) / 2))
    return float(np.mean(np.cos(middles) ** (degrees - 1)) * (angles[-1] - angles[0]) / whole)
