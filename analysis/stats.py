"""Intervals, agreement, AUC and temperature scaling. Shares go in as 0 to 1 and come out as percentages."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from analysis.tables import Number

Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations


def spread(percentages: Sequence[float] | np.ndarray) -> Number:
    """The mean over seeds, and their sample standard deviation if there are several."""
    return Number(float(np.mean(percentages)), float(np.std(percentages, ddof=1)) if len(percentages) > 1 else None)


def share(hits: np.ndarray) -> Number | None:
    """`hits` is (seeds, examples). None if there are no examples."""
    return spread(100 * hits.mean(1)) if hits.size else None


def wilson(p: float, n: int) -> tuple[float, float]:
    centre, half = p + Z**2 / (2 * n), Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    return max(0, (centre - half) / (1 + Z**2 / n)), min(1, (centre + half) / (1 + Z**2 / n))


@cache
def student_t(degrees: int, level: float = 0.95) -> float:
    """`level` of Student's distribution lies within this many standard errors: 4.30 for three seeds, not 1.96."""
    # With t = sqrt(degrees) * tan(angle), the density of the angle is cos(angle) ** (degrees - 1).
    angles = np.linspace(0, math.pi / 2, 100_001)
    middles = (angles[1:] + angles[:-1]) / 2
    mass = np.append(0, np.cumsum(np.cos(middles) ** (degrees - 1)))
    return math.sqrt(degrees) * math.tan(np.interp(level * mass[-1], mass, angles))


def widened(by_seed: np.ndarray, below: float, above: float) -> Number:
    """A mean with its interval: `below` and `above` are the examples' part, and the seeds' own is added to them."""
    mean = spread(100 * by_seed)
    seeds = student_t(len(by_seed) - 1) * mean.sd / math.sqrt(len(by_seed)) if mean.sd else 0
    low = mean.value - math.hypot(100 * below, seeds)
    high = mean.value + math.hypot(100 * above, seeds)
    return Number(mean.value, mean.sd, low, high)


def clipped(number: Number, least: float, most: float) -> Number:
    """Cut an interval to what the number can be. That of two seeds may reach far beyond."""
    return Number(number.value, number.sd, max(least, number.low or 0), min(most, number.high or 0))


def each_or_mean_above(estimate: Callable[[np.ndarray], Number], by_seed: np.ndarray, threshold: float) -> bool:
    """Whether each seed is clearly above, or their mean is: two good seeds can have a mean with a wide interval."""
    each = all(estimate(seed[None]).above(threshold) for seed in by_seed)
    return each or estimate(by_seed).above(threshold)


def proportion(hits: np.ndarray) -> Number:
    """(seeds, examples) -> the share of hits, with Wilson's interval."""
    p = float(hits.mean())
    low, high = wilson(p, hits.shape[1])
    wide = widened(hits.mean(1), p - low, high - p)
    return clipped(wide, 0, 100)


def difference(a: np.ndarray, b: np.ndarray) -> Number | None:
    """The same seeds on two separate sets -> the share in `a` minus that in `b`, with Newcombe's interval."""
    if not (a.size and b.size):
        return None
    p, q = float(a.mean()), float(b.mean())
    (p_low, p_high), (q_low, q_high) = wilson(p, a.shape[1]), wilson(q, b.shape[1])
    wide = widened(a.mean(1) - b.mean(1), math.hypot(p - p_low, q_high - q), math.hypot(p_high - p, q - q_low))
    return clipped(wide, -100, 100)


def paired(changes: np.ndarray) -> Number | None:
    """(seeds, examples) differences on the same examples -> their mean, with a normal interval."""
    if changes.shape[1] < 2:
        return None
    half = Z * changes.mean(0).std(ddof=1) / math.sqrt(changes.shape[1])
    return clipped(widened(changes.mean(1), half, half), -100, 100)


def bootstrap(groups: np.ndarray, statistic: Callable[[np.ndarray], Any], draws: int = 1000) -> np.ndarray:
    """`statistic(row weights)` for each of many resamples of whole groups, which are numbered from 0."""
    rng, count = np.random.default_rng(0), int(groups.max()) + 1
    weights = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(draws))
    return np.array([statistic(w.astype(float)[groups]) for w in weights])


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance, in percent, that a positive example outscores a negative one. A tie counts half."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(100 * beaten.mean() / (2 * len(negatives)))


