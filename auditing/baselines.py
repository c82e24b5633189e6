"""How far one gets without the context, or without reading at all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from analysis.tables import Number
from auditing.features import choice_words, rules_of_the_data
from auditing.rows import SMALL, Data, Part, checksums
from auditing.verdict import MIN_CONTEXTS
from auditing.words import chunks, number_by_high_bits
from data.predictions import NO_CHOICE
from data.tokens import Ragged
from model.bags import Bags, held_out_logits, out_of_fold
from model.ngrams import CHUNK, LONGEST, MULTIPLIER, hash_texts, word_hashes

TARGET, CONTEXT, BOTH = "n-grams, target alone", "n-grams, context alone", "n-grams, both"
CHOICES, TEXT = "n-grams, choices alone", "n-grams on the text"
# A fit makes as many epochs, from one to five, as this many rows allow. The target alone on the test rows gets most.
THOROUGH, QUICK = 1_200_000, 60_000
_MANY_LABELS = 50
_MOST_WEIGHTS = 10_000_000  # for a field, with so many labels
_FEWEST_OF_A_LABEL = 5  # in a balanced accuracy; one mistyped label would move chance from 33 to 25


@dataclass(frozen=True)
class Score:
    """One baseline on some rows."""

    accuracy: Number
    balanced: Number  # the mean over labels; in multiple choice, the accuracy again
    chance: float  # of the balanced accuracy
    error: float  # its standard error
    contexts: int

    def beats_chance(self, risk: float) -> bool:
        """By more than a point, with this `risk` of being wrong."""
        lowest = self.balanced.value + NormalDist().inv_cdf(risk) * self.error
        return self.contexts >= MIN_CONTEXTS and lowest > self.chance + 1


class Ngrams:
    """The rows' n-grams, numbered once for all the fits. These are the n-grams of train_head.py."""

    def __init__(self, data: Data, seed: int) -> None:
        self.data = data
        self.seed = seed
        # The context's n-grams decide little and are most of the memory, so they are kept for a sample of training.
        self.has_context = np.ones(len(data.rows), bool)
        if not data.in_folds:
            self.has_context[data.by_rank(data.train.rows)[QUICK:]] = False
        texts = [choice_words(data)] if data.task.choices else list(map(self._words, data.task.fields))
        self.texts = dict(zip(data.task.fields, map(self._numbered, texts), strict=False))
        self.gold = np.eye(len(data.task.labels), dtype=np.float32)[data.train.gold]

    def _words(self, field: str) -> Ragged:
        text = self.data.words[field]
        if field in self.data.task.target:
            return text
        return Ragged(text.values[self.has_context.repeat(text.counts)], text.counts * self.has_context)

    def _numbered(self, text: Ragged) -> Ragged:
        hashes = word_hashes(self.data.vocabulary)
        most = LONGEST * (len(text.values) + len(text.counts))
        grams = np.empty(most, np.uint64)  # what is not filled takes no memory
        filled, by_chunk = 0, []
        for words in chunks(text, CHUNK):
            chunk = hash_texts(Ragged(hashes[words.values], words.counts))
            grams[filled : filled + len(chunk.values)] = chunk.values
            filled += len(chunk.values)
            by_chunk.append(chunk.counts)
        grams, counts = grams[:filled], np.concatenate(by_chunk)
        grams *= MULTIPLIER  # which carries the last word into the high bits
        numbers = number_by_high_bits(grams).astype(np.int32, copy=False)
        if len(self.data.task.labels) <= _MANY_LABELS:
            return Ragged(numbers, counts)
        # Each n-gram costs a weight for each label, so keep the commonest. Every text has the end token, which stays.
        times = np.bincount(numbers)
        cut = np.sort(times)[::-1][_MOST_WEIGHTS // len(self.data.task.labels) :].max(initial=1)
        is_kept = times[numbers] > min(cut, len(counts) - 1)
        kept_counts = np.add.reduceat(is_kept, counts.cumsum() - counts, dtype=np.int64)
        return Ragged(np.unique(numbers[is_kept], return_inverse=True)[1].astype(np.int32), kept_counts)

    def _bags(self, fields: Sequence[str]) -> Bags:
        """A bag for each row, with the n-grams of these fields; in multiple choice, for each of its choices."""
        data = self.data
        if data.task.choices:
            (text,) = self.texts.values()
            return Bags(text, text.values.max() + 1, np.where(data.offered, 0, NO_CHOICE).astype(np.float32))
        if len(fields) == 1:
            return Bags(self.texts[fields[0]], self.texts[fields[0]].values.max() + 1)
        values, size = [], 0
        for field in fields:  # a word is another feature in another field
            values.append(self.texts[field].values + size)
            size = int(values[-1].max()) + 1
        counts = np.stack([self.texts[field].counts for field in fields])
        row_by_row = np.arange(counts.size).reshape(counts.shape).T.ravel()
        joined = Ragged(np.concatenate(values), counts.ravel()).take(row_by_row)
        return Bags(Ragged(joined.values, counts.sum(0)), size)

    def _epochs(self, budget: int, rows: int) -> int:
        return max(1, min(5, budget // rows // (1 + len(self.data.task.labels) // _MANY_LABELS)))

    def _untied(self, logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A tie is broken by the choices' text, or else the first place would always win it."""
        choices = self.data.task.choices
        if choices:
            texts = checksums(row[field] for row in self.data.rows_of(rows) for field in choices)
            logits = logits + 1e-5 * texts.reshape(logits.shape) / 2**32
        return logits.astype(np.float32)

    def out_of_fold(self, fields: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """Logits for training rows, each from a fit that saw neither the row nor its context."""
        order = self.data.rank[rows].argsort()  # so that the order of the file plays no part
        _, contexts = np.unique(self.data.contexts[rows[order]], return_inverse=True)
        folds = 5 if len(rows) <= 2 * SMALL or self.data.in_folds else 2
        epochs = self._epochs(QUICK, max(1, len(rows) * (folds - 1) // folds))
        logits = out_of_fold(self._bags(fields), self.gold, rows[order], contexts, self.seed, folds, epochs)
        return self._untied(logits[order.argsort()], rows)

    def on_test(self, fields: Sequence[str], among: np.ndarray) -> np.ndarray:
        """Logits for the test rows `among` all rows, from a fit on the training rows among them."""
        train, test = (part.rows[among[part.rows]] for part in (self.data.train, self.data.test))
        if self.data.in_folds:
            return self.out_of_fold(fields, train)
        is_target = tuple(fields) == self.data.task.target
        train = self.data.by_rank(train if is_target else train[self.has_context[train]])
        epochs = self._epochs(THOROUGH if is_target else QUICK, len(train))
        return self._untied(held_out_logits(self._bags(fields), self.gold, train, test, self.seed, epochs), test)


def inputs(data: Data) -> dict[str, tuple[str, ...]]:
    """The n-gram baselines, and the fields that each sees. The first is the target's."""
    task = data.task
    if task.choices or not task.context:
        return {CHOICES if task.choices else TEXT: task.target}
    return {TARGET: task.target, CONTEXT: task.context, BOTH: task.fields}


def _mean(values: np.ndarray, weights: np.ndarray, contexts: np.ndarray, centres: np.ndarray) -> tuple[Number, float]:
    """A weighted mean in percent, and its standard error. Rows of one context may err together."""
    value = round(100 * float(weights @ values), 9)
    error = 100 * math.sqrt((np.bincount(contexts, weights * (values - centres)) ** 2).sum())
    error = max(error, 150 * float(weights.max()))  # all right or all wrong on a few rows proves little
    return Number(value, None, max(0, value - 1.96 * error), min(100, value + 1.96 * error)), error


def _common_labels(counts: np.ndarray) -> np.ndarray:
    """Which labels count toward a balanced accuracy: always the two commonest."""
    second = np.sort(counts)[-2:][0]
    return counts >= max(1, min(_FEWEST_OF_A_LABEL, second))


def score(data: Data, part: Part, rows: np.ndarray, hits: np.ndarray, fair_hits: np.ndarray | None = None) -> Score:
    """`fair_hits` are the hits of the same model with the labels' base rates taken out, for the balanced accuracy."""
    gold, contexts = part.gold[rows], data.contexts[rows]
    evenly = np.full(len(rows), 1 / len(rows))
    accuracy, error = _mean(hits, evenly, contexts, hits.mean())
    if data.task.choices:
        return Score(accuracy, accuracy, 100 * float((1 / data.offered[rows].sum(1)).mean()), error, len(set(contexts)))
    fair_hits = hits if fair_hits is None else fair_hits
    counts = np.bincount(gold)
    counted = _common_labels(counts)
    weights = counted[gold] / counts[gold] / counted.sum()
    recalls = np.bincount(gold, fair_hits) / counts.clip(min=1)
    balanced, error = _mean(fair_hits, weights, contexts, recalls[gold])
    return Score(accuracy, balanced, 100 / int(counted.sum()), error, len(set(contexts)))


def classes_of(data: Data, part: Part, rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The n-grams' answers, as the part's classes. A choice with the right one's text is the right one."""
    answers = np.array([part.class_of(label) for label in data.task.labels])[logits.argmax(1)]
    for n, row in enumerate(data.rows_of(rows) if data.task.choices else ()):
        if row[data.task.choices[answers[n]]] == row[row["label"]]:
            answers[n] = part.gold[rows[n]]
    return answers


def hits_of(data: Data, part: Part, rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return classes_of(data, part, rows, logits) == part.gold[rows]


def score_logits(data: Data, part: Part, rows: np.ndarray, logits: np.ndarray) -> Score:
    hits = hits_of(data, part, rows, logits)
    if data.task.choices:
        return score(data, part, rows, hits)
    # With a rare label, the plain answer may be one label throughout, which would prove nothing.
    counts = data.train.base_rates * len(data.train.rows)
    fair = np.where(_common_labels(counts), logits - np.log(counts + 1), -np.inf)
    return score(data, part, rows, hits, hits_of(data, part, rows, fair))


def rule_scores(data: Data, rows: np.ndarray) -> dict[str, Score]:
    """The baselines that need no training, on these test rows."""
    gold = data.test.gold[rows]
    if not data.task.choices:
        commonest = int(np.bincount(gold).argmax())
        return {f"majority: always {data.test.classes[commonest]}": score(data, data.test, rows, gold == commonest)}
    scores = {}
    for rule in rules_of_the_data(data):
        picked = np.zeros(data.offered.shape)
        picked.flat[rule.units] = 1
        scores[rule.name] = score(data, data.test, rows, picked[rows, gold] / picked[rows].sum(1))  # a tie is a guess
    return scores
