"""Version 0.1's features, kept for programs that import them. The audit's own are in auditing/features.py."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, repeat

import numpy as np

from auditing.features import LENGTH, OVERLAP
from data.tasks import Row, Task
from data.tokens import words

Feature = tuple[str, str]  # (field, word or word pair), or (LENGTH or OVERLAP, description)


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
    lows = np.minimum(lows, values.max(0) - 1).tolist()  # so that neither end takes every row
    highs = np.maximum(highs, values.min(0) + 1).tolist()

    def features(row: Row) -> set[Feature]:
        text, found = split(row), set[Feature]()
        for field, tokens in text.items():
            pairs = [f"{a} {b}" for a, b in pairwise(tokens) if a[0].isalnum() and b[0].isalnum()]
            found.update(zip(repeat(field), tokens + pairs))
        for (kind, name, value), low, high in zip(measures(text, task), lows, highs, strict=True):
            if value <= low:
                found.add((kind, f"{name} ≤ {low}"))
            if value >= high:
                found.add((kind, f"{name} ≥ {high}"))
        return found

    return features