def placements(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """For each example, the share of the other side that it is ordered rightly against. Either side's mean is the AUC.

    So an AUC is a mean over examples, and two of them can be compared example by example (DeLong et al. 1988).
    """
    shares = np.empty(len(scores))
    for side, signed in ((positive, scores), (~positive, -scores)):
        others = np.sort(signed[~side])
        beaten = others.searchsorted(signed[side], "left") + others.searchsorted(signed[side], "right")
        shares[side] = beaten / (2 * len(others))
    return shares


def mean_placement(shares: np.ndarray, positive: np.ndarray) -> Number:
    """(seeds, examples) `placements`, or differences of them -> the AUC, or its change, with an interval."""
    by_example = shares.mean(0)
    variance = sum(by_example[side].var(ddof=1) / side.sum() for side in (positive, ~positive))
    half = Z * math.sqrt(variance)
    return clipped(widened(shares[:, positive].mean(1), half, half), -100, 100)


def chance_agreement(a: Sequence[str], b: Sequence[str]) -> float:
    """How often two lists would agree, from 0 to 1, if each drew its labels independently at its own frequencies."""
    in_b = Counter(b)
    return sum(count * in_b[label] for label, count in Counter(a).items()) / (len(a) * len(b))


def unchanged(before: Sequence[Sequence[str]], after: Sequence[Sequence[str]]) -> tuple[Number, float]:
    """(seeds, examples) predictions -> the share that stay the same, and the share that would by chance."""
    chance = np.mean([chance_agreement(a, b) for a, b in zip(before, after, strict=True)])
    return proportion(np.array(before) == np.array(after)), float(100 * chance)


def kappa(a: Sequence[str], b: Sequence[str]) -> float | None:
    """Cohen's kappa. None where it is undefined: both lists hold one and the same label."""
    observed, chance = float(np.mean(np.array(a) == np.array(b))), chance_agreement(a, b)
    return (observed - chance) / (1 - chance) if chance < 1 else None


def softmax(logits: np.ndarray) -> np.ndarray:
    exp = np.exp(logits - logits.max(-1, keepdims=True))
    return exp / exp.sum(-1, keepdims=True)


def fit_temperature(logits: np.ndarray, gold: np.ndarray) -> float:
    """The T from 0.01 to 100 that gives softmax(logits / T) the least cross-entropy (Guo et al. 2017)."""
    low, high = 0.01, 100.0
    for _ in range(40):  # the loss is convex in 1 / T, so bisect on the sign of its slope
        middle = math.sqrt(low * high)
        slope = (softmax(logits / middle) * logits).sum(1) - logits[np.arange(len(gold)), gold]
        low, high = (middle, high) if slope.mean() > 0 else (low, middle)
    return middle


def with_two_groups(value: float, half_width: float, before: np.ndarray, after: np.ndarray) -> Number:
    """An interval from the rows' `half_width`, and the spread of two groups of seeds, pooled as Welch does."""
    groups = [group for group in (before, after) if len(group) > 1]
    variances = [float(group.var(ddof=1)) / len(group) for group in groups]
    seeds = 0.0
    if sum(variances) > 1e-12:
        degrees = sum(variances) ** 2 / sum(v**2 / (len(group) - 1) for v, group in zip(variances, groups, strict=True))
        seeds = student_t(int(degrees + 1e-9)) * math.sqrt(sum(variances))
    half = math.hypot(half_width, seeds)
    return clipped(Number(value, None, value - half, value + half), -100, 100)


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
    angles = np.linspace(math.atan(t / math.sqrt(degrees)), math.pi / 2, 401)  # as in `student_t`
    middles = (angles[1:] + angles[:-1]) / 2
    whole = math.sqrt(math.pi) * math.exp(math.lgamma(degrees / 2) - math.lgamma((degrees + 1) / 2))
    return float(np.mean(np.cos(middles) ** (degrees - 1)) * (angles[-1] - angles[0]) / whole)
