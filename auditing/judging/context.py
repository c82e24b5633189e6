"""Does the model use the context? Give each row another row's, and see what becomes of its answer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from analysis import stats
from analysis.tables import Number
from auditing.asking.copies import original_id
from auditing.asking.reading import Answers
from auditing.rows import Data
from data.tasks import Row

_SMALL_FALL = 5  # points of accuracy
_FEW_CHANGES = 10  # points of answers, beyond those that change when a row is merely asked again
_Z = 2.576  # a yes needs the 99% interval
RULE = (
    "The answer is yes if another row's context clearly lowers the accuracy, or changes over 5% of the answers beyond "
    "those that change when the row is asked again. It is no if the fall is clearly under 5 points, and under 10% of "
    "the answers change."
)


@dataclass(frozen=True)
class ContextUse:
    verdict: str = "untested"  # yes, no or unclear
    rows: int = 0
    own: float = 0.0  # the accuracy on those rows, in percent
    other: Number | None = None  # and with another row's context
    fall: Number | None = None
    changed: float = 0.0  # the percentage of the answers
    noise: float | None = None  # and of those that were only asked again


def before_and_after(test: Answers, copies: Answers) -> tuple[list[Row], np.ndarray, np.ndarray]:
    """The copies that were answered both times, and the (seeds, rows) classes of their originals and their own."""
    number = {row["id"]: n for n, row in enumerate(test.rows)}
    known = [n for n, row in enumerate(copies.rows) if original_id(row) in number]
    before = test.classes[:, [number[original_id(copies.rows[n])] for n in known]]
    after = copies.classes[:, known]
    both = ((before >= 0) & (after >= 0)).all(0)
    return [copies.rows[known[n]] for n in np.flatnonzero(both)], before[:, both], after[:, both]


def _error(values: np.ndarray) -> float:
    """The standard error of a mean, in points. No change on a few rows proves little."""
    return 100 * max(float(values.std()) / len(values) ** 0.5, 1.5 / len(values))


def context_use(data: Data, answers: Mapping[str, Answers]) -> ContextUse:
    if "other-context" not in answers:
        return ContextUse()
    rows, before, after = before_and_after(answers["test"], answers["other-context"])
    if len(rows) < 10:
        return ContextUse("unclear", len(rows))
    gold = np.array([data.test.class_of(row["label"]) for row in rows])
    falls = (before == gold).mean(0) - (after == gold).mean(0)
    changes = (before != after).mean(0)
    fall, changed = 100 * float(falls.mean()), 100 * float(changes.mean())

    noise, changed_error = None, _error(changes)
    if "repeat" in answers:
        _, first, again = before_and_after(answers["test"], answers["repeat"])
        if first.shape[1] >= 10:
            noise = 100 * float((first != again).mean())
            changed_error = math.hypot(changed_error, _error((first != again).mean(0)))
    beyond_noise = changed - (noise or 0)

    verdict = "unclear"
    if fall > max(2, _Z * _error(falls)) or (
        noise is not None and beyond_noise - _Z * changed_error > _FEW_CHANGES / 2
    ):
        verdict = "yes"
    elif fall + stats.Z * _error(falls) < _SMALL_FALL and beyond_noise + stats.Z * changed_error < _FEW_CHANGES:
        verdict = "no"
    half = stats.Z * _error(falls)
    own = 100 * float((before == gold).mean())
    interval = Number(fall, None, fall - half, fall + half)
    return ContextUse(verdict, len(rows), own, stats.proportion(after == gold), interval, changed, noise)
