"""A bag of n-grams, in place of fastText: softmax regression on the words and the 2- to 4-grams of each field.

fastText averages a vector for each n-gram and applies one linear layer, which is a linear model too. Here each
n-gram holds its logits directly, so a feature costs a few bytes, and only those seen in training are stored.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from data.cli import InputError
from data.files import atomic
from data.tasks import Row
from data.tokens import Ragged, number_words
from model.numbering import number_by_appearance

LONGEST = 4
CHUNK = 4096  # rows hashed at one time, which keeps the working arrays small
BATCH = 16
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses no bits


@dataclass(frozen=True)
class Ngrams:
    features: np.ndarray  # (features,) sorted hashes
    weights: np.ndarray  # (features, labels)
    bias: np.ndarray  # (labels,)
    keeps_marks: bool = False  # its rule for a word: whether combining marks stay in it, as they do from version 0.2
    splits_unspaced: bool = False  # and whether Thai and its like are split into letters, as from version 0.3


def word_hashes(vocabulary: Sequence[str]) -> np.ndarray:
    return np.array([zlib.crc32(word.encode()) for word in vocabulary], np.uint64)  # unlike `hash`, CRC is stable


def hash_texts(texts: Ragged, fields: int = 1) -> Ragged:
    """From the hashes of each text's words to those of each row's n-grams. A row is `fields` texts in turn."""
    # An end token closes each text, which also gives an empty one a feature.
    tokens = np.insert(texts.values, texts.counts.cumsum(), word_hashes(["</s>"]))
    lengths = texts.counts + 1
    text_of = np.arange(len(lengths)).repeat(lengths)
    room = lengths.cumsum()[text_of] - np.arange(len(tokens))  # tokens from here to the text's end
    grams = np.empty((len(tokens), LONGEST), np.uint64)  # column n: the hash of the n + 1 tokens from here on
    rolling = (text_of % fields + 1).astype(np.uint64)  # a word is another feature in another field
    for n in range(LONGEST):
        rolling = rolling * MULTIPLIER + np.roll(tokens, -n)
        grams[:, n] = rolling
    fits = np.arange(LONGEST) < room[:, None]
    counts = np.bincount(text_of // fields, np.minimum(room, LONGEST))
    return Ragged(grams[fits], counts.astype(int))


def hash_ngrams(
    rows: Sequence[Row], fields: Sequence[str], keep_marks: bool = True, split_unspaced: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The 64-bit hashes of all n-grams, row after row, and how many each row has."""
    texts: list[str] = []
    for row in rows:
        texts += [row.get(field, "") for field in fields]
    vocabulary, numbers = number_words(texts, keep_marks, split_unspaced)
    grams = hash_texts(Ragged(word_hashes(vocabulary)[numbers.values], numbers.counts), len(fields))
    return grams.values, grams.counts


def number_ngrams(rows: Sequence[Row], fields: Sequence[str]) -> tuple[np.ndarray, np.ndarray, Ragged]:
    """The different hashes in sorted order, a number for each, and each row's n-grams as those numbers."""
    chunks = (hash_ngrams(rows[start : start + CHUNK], fields) for start in range(0, len(rows), CHUNK))
    hashes, counts = map(np.concatenate, zip(*chunks, strict=True))
    features, feature_numbers, numbers = number_by_appearance(hashes)
    return features, feature_numbers, Ragged(numbers, counts)


