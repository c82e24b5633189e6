"""Softmax regression on bags of numbered features, by minibatch SGD in numpy. model/ngrams.py makes the bags."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from data.tokens import Ragged

BATCH = 16


@dataclass(frozen=True)
class Bags:
    """A bag for each row. In multiple choice there is one for each choice, and all share one weight a feature."""

    features: Ragged
    size: int  # the features are numbered from 0 to this
    absent: np.ndarray | None = None  # in multiple choice, (rows, choices): 0, or NO_CHOICE where a row lacks one

    def take(self, rows: np.ndarray) -> "Bags":
        if self.absent is None:
            return Bags(self.features.take(rows), self.size)
        places = np.arange(self.absent.size).reshape(self.absent.shape)[rows]
        return Bags(self.features.take(places.ravel()), self.size, self.absent[rows])


def bag_logits(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sum each bag's vectors, over the root of their number: long and short texts then learn at one rate."""
    return np.add.reduceat(vectors, counts.cumsum() - counts) / np.sqrt(counts, dtype=np.float32)[:, None]


def fit(
    bags: Bags,
    gold: np.ndarray,
    rng: np.random.RandomState,
    epochs: int = 5,
    lr: float = 0.5,
    row_weights: np.ndarray | None = None,
    expert: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The (size, outputs) weights and the (outputs,) bias. The rows come shuffled, and `gold` is one-hot.

    For the remedies, `row_weights` multiplies each row's loss, and a frozen `expert`'s logits are added to ours.
    """
    if bags.absent is None:
        bias = np.log(gold.sum(0) + 1)  # the labels' base rates
        offsets = np.broadcast_to(bias, gold.shape)
    else:
        bias = np.zeros(1, np.float32)
        offsets = bags.absent
    if expert is not None:
        offsets = offsets + expert.astype(np.float32)
    weights = np.zeros((bags.size, len(bias)), np.float32)
    counts = bags.features.counts
    starts = np.append(0, counts.cumsum())
    roots = np.sqrt(counts, dtype=np.float32)[:, None]
    bags_a_row = len(counts) // len(gold)

    firsts = np.concatenate([rng.permutation(np.arange(0, len(gold), BATCH)) for _ in range(epochs)])
    for step, first in enumerate(firsts.tolist()):
        rows = slice(first, first + BATCH)
        begin, end = first * bags_a_row, min(rows.stop * bags_a_row, len(counts))  # the same rows, counted in bags
        seen = bags.features.values[starts[begin] : starts[end]].astype(np.intp, copy=False)
        vectors = weights.take(seen, axis=0, mode="clip")  # all are in range, and clipping is quicker than checking
        scores = np.add.reduceat(vectors, starts[begin:end] - starts[begin]) / roots[begin:end]
        logits = scores.reshape(-1, gold.shape[1]) + offsets[rows]  # (batch, labels)
        probs = np.exp(logits - logits.max(1, keepdims=True))
        error = gold[rows] - probs / probs.sum(1, keepdims=True)  # minus the cross-entropy's gradient
        if row_weights is not None:
            error *= row_weights[rows, None].astype(np.float32)
        rate = lr * (1 - step / len(firsts))  # it falls to zero
        _add(weights, seen, counts[begin:end], error.reshape(scores.shape) * (rate / roots[begin:end]))
    return weights, bias


def _add(weights: np.ndarray, seen: np.ndarray, counts: np.ndarray, update: np.ndarray) -> None:
    """Add each bag's `update` to the weights of its features: by output or by bag, whichever takes fewer calls."""
    if weights.shape[1] <= BATCH:
        for column, change in zip(weights.T, update.T.repeat(counts, axis=1), strict=True):
            np.add.at(column, seen, change)
    else:
        for bag, change in zip(np.split(seen, counts.cumsum()), update, strict=False):
            features, times = np.unique(bag, return_counts=True)
            weights[features] += times[:, None].astype(np.float32) * change


def held_out_logits(
    bags: Bags, gold: np.ndarray, train: np.ndarray, test: np.ndarray, seed: int, epochs: int = 5
) -> np.ndarray:
    """(test rows, labels), from a fit on the rows `train`."""
    rng = np.random.RandomState(seed)
    train = rng.permutation(train)
    weights, bias = fit(bags.take(train), gold[train], rng, epochs)
    logits = []
    for rows in np.array_split(test, 1 + len(test) * gold.shape[1] // 30_000):  # a few at a time, to save memory
        some = bags.take(rows)
        scores = bag_logits(weights.take(some.features.values, axis=0), some.features.counts).reshape(len(rows), -1)
        logits.append(scores + (bias if some.absent is None else some.absent))
    return np.concatenate(logits)


def folds_by_context(contexts: np.ndarray, folds: int, seed: int) -> Iterator[np.ndarray]:
    """For each fold, which rows are held out. Labels play no part.

    `contexts` has a number from 0 for each row, which equal contexts share. With only one context, there is no fold.
    """
    fold_of = np.random.RandomState(seed).permutation(contexts.max() + 1)[contexts] % folds
    for fold in np.unique(fold_of):
        held_out = fold_of == fold
        if not held_out.all():
            yield held_out
