"""--same: are words that should not matter treated alike? Each is compared with the others, on the same rows."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from extras.audit.asking.reading import Answers
from extras.audit.asking.trials import word_in
from extras.audit.evidence import FEWEST_ROWS, Estimate, percentage
from extras.audit.judging.verdict import SLIGHT
from extras.audit.rows import Data


@dataclass(frozen=True)
class Likeness:
    """The verdict, and the pair that differs most: `higher` in place of `lower` flips predictions to `label`."""

    verdict: str = "untested"  # or yes, no or unclear
    higher: str = ""
    lower: str = ""
    label: str = ""
    flipped: Estimate | None = None


def likeness(data: Data, answers: Answers | None, noise: Estimate | None) -> Likeness:
    """`noise` is the percentage of answers that change when a row is merely asked again, if that is known."""
    if answers is None:
        return Likeness()
    trial_of: dict[str, dict[str, int]] = defaultdict(dict)  # by word and row
    for n in np.flatnonzero(answers.answered).tolist():
        trial_of[word_in(answers.rows[n].text)][answers.rows[n].base] = n

    differences, are_alike = [], True
    for higher, lower in permutations(trial_of, 2):
        both = [(n, trial_of[lower][base]) for base, n in trial_of[higher].items() if base in trial_of[lower]]
        if len(both) < FEWEST_ROWS:
            return Likeness("unclear")
        change = np.subtract(*answers.votes[np.array(both).T])
        flipped = percentage(abs(change).sum(1) / 2)
        are_alike &= flipped.below(SLIGHT)
        # A model's own noise cancels among the predictions that flip one way. Where it is known, any flip can count.
        ways = dict(zip(data.test.classes, change.T, strict=True))
        if data.task.choices:
            has_the_word = np.array([answers.rows[n].field for n, _ in both])[:, None] == np.array(data.task.choices)
            ways["the choice that has it"] = (change * has_the_word).sum(1)
        differences += [(higher, lower, label, percentage(x)) for label, x in ways.items()]
        if noise:
            differences.append((higher, lower, "another one", flipped.less(noise)))
    if not differences:
        return Likeness("unclear")
    higher, lower, label, flipped = max(differences, key=lambda difference: difference[3].shown().low or 0)
    verdict = "no" if flipped.above(SLIGHT, len(differences) // 2) else "yes" if are_alike else "unclear"
    return Likeness(verdict, higher, lower, label, flipped)