def bag_logits(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sum each row's vectors, over the root of their number: long and short rows then learn at one rate."""
    return np.add.reduceat(vectors, counts.cumsum() - counts) / np.sqrt(counts, dtype=np.float32)[:, None]


def schedule(rows: int, epochs: int, lr: float, rng: np.random.RandomState) -> Iterator[tuple[int, int, float]]:
    """Each step's first row, the row after its last, and a learning rate that falls to zero."""
    firsts = np.concatenate([rng.permutation(np.arange(0, rows, BATCH)) for _ in range(epochs)]).tolist()
    for step, first in enumerate(firsts):
        yield first, min(first + BATCH, rows), lr * (1 - step / len(firsts))


def negative_gradient(logits: np.ndarray, gold: np.ndarray, row_weights: np.ndarray | None, batch: slice) -> np.ndarray:
    """Minus the gradient of the weighted cross-entropy by the `logits` of the rows in `batch`."""
    probs = np.exp(logits - logits.max(1, keepdims=True))
    error = gold[batch] - probs / probs.sum(1, keepdims=True)
    if row_weights is not None:
        error *= row_weights[batch, None]
    return error


def fit_bags(
    bags: Ragged,
    size: int,
    gold: np.ndarray,
    steps: Iterator[tuple[int, int, float]],
    row_weights: np.ndarray | None = None,
    expert: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Minibatch SGD on the cross-entropy -> (size, labels) weights, and the bias. `gold` is (rows, labels), one-hot.

    For the remedies, `row_weights` multiplies each row's loss, and a frozen `expert`'s logits are added to ours.
    """
    labels = gold.shape[1]
    weights = np.zeros((size, labels), np.float32)
    bias = np.log(gold.sum(0) + 1)  # the labels' base rates
    offsets = np.broadcast_to(bias, gold.shape) if expert is None else bias + expert
    starts = np.append(0, bags.counts.cumsum())
    roots = np.sqrt(bags.counts, dtype=np.float32)[:, None]
    columns = list(weights.T)
    for first, last, rate in steps:
        seen = bags.values[starts[first] : starts[last]].astype(np.intp, copy=False)  # or each use would convert it
        vectors = weights.take(seen, axis=0, mode="clip")  # all are in range, and clipping is quicker than checking
        sums = np.add.reduceat(vectors, starts[first:last] - starts[first])
        logits = sums / roots[first:last] + offsets[first:last]  # (batch, labels)
        error = negative_gradient(logits, gold, row_weights, slice(first, last))
        update = error * (rate / roots[first:last])  # (batch, labels)
        if labels <= BATCH:  # one sum, in whichever order takes the fewer calls
            for column, change in zip(columns, update.T.repeat(bags.counts[first:last], axis=1), strict=True):
                np.add.at(column, seen, change)
        else:
            for row, change in enumerate(update.astype(np.float32), first):
                numbers, times = np.unique(bags.values[starts[row] : starts[row + 1]], return_counts=True)
                weights[numbers] += times[:, None].astype(np.float32) * change
    return weights, bias


def train_ngrams(
    rows: Sequence[Row],
    fields: Sequence[str],
    labels: Sequence[str],
    epochs: int = 5,
    lr: float = 0.5,
    seed: int = 42,
    row_weights: np.ndarray | None = None,
    expert: np.ndarray | None = None,
) -> Ngrams:
    rng = np.random.RandomState(seed)
    order = rng.permutation(len(rows))
    rows = [rows[n] for n in order]
    features, feature_numbers, bags = number_ngrams(rows, fields)
    gold = np.eye(len(labels), dtype=np.float32)[[labels.index(row["label"]) for row in rows]]
    remedy = [None if values is None else values[order].astype(np.float32) for values in (row_weights, expert)]
    weights, bias = fit_bags(bags, len(features), gold, schedule(len(rows), epochs, lr, rng), *remedy)
    return Ngrams(features, weights.take(feature_numbers, axis=0), bias, keeps_marks=True, splits_unspaced=True)


def ngram_logits(model: Ngrams, rows: Sequence[Row], fields: Sequence[str]) -> np.ndarray:
    """(rows, labels). An n-gram that training never saw adds nothing."""
    results = []
    for start in range(0, len(rows), CHUNK):
        hashes, counts = hash_ngrams(
            rows[start : start + CHUNK], fields, bool(model.keeps_marks), bool(model.splits_unspaced)
        )
        wanted, which = np.unique(hashes, return_inverse=True)  # sorted, so the search goes through the model once
        at = np.searchsorted(model.features, wanted).clip(max=len(model.features) - 1)
        is_known = model.features[at] == wanted
        vectors = model.weights[at] * is_known[:, None]
        results.append(bag_logits(vectors.take(which, axis=0), counts) + model.bias)
    return np.concatenate(results)


def save_ngrams(model: Ngrams, path: Path) -> None:
    with atomic(path) as temporary:
        save_file({name: np.atleast_1d(value) for name, value in vars(model).items()}, temporary)


def load_ngrams(path: Path) -> Ngrams:
    try:
        stored = load_file(path)
        word_rule = bool(stored.get("keeps_marks")), bool(stored.get("splits_unspaced"))
        return Ngrams(stored["features"], stored["weights"], stored["bias"], *word_rule)
    except (SafetensorError, KeyError):
        raise InputError(f"{path} is damaged; train the model again") from None
