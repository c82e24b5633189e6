"""Cues go with each other: the longest choice often has "and". Of those that a model seems to follow, which does it?"""

from collections.abc import Sequence

import numpy as np

from extras.audit.cues import Cue, one_per_feature, points_in
from extras.audit.evidence import Estimate
from extras.audit.judging.by_errors import Scored
from extras.audit.judging.verdict import LEAST_SLOPE
from extras.audit.regression import fit_slopes
from extras.audit.rows import Data

_SCALE = 4  # larger inputs weaken the prior, which would otherwise share one slope between two similar cues


def significant_given_other_cues(rows: Scored, points: Sequence[np.ndarray], tests: int = 1) -> list[bool]:
    """Regress the model's answers on all of these and on the gold label, and see which keep a significant slope."""
    inputs = np.dstack([*points, np.eye(rows.votes.shape[1])[rows.gold]])
    slopes, errors, _ = fit_slopes(_SCALE * inputs, rows.votes.argmax(1), np.log(rows.chance + 1e-9))
    estimates = map(Estimate, _SCALE * slopes[:-1], _SCALE * errors)
    return [slope.above(0, tests) and slope.value >= LEAST_SLOPE for slope in estimates]


def without_confounded(data: Data, places: np.ndarray, rows: Scored, cues: Sequence[Cue]) -> list[Cue]:
    """`cues` come strongest first. Of two that point to nearly the same answers, the first stands for both."""
    points: dict[Cue, np.ndarray] = {}
    for cue in one_per_feature(cues):
        own = points_in(data, cue, places)
        if not any((own & other).sum() > 0.9 * (own | other).sum() for other in points.values()):
            points[cue] = own
    if len(points) < 2:
        return list(points)
    is_kept = significant_given_other_cues(rows, list(points.values()))
    return [cue for cue, keep in zip(points, is_kept, strict=True) if keep] or list(points)[:1]
