"""The n-grams for multiple choice: one scorer is shared by the choices, and the softmax runs across them.

A context would add the same to every choice, so it plays no part.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from data.predictions import NO_CHOICE
from data.tasks import Row
from data.tokens import Ragged
from model.ngrams import Ngrams, negative_gradient, ngram_logits, number_ngrams, schedule


def absent_choices(rows: Sequence[Row], fields: Sequence[str]) -> np.ndarray:
    """(rows, choices): what to add to the scores, so that a choice which a row lacks never wins."""
    offsets = np.zeros((len(rows), len(fields)), np.float32)
    for n, field in enumerate(fields):
        offsets[:, n] = [0 if row.get(field) else NO_CHOICE for row in rows]
    return offsets


def _one_by_one(rows: Sequence[Row], fields: Sequence[str]) -> list[Row]:
    choices = []
    for row in rows:
        choices += [Row({"choice": row.get(field, "")}) for field in fields]
    return choices


def fit_choices(
    bags: Ragged,
    size: int,
    gold: np.ndarray,
    steps: Iterator[tuple[int, int, float]],
    offsets: np.ndarray,
    row_weights: np.ndarray | None = None,
) -> np.ndarray:
    """As `fit_bags`, with a bag for each choice of each row, and one weight for each n-gram."""
    width = gold.shape[1]
    weights = np.zeros(size, np.float32)
    starts = np.append(0, bags.counts.cumsum())
    roots = np.sqrt(bags.counts, dtype=np.float32).reshape(gold.shape)
    for first, last, rate in steps:
        begin, end = first * width, last * width  # the same rows, counted in bags
        seen = bags.values[starts[begin] : starts[end]]
        sums = np.add.reduceat(weights[seen], starts[begin:end] - starts[begin]).reshape(-1, width)
        logits = sums / roots[first:last] + offsets[first:last]
        error = negative_gradient(logits, gold, row_weights, slice(first, last))
        np.add.at(weights, seen, (rate * error / roots[first:last]).ravel().repeat(bags.counts[begin:end]))
    return weights


def train_choice_ngrams(
    rows: Sequence[Row],
    fields: Sequence[str],
    epochs: int = 5,
    lr: float = 0.5,
    seed: int = 42,
    row_weights: np.ndarray | None = None,
    expert: np.ndarray | None = None,
) -> Ngrams:
    rng = np.random.RandomState(seed)
    order = rng.permutation(len(rows))
    rows = [rows[n] for n in order]
    features, feature_numbers, bags = number_ngrams(_one_by_one(rows, fields), ["choice"])
    gold = np.eye(len(fields), dtype=np.float32)[[fields.index(row["label"]) for row in rows]]
    offsets = absent_choices(rows, fields)
    if expert is not None:
        offsets += expert[order]
    steps = schedule(len(rows), epochs, lr, rng)
    weights = fit_choices(
        bags, len(features), gold, steps, offsets, None if row_weights is None else row_weights[order]
    )
    return Ngrams(
        features, weights[feature_numbers, None], np.zeros(1, np.float32), keeps_marks=True, splits_unspaced=True
    )


def choice_ngram_logits(model: Ngrams, rows: Sequence[Row], fields: Sequence[str]) -> np.ndarray:
    """(rows, choices)"""
    scores = ngram_logits(model, _one_by_one(rows, fields), ["choice"]).reshape(len(rows), -1)
    return np.where(absent_choices(rows, fields) < 0, NO_CHOICE, scores)
