"""A bag of n-grams, in place of fastText: softmax regression on the words and the 2- to 4-grams of each field.

fastText averages a vector for each n-gram and applies one linear layer, which is a linear model too. Here each
n-gram holds its logits directly, so a feature costs a few bytes, and only those seen in training are stored.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from data.cli import InputError
from data.files import atomic
from data.predictions import NO_CHOICE
from data.tasks import Row
from data.tokens import Ragged, number_words
from model.bags import Bags, bag_logits, fit
from model.numbering import number_by_appearance

LONGEST = 4
CHUNK = 4096  # rows hashed at one time, which keeps the working arrays small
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


def hash_ngrams(rows: Sequence[Row], fields: Sequence[str], choices: bool, *word_rule: bool) -> Iterator[Ragged]:
    """The 64-bit hashes of a CHUNK of rows at a time: a bag for each row, or if the fields are `choices`, for each."""
    for start in range(0, len(rows), CHUNK):
        texts = [row.get(field, "") for row, field in product(rows[start : start + CHUNK], fields)]
        vocabulary, numbers = number_words(texts, *word_rule)
        yield hash_texts(Ragged(word_hashes(vocabulary)[numbers.values], numbers.counts), 1 if choices else len(fields))


def _absent(rows: Sequence[Row], choices: Sequence[str]) -> np.ndarray:
    """(rows, choices): what to add to the scores, so that a choice which a row lacks never wins."""
    return np.array([[0 if row.get(choice) else NO_CHOICE for choice in choices] for row in rows], np.float32)


def ngram_bags(rows: Sequence[Row], fields: Sequence[str], choices: bool) -> tuple[np.ndarray, np.ndarray, Bags]:
    """The different hashes in sorted order, a number for each, and the rows' n-grams as those numbers."""
    hashes, counts = map(np.concatenate, zip(*hash_ngrams(rows, fields, choices), strict=True))
    different, their_numbers, numbers = number_by_appearance(hashes)
    absent = _absent(rows, fields) if choices else None
    return different, their_numbers, Bags(Ragged(numbers, counts), len(different), absent)


def one_hot(rows: Sequence[Row], labels: Sequence[str]) -> np.ndarray:
    return np.eye(len(labels), dtype=np.float32)[[labels.index(row["label"]) for row in rows]]


def train_ngrams(
    rows: Sequence[Row],
    fields: Sequence[str],
    labels: Sequence[str] | None,
    epochs: int = 5,
    lr: float = 0.5,
    seed: int = 42,
    row_weights: np.ndarray | None = None,
    expert: np.ndarray | None = None,
) -> Ngrams:
    """With no `labels`, the fields are choices. A context would add the same to each, so it then plays no part."""
    rng = np.random.RandomState(seed)
    order = rng.permutation(len(rows))
    rows = [rows[n] for n in order]
    hashes, their_numbers, bags = ngram_bags(rows, fields, choices=not labels)
    remedy = [None if values is None else values[order] for values in (row_weights, expert)]
    weights, bias = fit(bags, one_hot(rows, labels or fields), rng, epochs, lr, *remedy)
    return Ngrams(hashes, weights.take(their_numbers, axis=0), bias, keeps_marks=True, splits_unspaced=True)


def ngram_logits(model: Ngrams, rows: Sequence[Row], fields: Sequence[str]) -> np.ndarray:
    """(rows, labels or choices). An n-gram that training never saw adds nothing."""
    choices = len(model.bias) == 1  # each gets one score
    results = []
    for bags in hash_ngrams(rows, fields, choices, bool(model.keeps_marks), bool(model.splits_unspaced)):
        wanted, which = np.unique(bags.values, return_inverse=True)  # sorted, so the search goes through the model once
        at = np.searchsorted(model.features, wanted).clip(max=len(model.features) - 1)
        is_known = model.features[at] == wanted
        vectors = model.weights[at] * is_known[:, None]
        results.append(bag_logits(vectors.take(which, axis=0), bags.counts) + model.bias)
    logits = np.concatenate(results).reshape(len(rows), -1)
    return np.where(_absent(rows, fields), NO_CHOICE, logits) if choices else logits


def save_ngrams(model: Ngrams, path: Path) -> None:
    with atomic(path) as temporary:
        save_file({name: np.atleast_1d(value) for name, value in vars(model).items()}, temporary)


def load_ngrams(path: Path) -> Ngrams:
    try:
        return Ngrams(**load_file(path))  # type: ignore[arg-type]
    except (SafetensorError, TypeError):
        raise InputError(f"{path} is damaged; train the model again") from None
