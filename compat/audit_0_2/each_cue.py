"""Version 0.2: an answer for each cue, from the two tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditing.asking.plan import Plan
from auditing.cues import Cue, pointing
from auditing.features import POSITION
from auditing.judging.by_errors import Answered, Errors, by_errors
from auditing.judging.each_cue import Reliance
from auditing.rows import Data
from compat.audit_0_2.by_intervention import Effect, Interventions

# The chances of a false yes, each shared among the cues.
RISK_ERRORS = RISK_INTERVENTION = 0.015
RISK_OTHERS = 0.005


def points_of(data: Data, plan: Plan, cue: Cue) -> np.ndarray:
    """(rows asked, classes)"""
    rows, pointed = pointing(data, data.test, cue.feature, cue.label)
    points = np.zeros((len(data.rows), len(data.test.classes)), bool)
    points[rows] = pointed
    return points[plan.places]


def _after_reordering(data: Data, plan: Plan, cue: Cue, answers: np.ndarray) -> Errors:
    """Even if the right choice is always in one place, the reordered rows show whether a model goes by the place."""
    rows, fields = plan.asked["reordered"], data.task.target
    offered = np.stack([[bool(row[name]) for row in rows] for name in fields], axis=1)
    _, pointed = pointing(data, data.test, cue.feature, cue.label)
    points = offered & pointed.any(0)
    gold = np.array([fields.index(row["label"]) for row in rows])
    return by_errors(Answered(gold, answers, np.arange(len(rows)), offered), points, np.ones(len(rows), bool))


def _combine(cue: Cue, errors: Errors, effect: Effect | None, count: int) -> Reliance:
    from_errors = errors.verdict(RISK_ERRORS / count)
    if effect is None:
        return Reliance(cue, from_errors, errors, None, "errors")
    intervened = effect.verdict(RISK_INTERVENTION / count)
    if intervened == "yes":
        return Reliance(cue, "yes", errors, effect, "intervention")
    if from_errors == "yes":  # if the cue itself does nothing, its rows may just be hard
        overruled = intervened == "none_found" and not errors.beyond_difficulty
        return Reliance(cue, "unclear" if overruled else "yes", errors, effect, "errors")
    if intervened == "unclear" and from_errors == "none_found" and not effect.points.above(0):
        return Reliance(cue, "none_found", errors, effect, "errors")
    return Reliance(cue, intervened, errors, effect, "intervention")


def _size(found: Reliance) -> float:
    if found.by == "intervention" and found.effect:
        return found.effect.points.value
    return found.errors.excess.value if found.errors.excess else 0.0


def without_bystanders(
    data: Data, plan: Plan, rows: Answered, found: Sequence[Reliance], plain: np.ndarray
) -> list[Reliance]:
    """A model that picks the longest choice also picks the one with "and". So a cue that is seen only in the errors
    must still be seen on the rows where no larger cue points the same way. The largest come first in the result."""
    relied = sorted((one for one in found if one.verdict == "yes"), key=lambda one: (one.by == "errors", -_size(one)))
    explained = np.zeros((len(plan.places), len(data.test.classes)), bool)
    kept, bystanders = [], []
    for one in relied:
        points = points_of(data, plan, one.cue)
        shared = (points & explained).any(1)
        if one.by == "errors" and shared.any():
            elsewhere = replace(rows, answers=np.where(shared, -1, rows.answers))
            if by_errors(elsewhere, points, plain).verdict(0.025) != "yes":
                bystanders += [replace(one, verdict="unclear")] if one.cue in plan.cues else []
                continue
        explained |= points
        kept.append(one)
    return sorted(kept, key=_size, reverse=True) + bystanders + [one for one in found if one.verdict != "yes"]


def answer_each(
    data: Data,
    plan: Plan,
    lesser: Sequence[Cue],
    rows: Answered,
    plain: np.ndarray,
    interventions: Interventions | None,
    reordered: np.ndarray | None,
) -> list[Reliance]:
    """The plan's cues, and those of the `lesser` ones that get yes. `plain` rows have none of the tested words."""
    found = []
    for cue in plan.cues:
        effect = interventions.of(cue) if interventions else None
        one = _combine(cue, by_errors(rows, points_of(data, plan, cue), plain), effect, len(plan.cues))
        if cue.feature.field == POSITION and one.verdict in ("unclear", "untested") and reordered is not None:
            errors = _after_reordering(data, plan, cue, reordered)
            one = replace(_combine(cue, errors, None, len(plan.cues)), by="reordering")
        found.append(one)
    for cue in lesser:
        errors = by_errors(rows, points_of(data, plan, cue), plain)
        if errors.verdict(RISK_OTHERS / len(lesser)) == "yes":
            found.append(Reliance(cue, "yes", errors, None, "errors"))
    return found
