"""A bag of n-grams, in place of fastText: softmax regression on the words and the 2- to 4-grams of each field.

fastText averages a vector for each n-gram and applies one linear layer, which is a linear model too. Here each
n-gram holds its logits directly, so a feature costs a few bytes, and only those seen in training are stored.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from data.cli import InputError
from data.files import atomic
from data.perturb import words
from data.reader import Row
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


def hash_ngrams(rows: Sequence[Row], fields: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The 64-bit hashes of all n-grams, row after row, and how many each row has. Unlike `hash`, CRC is stable."""
    ids: dict[str, int] = defaultdict(lambda: len(ids))
    tokens, lengths = [], []
    for row in rows:
        for field in fields:
            sentence = [*words(row[field]), "</s>"]  # the end token also gives an empty row a feature
            tokens += [ids[word] for word in sentence]
            lengths.append(len(sentence))
    word_hash = np.array([zlib.crc32(word.encode()) for word in ids], np.uint64)[tokens]
    sentence_of = np.repeat(np.arange(len(lengths)), lengths)
    room = np.cumsum(lengths)[sentence_of] - np.arange(len(tokens))  # words from here to the sentence's end
    grams = np.empty((len(tokens), LONGEST), np.uint64)
    rolling = (sentence_of % len(fields) + 1).astype(np.uint64)  # a word is another feature in another field
    for n in range(LONGEST):
        rolling = grams[:, n] = rolling * MULTIPLIER + np.roll(word_hash, -n)
    fits = np.arange(LONGEST) < room[:, None]
    return grams[fits], np.bincount(sentence_of // len(fields), np.minimum(room, LONGEST)).astype(int)


def bag_logits(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sum each row's vectors, over the root of their number: long and short rows then learn at one rate."""
    return np.add.reduceat(vectors, counts.cumsum() - counts) / np.sqrt(counts, dtype=np.float32)[:, None]


def train_ngrams(
    rows: Sequence[Row], fields: Sequence[str], labels: Sequence[str], epochs: int = 5, lr: float = 0.5, seed: int = 42
) -> Ngrams:
    """Minibatch SGD on the cross-entropy, at a rate that falls to zero."""
    rng = np.random.RandomState(seed)
    rows = [rows[n] for n in rng.permutation(len(rows))]
    chunks = (hash_ngrams(rows[start : start + CHUNK], fields) for start in range(0, len(rows), CHUNK))
    hashes, counts = map(np.concatenate, zip(*chunks, strict=True))
    features, feature_numbers, numbers = number_by_appearance(hashes)
    starts = np.concatenate([[0], counts.cumsum()])
    gold = np.eye(len(labels), dtype=np.float32)[[labels.index(row["label"]) for row in rows]]
    weights = np.zeros((len(features), len(labels)), np.float32)
    bias = np.log(gold.sum(0) + 1)  # start from the labels' base rates
    schedule = np.concatenate([rng.permutation(np.arange(0, len(rows), BATCH)) for _ in range(epochs)])
    for step, first in enumerate(schedule):
        last = min(first + BATCH, len(rows))
        seen, n = numbers[starts[first] : starts[last]], counts[first:last]
        logits = bag_logits(weights.take(seen, axis=0), n) + bias
        probs = np.exp(logits - logits.max(1, keepdims=True))
        error = gold[first:last] - probs / probs.sum(1, keepdims=True)
        update = error * (lr * (1 - step / len(schedule)) / np.sqrt(n, dtype=np.float32))[:, None]
        for label in range(len(labels)):
            np.add.at(weights[:, label], seen, update[:, label].repeat(n))
    return Ngrams(features, weights.take(feature_numbers, axis=0), bias)


def ngram_logits(model: Ngrams, rows: Sequence[Row], fields: Sequence[str]) -> np.ndarray:
    """(rows, labels). An n-gram that training never saw adds nothing."""
    results = []
    for start in range(0, len(rows), CHUNK):
        hashes, counts = hash_ngrams(rows[start : start + CHUNK], fields)
        wanted, which = np.unique(hashes, return_inverse=True)  # sorted, so the search goes through the model once
        at = np.searchsorted(model.features, wanted).clip(max=len(model.features) - 1)
        vectors = model.weights[at] * (model.features[at] == wanted)[:, None]
        results.append(bag_logits(vectors.take(which, axis=0), counts) + model.bias)
    return np.concatenate(results)


def save_ngrams(model: Ngrams, path: Path) -> None:
    with atomic(path) as temporary:
        save_file(vars(model), temporary)


def load_ngrams(path: Path) -> Ngrams:
    try:
        return Ngrams(**load_file(path))
    except (SafetensorError, TypeError):
        raise InputError(f"{path} is damaged; train the model again") from None
