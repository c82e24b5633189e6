"""Version 0.1's search for cues, kept for programs that import it. The audit's own is auditing/cues.py."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from statistics import NormalDist

import numpy as np

from analysis.stats import Z
from auditing.features import LENGTH, OVERLAP
from compat.audit_0_1.features import Feature, featurizer
from data.sampling import context_numbers
from data.tasks import Row, Task

MIN_ROWS = 10  # rarer features are not tested
MIN_STRENGTH = 0.1


@dataclass(frozen=True)
class Cue:
    field: str
    text: str
    label: str
    rows: int
    coverage: float  # the share of training rows that have it
    share: float  # the share of those that have the label
    base_rate: float
    z: float
    test_rows: int
    test_share: float | None
    holds: bool
    example: str

    @property
    def strength(self) -> float:
        """How much of the way from the base rate to certainty the cue goes."""
        return (self.share - self.base_rate) / (1 - self.base_rate)

    @property
    def is_lexical(self) -> bool:
        return self.field not in (LENGTH, OVERLAP)

    def __str__(self) -> str:
        return f'"{self.text}" in the {self.field}' if self.is_lexical else self.text


@dataclass(frozen=True)
class Tally:
    """What one set of rows says of each feature."""

    base_rates: np.ndarray  # (labels,)
    hits: np.ndarray  # (labels, features) the rows with both
    first: np.ndarray  # (labels, features) the first of those
    z: np.ndarray  # (labels, features)


def z_scores(feature: np.ndarray, row: np.ndarray, size: int, gold: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """(labels, size): for each feature, found at the (feature, row) pairs, is each label above its base rate there?

    Rows that share a context are not independent. So the variance is the larger of two: that of the contexts' own
    sums, and the binomial one, raised by however much the labels within a context agree across the whole set.
    """
    sizes = np.bincount(contexts).astype(float)
    pairs = (sizes * (sizes - 1)).sum()
    cells, cell = np.unique(contexts[row] * size + feature, return_inverse=True)  # nearly in order already
    n, cell_feature = np.bincount(cell).astype(float), cells % size

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell_feature, values, size)

    z = []
    for has_label in gold:  # (labels, rows)
        p = has_label.mean()
        residual = has_label - p
        within = max(0, ((np.bincount(contexts, residual) ** 2).sum() - (residual**2).sum()) / pairs) if pairs else 0
        excess = np.bincount(cell, residual[row])
        variance = np.maximum(total(excess**2), total(n * p * (1 - p) + n * (n - 1) * within))
        z.append(total(excess) / np.sqrt(np.maximum(variance, 1e-12)))
    return np.array(z)


def tally(rows: Sequence[Row], feature: np.ndarray, row: np.ndarray, tested: np.ndarray, task: Task) -> Tally:
    """Count the (feature, row) pairs. Only the `tested` features are kept, and they are numbered again from 0."""
    kept, size = tested[feature], int(tested.sum())
    feature, row = (tested.cumsum() - 1)[feature[kept]], row[kept]
    labels = np.array([task.labels.index(x["label"]) for x in rows])
    gold = labels == np.arange(len(task.labels))[:, None]
    cell, shape = labels[row] * size + feature, (len(gold), size)
    first = np.full(len(gold) * size, len(rows))
    np.minimum.at(first, cell, row)
    hits = np.bincount(cell, minlength=len(first))
    z = z_scores(feature, row, size, gold, context_numbers(rows, task))
    return Tally(gold.mean(1), hits.reshape(shape), first.reshape(shape), z)


def find_cues(train: Sequence[Row], test: Sequence[Row], task: Task) -> tuple[list[Cue], int, float]:
    """The cues of `train` by falling z, tried on `test`; the number of tests; and the z that so many tests call for."""
    features, index = featurizer(train, task), defaultdict[Feature, int](count().__next__)

    def occurrences(rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
        numbers, counts = array("q"), []
        for found in map(features, rows):
            numbers.extend(map(index.__getitem__, found))
            counts.append(len(found))
        return np.array(numbers, dtype=np.int64), np.repeat(np.arange(len(rows)), counts)

    in_train, in_test = occurrences(train), occurrences(test)
    tested = np.bincount(in_train[0], minlength=len(index)) >= MIN_ROWS
    names = [name for name, is_tested in zip(index, tested.tolist(), strict=True) if is_tested]
    tests = max(1, len(names) * len(task.labels))
    threshold = -NormalDist().inv_cdf(0.05 / tests)  # Bonferroni: a 5% chance of any false cue
    seen, unseen = tally(train, *in_train, tested, task), tally(test, *in_test, tested, task)

    cues: dict[Feature, Cue] = {}
    for k, n in np.argwhere(seen.z > threshold):
        (field, text), rows, test_rows = names[n], int(seen.hits[:, n].sum()), int(unseen.hits[:, n].sum())
        shown = [field] if field in task.fields else task.fields
        cue = Cue(
            field,
            text,
            task.labels[k],
            rows,
            coverage=rows / len(train),
            share=float(seen.hits[k, n] / rows),
            base_rate=float(seen.base_rates[k]),
            z=float(seen.z[k, n]),
            test_rows=test_rows,
            test_share=float(unseen.hits[k, n] / test_rows) if test_rows else None,
            holds=bool(unseen.z[k, n] > Z),
            example=" | ".join(train[seen.first[k, n]][name] for name in shown),
        )
        if cue.strength >= MIN_STRENGTH and (names[n] not in cues or cue.z > cues[names[n]].z):
            cues[names[n]] = cue
    kept = [cue for cue in cues.values() if not repeats_a_word(cue, cues)]
    return sorted(kept, key=lambda cue: (-round(cue.z, 6), cue.field, cue.text)), tests, threshold


def repeats_a_word(cue: Cue, cues: dict[Feature, Cue]) -> bool:
    """A word pair is not news if one of its words is nearly as good a cue for the same label."""
    singles = [cues.get((cue.field, word)) for word in cue.text.split()] if " " in cue.text else []
    return any(w and w.label == cue.label and w.share > cue.share - 0.05 and w.holds >= cue.holds for w in singles)


def leading(cues: Sequence[Cue], each: int) -> list[Cue]:
    """Each label's `each` words and word pairs of highest z."""
    lexical = [cue for cue in cues if cue.is_lexical]
    return [c for label in sorted({c.label for c in lexical}) for c in [c for c in lexical if c.label == label][:each]]


def cue_directions(cues: Sequence[Cue], train: Sequence[Row], rows: Sequence[Row], task: Task) -> np.ndarray:
    """For each row, the number of the label that its strongest cue points to, or -1. Only cues that hold count."""
    features = featurizer(train, task)
    pointing = {(cue.field, cue.text): (cue.strength, task.labels.index(cue.label)) for cue in cues if cue.holds}
    return np.array([max((pointing[f] for f in features(row) if f in pointing), default=(0, -1))[1] for row in rows])
