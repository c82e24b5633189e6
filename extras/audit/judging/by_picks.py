"""Does the model pick a choice for its position, its length or its format? Then it picks it more than it is right."""

from dataclasses import dataclass

import numpy as np

from extras.audit.evidence import FEWEST_ROWS, RULED_OUT, SLIGHT, Estimate, percentage
from extras.audit.judging.by_errors import Scored


@dataclass(frozen=True)
class Picks:
    """On the rows where some choices are of this kind, and some are not. All are percentages."""

    rows: int
    picked: float
    right: float
    over_right: Estimate
    over_chance: Estimate

    def is_clear(self, tests: int) -> bool:
        return self.over_right.value >= SLIGHT and self.over_right.above(0, tests) and self.over_chance.above(0, tests)

    @property
    def is_ruled_out(self) -> bool:
        """A choice that is nearly always right leaves no room to pick it too often."""
        has_room = self.right < 100 - RULED_OUT
        return self.over_chance.below(RULED_OUT / 2) or (has_room and self.over_right.below(RULED_OUT / 2))


def by_picks(rows: Scored, points: np.ndarray) -> Picks | None:
    """`points` is (rows, choices): those of this kind. None if there are too few such rows."""
    used = points.any(1)
    if used.sum() < FEWEST_ROWS:
        return None
    picked, chance = ((x * points).sum(1)[used] for x in (rows.votes, rows.chance))
    right = rows.on_gold(points)[used]
    over_right, over_chance = (percentage(picked - x, rows.groups[used]) for x in (right, chance))
    return Picks(int(used.sum()), 100 * float(picked.mean()), 100 * float(right.mean()), over_right, over_chance)
