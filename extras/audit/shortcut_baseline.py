"""The shortcut baseline: P(label | what should not suffice). It gives the data's verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from extras.audit.cues import Cue, points_in
from extras.audit.evidence import FEWEST_ROWS, Estimate, percentage
from extras.audit.regression import fit_slopes
from extras.audit.rows import Data, Part

_FEWEST_OF_A_LABEL = 5  # in a balanced accuracy; one mistyped label would move chance from 33 to 25


@dataclass(frozen=True)
class Score:
    """A guess's accuracy on some rows. With labels, `balanced` is the mean over them, so that chance is fixed."""

    rows: int
    accuracy: Estimate
    balanced: Estimate
    chance: float

    @property
    def margin(self) -> Estimate:
        return Estimate(self.balanced.value - self.chance, self.balanced.error)

    def beats_chance(self, tests: int) -> bool:
        """By over a point; in a large set, far less is still significant."""
        return self.rows > 0 and self.margin.above(1, tests)


class PartialInput(NamedTuple):
    name: str
    scores: np.ndarray  # (test rows, classes), with NaN where this model has no answer
    is_a_sample: bool = False  # it was asked only a few of the rows


@dataclass(frozen=True)
class ShortcutBaseline:
    probs: np.ndarray  # (test rows, classes)
    measured: np.ndarray  # (test rows,) false where a partial-input model that it uses has no answer
    partial_models: list[str]  # their names


def hits(scores: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """For each row, whether the right answer has the top score. A tie is a guess among those that tie."""
    is_top = scores >= scores.max(1, keepdims=True) - 1e-7
    return is_top[np.arange(len(gold)), gold] / is_top.sum(1)


def score(data: Data, part: Part, rows: np.ndarray, probs: np.ndarray) -> Score:
    gold, groups = part.gold[rows], data.groups[rows]

    def with_interval(values: np.ndarray, weights: np.ndarray | None = None) -> Estimate:
        """In folds each row also helps to guess the others, so luck counts twice, which doubles the variance."""
        estimate = percentage(values, groups, weights)
        return Estimate(estimate.value, estimate.error * (2**0.5 if part is data.train else 1))

    accuracy = with_interval(hits(probs, gold))
    if data.task.choices:
        chance = 100 * float(np.mean(1 / data.offered[rows].sum(1)))
        return Score(len(rows), accuracy, accuracy, chance)
    counts = np.bincount(gold, minlength=len(part.classes))
    counted = counts >= np.clip(np.sort(counts)[-2], 1, _FEWEST_OF_A_LABEL)  # always the two commonest
    # With a rare label the plain guess may be one label throughout, so the labels' own rates are taken out.
    fair_hits = hits(counted * probs / probs.mean(0).clip(min=1e-9), gold)
    balanced = with_interval(fair_hits, counted[gold] / counts[gold])
    return Score(len(rows), accuracy, balanced, 100 / int(counted.sum()))


def calibrated(data: Data, part: Part, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """(rows, classes) probabilities from (rows, classes, inputs) scores. Each input gets the slope that fits best.

    No slope is negative: a guess that is wrong on these rows is of no use on them, and is not reversed.
    """
    inputs = inputs.clip(min=-12)
    has_labels = not data.task.choices
    if has_labels:
        inputs = inputs - inputs.mean(0)
    offsets = np.log(data.chance(part, rows) + 1e-9, dtype=inputs.dtype) + data.absent(rows).astype(inputs.dtype)
    return fit_slopes(inputs, part.gold[rows], offsets, least=0.01, keep_rates=has_labels)[2]


def fit_partial_input(data: Data, inputs: np.ndarray, partial_models: Sequence[PartialInput]) -> ShortcutBaseline:
    """`inputs` are the baselines'. A sample narrows the measured rows, so it must be significantly better."""
    rows, gold = data.test.rows, data.test.gold[data.test.rows]
    probs = calibrated(data, data.test, rows, inputs)
    measured = np.ones(len(rows), bool)
    names = []
    for name, scores, is_a_sample in sorted(partial_models, key=lambda partial: partial.is_a_sample):
        known = measured & ~np.isnan(scores[:, 0])
        if known.sum() < FEWEST_ROWS:
            continue
        if not is_a_sample or percentage((hits(np.nan_to_num(scores), gold) - hits(probs, gold))[known]).above(0):
            inputs = np.dstack([inputs, scores])
            probs[known] = calibrated(data, data.test, rows[known], inputs[known])
            measured = known
            names.append(name)
    return ShortcutBaseline(probs, measured, list(dict.fromkeys(names)))


def fit_cues(data: Data, cues: Sequence[Cue]) -> ShortcutBaseline | None:
    """A single text has no part that should not suffice, so there the shortcut baseline sees only the flagging cues."""
    rows = data.test.rows
    inputs = [points_in(data, cue, rows) for cue in cues if cue.can_flag(data)]
    if not inputs:
        return None
    return ShortcutBaseline(
        calibrated(data, data.test, rows, np.dstack(inputs).astype(float)), np.ones(len(rows), bool), []
    )
