"""The audit's cues: words, word pairs, lengths and overlap that give a label away, and whether they hold."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from analysis.stats import Z
from data.perturb import words
from data.reader import Row
from data.sampling import context_of
from data.tasks import Task

Feature = tuple[str, str]  # (field, word or word pair), or (LENGTH or OVERLAP, description)
LENGTH, OVERLAP = "(length)", "(overlap)"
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


def context_numbers(rows: Sequence[Row], task: Task) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(context_of(row, task), len(numbers)) for row in rows], dtype=np.int64)


def measures(text: dict[str, list[str]], task: Task) -> Iterator[tuple[str, str, int]]:
    """Each field's length, and each target's overlap with the context: kind, name and value."""
    for field in task.fields:
        yield LENGTH, f"tokens in the {field}", len(text[field])
    context = {word for field in task.context for word in text[field]}
    for field in task.target:
        shared = [word in context for word in text[field] if word[0].isalnum()]
        yield OVERLAP, f"% of the {field}'s words in the context", round(100 * sum(shared) / max(len(shared), 1))


def featurizer(train: Sequence[Row], task: Task) -> Callable[[Row], set[Feature]]:
    """A measure is a feature where it falls in the lowest or the highest fifth of the training rows."""

    def split(row: Row) -> dict[str, list[str]]:
        return {field: words(row[field]) for field in task.fields}

    values = np.array([[x for *_, x in measures(split(row), task)] for row in train[:: len(train) // 5000 + 1]])
    lows, highs = np.quantile(values, [0.2, 0.8], axis=0, method="nearest")
    lows, highs = (
        np.minimum(lows, values.max(0) - 1).tolist(),
        np.maximum(highs, values.min(0) + 1).tolist(),
    )  # never all

    def features(row: Row) -> set[Feature]:
        text, found = split(row), set[Feature]()
        for field, tokens in text.items():
            pairs = (f"{a} {b}" for a, b in pairwise(tokens) if a[0].isalnum() and b[0].isalnum())
            found.update((field, gram) for gram in (*tokens, *pairs))
        for (kind, name, value), low, high in zip(measures(text, task), lows, highs, strict=True):
            found.update([(kind, f"{name} ≤ {low}")] * (value <= low) + [(kind, f"{name} ≥ {high}")] * (value >= high))
        return found

    return features


def z_scores(feature: np.ndarray, row: np.ndarray, size: int, gold: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """(labels, size): for each feature, found at the (feature, row) pairs, is each label above its base rate there?

    `gold` is (labels, rows).
    Rows that share a context are not independent. So the variance is the larger of two: that of the contexts' own
    sums, and the binomial one, raised by however much the labels within a context agree across the whole set.
    """
    sizes = np.bincount(contexts).astype(float)
    pairs = (sizes * (sizes - 1)).sum()
    cells, cell = np.unique(feature * len(sizes) + contexts[row], return_inverse=True)
    n, cell_feature = np.bincount(cell).astype(float), cells // len(sizes)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell_feature, values, size)

    z = []
    for has_label in gold:
        p = has_label.mean()
        residual = has_label - p
        within = max(0, ((np.bincount(contexts, residual) ** 2).sum() - (residual**2).sum()) / pairs) if pairs else 0
        excess = np.bincount(cell, residual[row])
        variance = np.maximum(total(excess**2), total(n * p * (1 - p) + n * (n - 1) * within))
        z.append(total(excess) / np.sqrt(np.maximum(variance, 1e-12)))
    return np.array(z)


def find_cues(train: Sequence[Row], test: Sequence[Row], task: Task) -> tuple[list[Cue], int, float]:
    """The cues of `train` by falling z, tried on `test`; the number of tests; and the z that so many tests call for."""
    features, index = featurizer(train, task), dict[Feature, int]()

    def occurrences(rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
        numbers, counts = array("q"), []
        for row in rows:
            found = features(row)
            numbers.extend(index.setdefault(feature, len(index)) for feature in found)
            counts.append(len(found))
        return np.array(numbers, dtype=np.int64), np.repeat(np.arange(len(rows)), counts)

    found = [occurrences(train), occurrences(test)]
    tested = np.bincount(found[0][0], minlength=len(index)) >= MIN_ROWS
    tests = max(1, int(tested.sum()) * len(task.labels))
    threshold = -NormalDist().inv_cdf(0.05 / tests)  # Bonferroni: a 5% chance of any false cue
    found = [(feature[tested[feature]], row[tested[feature]]) for feature, row in found]
    counts = [np.bincount(feature, minlength=len(index)) for feature, _ in found]
    contexts = [context_numbers(rows, task) for rows in (train, test)]
    names, cues = list(index), dict[Feature, Cue]()
    golds = [np.array([[row["label"] == label for row in rows] for label in task.labels]) for rows in (train, test)]
    scores = [z_scores(*found[s], len(index), golds[s], contexts[s]) for s in (0, 1)]
    for k, label in enumerate(task.labels):
        gold, z = [side[k] for side in golds], [side[k] for side in scores]
        hits = [np.bincount(found[s][0], gold[s][found[s][1]], len(index)) for s in (0, 1)]
        first, right = np.full(len(index), len(train)), gold[0][found[0][1]]
        np.minimum.at(first, found[0][0][right], found[0][1][right])
        for n in np.flatnonzero(z[0] > threshold):
            (field, text), rows, test_rows = names[n], int(counts[0][n]), int(counts[1][n])
            example = " | ".join(train[first[n]][f] for f in task.fields if f == field or field not in task.fields)
            cue = Cue(field, text, label, rows, rows / len(train), float(hits[0][n] / rows), float(gold[0].mean()),
                      float(z[0][n]), test_rows, float(hits[1][n] / test_rows) if test_rows else None,
                      bool(z[1][n] > Z), example)  # fmt: skip
            if cue.strength >= MIN_STRENGTH and (names[n] not in cues or cue.z > cues[names[n]].z):
                cues[names[n]] = cue

    def repeats_a_word(cue: Cue) -> bool:
        singles = [cues.get((cue.field, word)) for word in cue.text.split()] if " " in cue.text else []
        return any(w and w.label == cue.label and w.share > cue.share - 0.05 and w.holds >= cue.holds for w in singles)

    kept = [cue for cue in cues.values() if not repeats_a_word(cue)]
    return sorted(kept, key=lambda cue: (-round(cue.z, 6), cue.field, cue.text)), tests, threshold


def cue_directions(cues: Sequence[Cue], train: Sequence[Row], rows: Sequence[Row], task: Task) -> np.ndarray:
    """For each row, the number of the label that its strongest cue points to, or -1. Only cues that hold count."""
    features = featurizer(train, task)
    pointing = {(cue.field, cue.text): (cue.strength, task.labels.index(cue.label)) for cue in cues if cue.holds}
    return np.array([max((pointing[f] for f in features(row) if f in pointing), default=(0, -1))[1] for row in rows])
