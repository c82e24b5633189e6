"""The control for any remedy: the curve that a model traces when its logits are merely shifted.

A shift trades accuracy on ordinary rows for accuracy on challenge rows, and teaches nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from analysis import stats
from analysis.join import is_correct, logits
from analysis.tables import Number
from data.labels import is_right
from data.predictions import Predictions, log_softmax

_DRAWS = 400
_MOST_SHIFTS = 700
_BIAS_MULTIPLES = (0.25, 0.5, 0.75, 1, 1.5, 2, 3)


@dataclass(frozen=True)
class Side:
    """One set of rows, in one order: each seed's predictions before and after, and perhaps a bias model's."""

    name: str
    before: list[Predictions]
    after: list[Predictions]
    bias: Sequence[Predictions] = ()  # one, or none


def _grid(scores: np.ndarray) -> list[np.ndarray]:
    """Constants to add to the (rows, labels) `scores`, in steps that each change about as many answers."""
    labels = scores.shape[1]
    first, second = np.triu_indices(labels, 1)
    gaps = np.abs(scores[:, first] - scores[:, second])
    gaps = gaps[gaps < 1e3]  # not those to a choice that the row lacks

    def sizes(count: int) -> np.ndarray:
        upward = np.append(np.quantile(gaps, np.linspace(0, 1, count + 1)[1:]), 1e3)
        return np.concatenate([[0], upward, -upward])

    shifts = [size * direction for size, direction in product(sizes(_MOST_SHIFTS // (2 * labels)), np.eye(labels))]
    if 2 < labels <= 4:  # several labels at once
        count = int(_MOST_SHIFTS ** (1 / (labels - 1))) // 2
        shifts += [np.array([0, *shift]) for shift in product(sizes(count), repeat=labels - 1)]
    return shifts


def _shifted_hits(sides: Sequence[Side], seed: int) -> list[np.ndarray]:
    """For each side, (shifts, rows): whether one of the old models is right under each shift."""
    labels = list(sides[0].before[seed][0]["logits"])
    scores = [logits(side.before[seed], labels) for side in sides]
    constants = _grid(np.concatenate(scores))
    for lines in sides[0].after:  # and the shift that comes nearest to each new model
        if all(line.get("logits", {}).keys() == set(labels) for line in lines):
            constants.append(np.median(log_softmax(logits(lines, labels)) - log_softmax(scores[0]), axis=0))
            constants.append(np.median(logits(lines, labels) - scores[0], axis=0))
    hits = []
    for side, own in zip(sides, scores, strict=True):
        would_be_right = np.zeros(own.shape, bool)
        for n, label in enumerate(labels):
            would_be_right[:, n] = [is_right(label, line["label"]) for line in side.before[seed]]
        moves = list(constants)
        for lines in side.bias:
            log_b = log_softmax(logits(lines, labels)).clip(min=-30)
            moves += [sign * multiple * log_b for sign, multiple in product((-1, 1), _BIAS_MULTIPLES)]
        hits.append(np.array([would_be_right[np.arange(len(own)), (own + move).argmax(1)] for move in moves]))
    return hits


def _frontier(points: np.ndarray) -> np.ndarray:
    """Those of the (shifts, 2) points that no other beats on both sides, by rising accuracy on the first."""
    points = points[np.lexsort((-points[:, 1], -points[:, 0]))]
    best_so_far = np.maximum.accumulate(points[:, 1])
    return points[np.append(True, np.diff(best_so_far) > 0)][::-1]


def _heights(curve: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The accuracy that each point could lose on both sides, and still not be under the curve.

    Measured along the diagonal, it is as well defined where the curve is steep as where it is flat.
    """
    curve = np.vstack([[-200, curve[0, 1]], curve, [curve[-1, 0], -200]])  # accuracy can always be thrown away
    on_curve = np.interp(points[:, 0] - points[:, 1], curve[:, 0] - curve[:, 1], curve.sum(1))
    return (points.sum(1) - on_curve) / 2


def beyond_shifts(sides: Sequence[Side]) -> tuple[Number, np.ndarray]:
    """How far the new models lie above the old ones' curves, and the first old model's (points, 2) curve.

    With one side, the curve is the best that any shift does there.
    """
    rng = np.random.default_rng(0)
    weights = []  # for each side, (1 + draws, rows): every row alike, and then the bootstrap's resamples
    for side in sides:
        n = len(side.before[0])
        counts = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), _DRAWS)])
        weights.append(counts.astype(np.float32))

    def accuracies(hits: Sequence[np.ndarray]) -> np.ndarray:
        """(1 + draws, models, 2)"""
        by_side = [100 * (w @ h.T).astype(float) / h.shape[1] for w, h in zip(weights, hits, strict=True)]
        return np.stack([by_side[0], by_side[-1]], axis=-1)

    new = accuracies([is_correct(side.after) for side in sides])
    old = [accuracies(_shifted_hits(sides, seed)) for seed in range(len(sides[0].before))]
    margins = np.zeros((1 + _DRAWS, len(old), new.shape[1]))
    for draw, seed in np.ndindex(margins.shape[:2]):
        margins[draw, seed] = _heights(_frontier(old[seed][draw]), new[draw])
    half = stats.Z * float(margins[1:].mean((1, 2)).std(ddof=1))
    margin = stats.with_two_groups(float(margins[0].mean()), half, margins[0].mean(1), margins[0].mean(0))
    return margin, _frontier(old[0][0])
