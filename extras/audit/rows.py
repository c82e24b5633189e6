"""The audit's rows, divided into training and test rows, split into words, and grouped with their copies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from data.cli import InputError
from data.labels import is_right, unknown_label
from data.predictions import NO_CHOICE
from data.tasks import HANS, Row, Task
from data.tokens import Ragged, number_words
from extras.audit import groups
from extras.audit.words import fingerprints, row_by_row
from model.ngrams import MULTIPLIER, word_hashes


@dataclass(frozen=True)
class Part:
    """The training rows, or the test rows."""

    rows: np.ndarray  # their places among all the rows
    classes: tuple[str, ...]  # the task's labels, unless this part has only entailment and non-entailment
    gold: np.ndarray  # (all rows,) each one's class, and -1 outside this part
    base_rates: np.ndarray  # (classes,)

    def class_of(self, label: str) -> int:
        """The class that a label counts as, or -1."""
        if label in self.classes:
            return self.classes.index(label)
        return next((n for n, name in enumerate(self.classes) if is_right(label, name)), -1)


class Data:
    """All rows, the training rows first. With no `test` rows, those are tested in folds, and both parts are all rows.

    `is_layout` says that a choice's place in the file is no part of the task, as under --right.
    """

    def __init__(self, task: Task, train: list[Row], test: list[Row], is_layout: bool = False) -> None:
        self.task = task
        self.rows = rows = train + test
        self.in_folds = not test
        self.is_layout = is_layout
        for row, field in product(rows, task.choices):
            row.setdefault(field, "")  # the other file had more choices
        self.train = _part(rows, np.arange(len(train)), task)
        self.test = _part(rows, np.arange(len(train), len(rows)), task) if test else self.train

        self.vocabulary, numbered = number_words(row[field] for field in task.fields for row in rows)
        counts = numbered.counts.reshape(-1, len(rows))
        values = np.split(numbered.values, counts.sum(1).cumsum()[:-1])
        self.words = dict(zip(task.fields, map(Ragged, values, counts), strict=True))  # as places in the vocabulary
        self.lengths = counts.sum(0)  # (rows,) in words
        self.offered = counts[len(task.context) :].T > 0  # (rows, targets) false for a choice that a row lacks
        if task.choices:  # an empty response has no words, but is offered
            self.offered = np.array([[bool(row[field]) for field in task.choices] for row in rows])
        self.hashes = word_hashes(self.vocabulary)
        self._group_rows()

    def _group_rows(self) -> None:
        """Give each row a number that it shares with some others, for each of these:

        texts      the same words in every field
        targets    the same target
        copies     nearly the same target
        contexts   the same context; a row without one stands alone
        groups     a chain of the last two. A group stays in one fold, and counts as one in every interval.
        """
        task, hashes = self.task, self.hashes
        context, target, self.texts = np.zeros((3, len(self.rows)), np.uint64)  # equal texts get equal numbers
        for field in task.fields:
            its_prints = fingerprints(hashes, self.words[field])
            self.texts = self.texts * MULTIPLIER + its_prints
            if field in task.context:
                context = context * MULTIPLIER + its_prints
            else:
                target = target + its_prints
        ids, labels = (word_hashes([row[key] for row in self.rows]) for key in ("id", "label"))
        # A random order, whatever the file's.
        self.rank = rank = np.lexsort((ids, labels, self.texts)).argsort().astype(np.int32)

        same_target = groups.by_key(target, rank)
        exact_copies = groups.if_small(same_target, groups.MOST_COPIES, rank)
        near_copies = groups.near_copies(hashes, self.bag_of(task.target), rank)
        self.targets = exact_copies if task.choices else same_target
        self.copies = groups.if_small(near_copies, groups.MOST_COPIES, exact_copies)
        # A context that many rows share, such as "Which is true?", is a template too. So is a long chain of copies.
        most = max(groups.MOST_COPIES, len(rank) / 20)
        self.contexts = groups.if_small(groups.by_key(np.where(context, context, target), rank), most, exact_copies)
        self.groups = groups.if_small(groups.joined([self.contexts, self.copies]), most, self.contexts)

    def bag_of(self, fields: Sequence[str]) -> Ragged:
        """Each row's words in all of these fields."""
        if len(fields) == 1:
            return self.words[fields[0]]
        text = row_by_row([self.words[field] for field in fields])
        return Ragged(text.values, text.counts.reshape(-1, len(fields)).sum(1))

    def rows_of(self, places: Iterable[int]) -> list[Row]:
        return [self.rows[n] for n in places]

    def by_rank(self, places: np.ndarray) -> np.ndarray:
        return places[self.rank[places].argsort()]

    def in_training(self, keys: np.ndarray) -> np.ndarray:
        """(all rows,) whether a row is a test row whose key, such as its context, a training row has too."""
        # This is np.isin, but quicker on hashes: number the different keys, and mark those of the training rows.
        key_numbers = np.unique(keys, return_inverse=True)[1]
        is_trained = np.zeros(len(keys), bool)
        is_trained[key_numbers[self.train.rows]] = True
        return is_trained[key_numbers] & (self.train.gold < 0)

    @property
    def is_one_text(self) -> bool:
        return not (self.task.context or self.task.choices)

    def absent(self, places: np.ndarray) -> np.ndarray:
        """(places, choices) logits that keep a choice which a row lacks from winning. Labels are never absent."""
        if not self.task.choices:
            return np.zeros((len(places), 1))
        return np.where(self.offered[places], 0.0, NO_CHOICE)

    def chance(self, part: Part, places: np.ndarray) -> np.ndarray:
        """(places, classes) the chance of each answer, to one who sees nothing of the row."""
        if self.task.choices:
            return self.offered[places] / self.offered[places].sum(1, keepdims=True)
        rates = np.bincount(part.gold[places], minlength=len(part.classes)) / len(places)
        return np.broadcast_to(rates, (len(places), len(rates)))


def _part(rows: Sequence[Row], places: np.ndarray, task: Task) -> Part:
    labels = [rows[n]["label"] for n in places]
    is_two_way = "non-entailment" in set(labels) ^ set(task.labels)
    part = Part(places, HANS.labels if is_two_way else task.labels, np.full(len(rows), -1), np.zeros(0))
    number = {label: part.class_of(label) for label in set(labels)}
    part.gold[places] = [number[label] for label in labels]
    for n in places[part.gold[places] < 0]:
        raise InputError(f"{rows[n].where}: {unknown_label(rows[n]['label'], part.classes)}")
    return Part(places, part.classes, part.gold, np.bincount(part.gold[places], None, len(part.classes)) / len(places))
