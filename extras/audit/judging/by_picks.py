"""Does the model pick a choice for its position, its length or its format? Then it picks it more than it is right."""

import numpy as np

from extras.audit.evidence import FEWEST_ROWS, percentage
from extras.audit.judging.by_errors import Scored
from extras.audit.judging.figures import Picks


def by_picks(rows: Scored, points: np.ndarray) -> Picks | None:
    """`points` is (rows, choices): those of this kind. None if there are too few such rows."""
    used = points.any(1)
    if used.sum() < FEWEST_ROWS:
        return None
    picked, chance = ((x * points).sum(1)[used] for x in (rows.votes, rows.chance))
    right = rows.on_gold(points)[used]
    over_right, over_chance = (percentage(picked - x, rows.groups[used]) for x in (right, chance))
    return Picks(int(used.sum()), 100 * float(picked.mean()), 100 * float(right.mean()), over_right, over_chance)
