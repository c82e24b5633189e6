"""Weights for the test rows, under which no shortcut that we found is of any use.

They come from the shortcut baseline, with the confirmed cues and the graded measures of form added to it.
"""

from collections.abc import Sequence

import numpy as np

from extras.audit.cues import Cue, one_per_feature, points_in
from extras.audit.evidence import FEWEST_ROWS
from extras.audit.judging.verdict import NEVER_WRONG
from extras.audit.rows import Data
from extras.audit.shortcut_baseline import ShortcutBaseline, calibrated

_HEAVIEST = 20  # no row counts for more rows than this, or a few wrong gold labels would decide the figure
_BINS = 10


def is_never_wrong(data: Data, cue: Cue) -> bool:
    return cue.is_confirmed and cue.can_flag(data) and cue.test.rows >= FEWEST_ROWS and cue.test.strength >= NEVER_WRONG


def _by_cues(data: Data, cues: Sequence[Cue]) -> np.ndarray:
    """(test rows, classes): the sum of the log odds ratios that training gives the cues in each row."""
    scores = np.zeros((len(data.test.rows), len(data.test.classes)), np.float32)
    for cue in cues:
        share = (cue.train.share * cue.train.rows + 2 * cue.train.base_rate) / (cue.train.rows + 2)
        ratio = share / (1 - share) * (1 - cue.train.base_rate) / cue.train.base_rate
        scores += np.float32(np.log(ratio)) * points_in(data, cue, data.test.rows)
    return scores


def _by_measure(data: Data, values: np.ndarray) -> np.ndarray:
    """(test rows, classes): the log of each class's share among the training rows with about the same value."""
    bins = np.searchsorted(np.quantile(values[data.train.rows], np.arange(1, _BINS) / _BINS), values)
    as_in_test = np.array([data.test.class_of(label) for label in data.train.classes])
    counts = np.ones((_BINS, len(data.test.classes)), np.float32)
    np.add.at(counts, (bins[data.train.rows], as_in_test[data.train.gold[data.train.rows]]), 1)
    return np.log(counts / counts.sum(1, keepdims=True))[bins[data.test.rows]]


def row_weights(data: Data, shortcut: ShortcutBaseline, cues: Sequence[Cue]) -> np.ndarray:
    """P(label) / P(label | shortcuts) for each test row. A row with a cue that is never wrong gets 0."""
    rows = data.test.rows
    cues = [cue for cue in cues if cue.is_confirmed and cue.can_flag(data)]
    kept = np.ones(len(rows), bool)
    for cue in cues:
        if is_never_wrong(data, cue):
            kept &= ~points_in(data, cue, rows).any(1)
    weights = np.zeros(len(rows))
    if not kept.any():
        return weights
    probs = shortcut.probs[kept]
    if cues:
        graded = [cue.feature.values for cue in one_per_feature(cues) if cue.feature.values is not None]
        inputs = [np.log(shortcut.probs + 1e-9, dtype=np.float32), _by_cues(data, cues)]
        inputs += [_by_measure(data, values) for values in graded]
        probs = calibrated(data, data.test, rows[kept], np.dstack(inputs)[kept])
    gold = data.test.gold[rows[kept]]
    prior = data.chance(data.test, rows)[np.flatnonzero(kept), gold]
    weights[kept] = (prior / probs[np.arange(len(gold)), gold].clip(min=1e-9)).clip(max=_HEAVIEST)
    return weights
