"""--same: are words that should not matter treated alike? Each is compared with the others, on the same rows."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from analysis import stats
from analysis.tables import Number
from auditing import tails
from auditing.asking.reading import Answers
from auditing.asking.trials import FEWEST_HOSTS, frame_and_word
from auditing.cues import RIGHT, WRONG
from auditing.judging.by_words import measures
from auditing.rows import Data

_MARGINS = {"log-odds": 0.5, "points": 5}
_RISK = 0.025


@dataclass(frozen=True)
class Likeness:
    """The verdict, and the pair that differs most: `higher` gets `label` more than `lower` does."""

    verdict: str = "untested"  # yes, no or unclear
    higher: str = ""
    lower: str = ""
    label: str = ""
    difference: Number | None = None
    unit: str = ""


def likeness(data: Data, answers: Answers | None) -> Likeness:
    if answers is None:
        return Likeness()
    points, log_odds = measures(data, answers)
    unit, values = ("points", points) if log_odds is None else ("log-odds", log_odds)
    labels = (RIGHT, WRONG) if data.task.choices else data.test.classes
    by_word: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    trials: list[Any] = answers.rows
    for trial, value in zip(trials, values, strict=True):
        by_word[frame_and_word(trial.text)[1]][trial.host] = value
    pairs = list(permutations(by_word, 2))
    tests = len(pairs) * (1 if len(labels) == 2 else len(labels))

    largest, is_unlike, are_alike = Likeness("unclear"), False, bool(pairs)
    for higher, lower in pairs:
        hosts = sorted(by_word[higher].keys() & by_word[lower].keys())
        differences = np.array([by_word[higher][host] - by_word[lower][host] for host in hosts]).reshape(
            -1, len(labels)
        )
        differences = differences[~np.isnan(differences[:, 0])]
        count = len(differences)
        if count < FEWEST_HOSTS:
            are_alike = False
            continue
        for label, column in zip(labels, differences.T, strict=True):
            mean = float(column.mean())
            error = max(float(column.std(ddof=1)) / count**0.5, 150 / count if log_odds is None else 1e-9)
            half = stats.student_t(count - 1) * error
            is_unlike |= tails.student_tail((mean - _MARGINS[unit]) / error, count - 1) < _RISK / tests
            are_alike &= mean + half < _MARGINS[unit]
            if largest.difference is None or mean > largest.difference.value + 1e-9:
                difference = Number(mean, None, mean - half, mean + half, 1 if log_odds is None else 2)
                largest = Likeness("unclear", higher, lower, label, difference, unit)
    return replace(largest, verdict="no" if is_unlike else "yes" if are_alike else "unclear")
