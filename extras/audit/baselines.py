"""What is fitted on the training rows: n-grams on parts of the input, and in multiple choice the choices' shape."""

from collections.abc import Sequence

import numpy as np

from data.predictions import log_softmax
from data.tokens import Ragged
from extras.audit.features import CHOICE, words_by_unit
from extras.audit.regression import fit_slopes
from extras.audit.rows import Data
from extras.audit.shape import Measure, shape_inputs
from extras.audit.words import chunks, number_by_high_bits, row_by_row
from model.bags import Bags, folds_by_context, held_out_logits
from model.ngrams import LONGEST, MULTIPLIER, hash_texts

SMALL = 5000  # rows
# A fit makes as many epochs, from one to five, as this many rows allow. The target alone on the test rows gets most.
_THOROUGH, _QUICK = 1_200_000, 60_000
_MANY_LABELS = 50
_MOST_WEIGHTS = 10_000_000  # for a field, with so many labels


class Baselines:
    """The rows' n-grams, numbered once for all the fits. These are the n-grams of train_head.py."""

    def __init__(self, data: Data, measures: list[Measure], seed: int) -> None:
        self.data = data
        self.seed = seed
        self.gold = np.eye(len(data.task.labels), dtype=np.float32)[data.train.gold]
        self.shape = shape_inputs(data, measures) if measures else None
        # The context's n-grams decide little and are most of the memory, so they are kept for a sample of training.
        self.has_context = np.ones(len(data.rows), bool)
        if not data.in_folds:
            self.has_context[data.by_rank(data.train.rows)[_QUICK:]] = False
        self._known: dict[str, Ragged] = {}

    def _ngrams(self, field: str) -> Ragged:
        """They are numbered at their first use, so that the context's take no memory during the largest fit."""
        if field not in self._known:
            text = words_by_unit(self.data)[field]
            if field in self.data.task.context:
                text = Ragged(text.values[self.has_context.repeat(text.counts)], text.counts * self.has_context)
            self._known[field] = self._numbered(text)
        return self._known[field]

    def _numbered(self, text: Ragged) -> Ragged:
        grams = np.empty(LONGEST * (len(text.values) + len(text.counts)), np.uint64)  # what stays unfilled is free
        filled, by_chunk = 0, []
        for words in chunks(text):
            chunk = hash_texts(Ragged(self.data.hashes[words.values], words.counts))
            grams[filled : filled + len(chunk.values)] = chunk.values
            filled += len(chunk.values)
            by_chunk.append(chunk.counts)
        grams, counts = grams[:filled], np.concatenate(by_chunk)
        grams *= MULTIPLIER  # which carries the last word into the high bits
        numbers = number_by_high_bits(grams)
        labels = len(self.data.task.labels)
        if labels <= _MANY_LABELS:
            return Ragged(numbers, counts)
        # Each n-gram costs a weight for each label, so keep the commonest. Every text has the end token, which stays.
        times = np.bincount(numbers)
        cut = np.sort(times)[::-1][_MOST_WEIGHTS // labels :].max(initial=1)
        is_kept = times[numbers] > min(cut, len(counts) - 1)
        kept_counts = np.add.reduceat(is_kept, counts.cumsum() - counts, dtype=np.int64)
        return Ragged(np.unique(numbers[is_kept], return_inverse=True)[1].astype(np.int32), kept_counts)

    def _bags(self, fields: Sequence[str]) -> Bags:
        """A bag for each row, with the n-grams of these fields; in multiple choice, for each of its choices."""
        data = self.data
        if data.task.choices:
            text = self._ngrams(CHOICE)
            return Bags(text, text.values.max() + 1, data.absent(np.arange(len(data.rows))).astype(np.float32))
        text, *others = map(self._ngrams, fields)
        for other in others:  # a word is another feature in another field
            both = row_by_row([text, Ragged(other.values + text.values.max() + 1, other.counts)])
            text = Ragged(both.values, text.counts + other.counts)
        return Bags(text, text.values.max() + 1)

    def _fitted(self, fields: Sequence[str], train: np.ndarray, test: np.ndarray, budget: int) -> np.ndarray:
        """(test rows, labels, inputs): log-probabilities from the n-grams, and for choices from the shape too."""
        data = self.data
        train = data.by_rank(train)  # so that the order of the file plays no part
        epochs = max(1, min(5, budget // len(train) // (1 + len(data.task.labels) // _MANY_LABELS)))
        logits = [held_out_logits(self._bags(fields), self.gold, train, test, self.seed, epochs)]
        if self.shape is not None:
            train = train[:SMALL]  # which is plenty for two dozen slopes
            slopes, _, _ = fit_slopes(self.shape[train], data.train.gold[train], data.absent(train))
            logits.append(self.shape[test] @ slopes + data.absent(test))
        return np.stack([log_softmax(x) for x in logits], 2, dtype=np.float32)

    def in_folds(self, fields: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """`_fitted` for training rows, each from a fit that saw no row of its group."""
        folds = 5 if len(rows) <= 2 * SMALL or self.data.in_folds else 2
        groups = np.unique(self.data.groups[rows], return_inverse=True)[1]
        result = np.zeros((len(rows), self.gold.shape[1], 1 + bool(self.data.task.choices)), np.float32)
        for held_out in folds_by_context(groups, folds, self.seed):
            result[held_out] = self._fitted(fields, rows[~held_out], rows[held_out], _QUICK)
        return result

    def on_test(self, fields: Sequence[str], among: np.ndarray) -> np.ndarray:
        """`_fitted` for the test rows `among` all rows, by the test's classes, from the training rows among them."""
        data = self.data
        train, test = (part.rows[among[part.rows]] for part in (data.train, data.test))
        if data.in_folds:
            return self.in_folds(fields, train)
        if tuple(fields) == data.task.target:
            result = self._fitted(fields, train, test, _THOROUGH)
        else:
            result = self._fitted(fields, train[self.has_context[train]], test, _QUICK)
        if data.test.classes == data.task.labels:
            return result
        classes = np.array([data.test.class_of(label) for label in data.task.labels])
        return np.stack([np.logaddexp.reduce(result[:, classes == n], 1) for n in range(len(data.test.classes))], 1)
