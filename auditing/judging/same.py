"""--same: are words that should not matter treated alike? Each is compared with the others, on the same rows."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from auditing.asking.reading import Answers
from auditing.asking.trials import word_in
from auditing.cues import RIGHT, WRONG
from auditing.evidence import FEWEST_ROWS, SLIGHT, Estimate, percentage
from auditing.rows import Data


@dataclass(frozen=True)
class Likeness:
    """The verdict, and the pair that differs most: `higher` in place of `lower` turns answers to `label`."""

    verdict: str = "untested"  # or yes, no or unclear
    higher: str = ""
    lower: str = ""
    label: str = ""
    turned: Estimate | None = None  # less those that it turns away, so that a model's own noise cancels


def likeness(data: Data, answers: Answers | None) -> Likeness:
    if answers is None:
        return Likeness()
    votes: dict[str, dict[str, np.ndarray]] = defaultdict(dict)  # by word and row
    for n in np.flatnonzero(answers.answered):
        trial, vote = answers.rows[n], answers.votes[n]
        if data.task.choices:  # what counts is the choice that has the word, or else the right one
            picked = vote[data.task.choices.index(trial.field if trial.field in data.task.choices else trial["label"])]
            vote = np.array([picked, 1 - picked])
        votes[word_in(trial.text)][trial.base] = vote

    labels = (RIGHT, WRONG) if data.task.choices else data.test.classes
    differences, are_alike = [], len(votes) > 1
    for higher, lower in permutations(votes, 2):
        bases = sorted(votes[higher].keys() & votes[lower].keys())
        if len(bases) < FEWEST_ROWS:
            return Likeness("unclear")
        change = np.array([votes[higher][base] - votes[lower][base] for base in bases])
        are_alike &= percentage(abs(change).sum(1) / 2).below(SLIGHT)
        differences += [(higher, lower, label, percentage(x)) for label, x in zip(labels, change.T, strict=True)]
    if not differences:
        return Likeness("unclear")
    higher, lower, label, turned = max(differences, key=lambda difference: difference[3].value)
    verdict = "no" if turned.above(SLIGHT, len(differences) // 2) else "yes" if are_alike else "unclear"
    return Likeness(verdict, higher, lower, label, turned)
