"""Does the model use the context? Give each row another row's, and see what becomes of its answer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from extras.audit.asking.probes import OTHER_CONTEXT, REPEAT, TEST
from extras.audit.asking.reading import Answers
from extras.audit.evidence import FEWEST_ROWS, SLIGHT, Estimate, percentage
from extras.audit.rows import Data


@dataclass(frozen=True)
class ContextUse:
    verdict: str = "untested"  # or yes, no or unclear
    own: float = 0.0  # the accuracy on the rows that were tried, in percent
    other: Estimate | None = None  # and with another row's context
    changed: float = 0.0  # the percentage of answers that change, beyond those that do when merely asked again


def pairs(test: Answers, copies: Answers) -> tuple[np.ndarray, np.ndarray]:
    """The places among the test rows and among the copies of the rows that were answered both times."""
    place_of = {test.rows[n]["id"]: n for n in np.flatnonzero(test.answered).tolist()}
    both = [(place_of[x.base], n) for n, x in enumerate(copies.rows) if x.base in place_of]
    originals, places = np.array(both, int).reshape(-1, 2).T
    return originals[copies.answered[places]], places[copies.answered[places]]


def changes(test: Answers, copies: Answers) -> np.ndarray:
    """For each row that was answered both times, whether the answer changed."""
    originals, places = pairs(test, copies)
    return abs(test.votes[originals] - copies.votes[places]).sum(1) / 2


def noise_of(answers: Mapping[str, Answers]) -> Estimate | None:
    """The percentage of answers that change when a row is merely asked again."""
    changed = changes(answers[TEST], answers[REPEAT]) if REPEAT in answers else np.zeros(0)
    return percentage(changed) if len(changed) >= FEWEST_ROWS else None


def context_use(data: Data, answers: Mapping[str, Answers]) -> ContextUse:
    if OTHER_CONTEXT not in answers:
        return ContextUse()
    test, other = answers[TEST], answers[OTHER_CONTEXT]
    originals, places = pairs(test, other)
    if len(places) < FEWEST_ROWS:
        return ContextUse("unclear")
    gold = [data.test.class_of(other.rows[n]["label"]) for n in places]
    before, after = test.votes[originals, gold], other.votes[places, gold]
    fall, changed = percentage(before - after), percentage(changes(test, other))

    noise = noise_of(answers)
    if noise:
        changed = changed.less(noise)
    verdict = "unclear"
    if fall.above(0, tests=2) or (noise and changed.above(SLIGHT, tests=2)):
        verdict = "yes"
    elif fall.below(SLIGHT) and changed.below(2 * SLIGHT):
        verdict = "no"
    return ContextUse(verdict, 100 * float(before.mean()), percentage(after), max(0, changed.value))
