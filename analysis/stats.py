"""Intervals, agreement, AUC and temperature scaling. Shares go in as 0 to 1 and come out as percentages."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from analysis.tables import Number

Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations


def spread(percentages: Sequence[float] | np.ndarray) -> Number:
    """The mean over seeds, and their sample standard deviation if there are several."""
    return Number(float(np.mean(percentages)), float(np.std(percentages, ddof=1)) if len(percentages) > 1 else None)


def accuracy_with_sd(hits: np.ndarray) -> Number | None:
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


def _interval(value: float, sd: float | None, below: float, above: float, least: float = -100) -> Number:
    """It is cut to what the number can be. That of two seeds may reach far beyond."""
    return Number(value, sd, max(least, value - below), min(max(100, -least), value + above))


def add_seed_variance(by_seed: np.ndarray, below: float, above: float, least: float = -100) -> Number:
    """A mean with its interval: `below` and `above` are the examples' part, and the seeds' own is added to them."""
    mean = spread(100 * by_seed)
    seeds = student_t(len(by_seed) - 1) * mean.sd / math.sqrt(len(by_seed)) if mean.sd else 0
    return _interval(mean.value, mean.sd, math.hypot(100 * below, seeds), math.hypot(100 * above, seeds), least)


def each_or_mean_above(estimate: Callable[[np.ndarray], Number], by_seed: np.ndarray, threshold: float) -> bool:
    """Whether each seed is significantly above, or their mean is. Two good seeds may have an uncertain mean."""
    each = all(estimate(seed[None]).above(threshold) for seed in by_seed)
    return each or estimate(by_seed).above(threshold)


def accuracy_with_ci(hits: np.ndarray) -> Number:
    """(seeds, examples) -> the share of hits, with Wilson's interval."""
    p = float(hits.mean())
    low, high = wilson(p, hits.shape[1])
    return add_seed_variance(hits.mean(1), p - low, high - p, least=0)


def difference(a: np.ndarray, b: np.ndarray) -> Number | None:
    """The same seeds on two separate sets -> the share in `a` minus that in `b`, with Newcombe's interval."""
    if not (a.size and b.size):
        return None
    p, q = float(a.mean()), float(b.mean())
    (p_low, p_high), (q_low, q_high) = wilson(p, a.shape[1]), wilson(q, b.shape[1])
    return add_seed_variance(
        a.mean(1) - b.mean(1), math.hypot(p - p_low, q_high - q), math.hypot(p_high - p, q - q_low)
    )


def paired(changes: np.ndarray) -> Number | None:
    """(seeds, examples) differences on the same examples -> their mean, with a normal interval."""
    if changes.shape[1] < 2:
        return None
    half = Z * changes.mean(0).std(ddof=1) / math.sqrt(changes.shape[1])
    return add_seed_variance(changes.mean(1), half, half)


def placements(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """For each example, the share of the other side that it is ordered rightly against. A tie counts half.

    Either side's mean is the AUC, so two AUCs can be compared example by example (DeLong et al. 1988).
    """
    shares = np.empty(len(scores))
    for side, signed in ((positive, scores), (~positive, -scores)):
        others = np.sort(signed[~side])
        beaten = others.searchsorted(signed[side], "left") + others.searchsorted(signed[side], "right")
        shares[side] = beaten / (2 * len(others))
    return shares


def _half_width(values: np.ndarray, side: np.ndarray) -> float:
    """Of the interval for a sum or difference of two means: that of the examples on `side`, and that of the rest."""
    by_example = values.mean(0)
    return Z * math.sqrt(sum(by_example[x].var(ddof=1) / x.sum() for x in (side, ~side)))


def mean_placement(shares: np.ndarray, positive: np.ndarray) -> Number:
    """(seeds, examples) `placements`, or differences of them -> the AUC, or its change, with an interval."""
    half = _half_width(shares, positive)
    return add_seed_variance(shares[:, positive].mean(1), half, half)


def change_in_gap(changes: np.ndarray, cue: np.ndarray) -> Number | None:
    """(seeds, examples) differences on the same examples -> their mean with cues minus their mean without."""
    if min(cue.sum(), (~cue).sum()) < 2:
        return None
    half = _half_width(changes, cue)
    return add_seed_variance(changes[:, cue].mean(1) - changes[:, ~cue].mean(1), half, half, least=-200)


def chance_agreement(a: Sequence[str], b: Sequence[str]) -> float:
    """How often two lists would agree, from 0 to 1, if each drew its labels independently at its own frequencies."""
    in_b = Counter(b)
    return sum(count * in_b[label] for label, count in Counter(a).items()) / (len(a) * len(b))


def unchanged(before: Sequence[Sequence[str]], after: Sequence[Sequence[str]]) -> tuple[Number, float]:
    """(seeds, examples) predictions -> the share that stay the same, and the share that would by chance."""
    chance = np.mean([chance_agreement(a, b) for a, b in zip(before, after, strict=True)])
    return accuracy_with_ci(np.array(before) == np.array(after)), float(100 * chance)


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
    return _interval(value, None, half, half)
