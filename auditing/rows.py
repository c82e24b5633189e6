"""The user's rows, checked, divided into training and test rows, and split into words once."""

import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from auditing.python_tables import python_records
from auditing.words import chunks
from data.cli import InputError
from data.formats.records import as_rows
from data.labels import is_right, unknown_label
from data.reader import check_rows, fields_to_read, read_task
from data.sampling import split_by_context, stable_hash
from data.tasks import HANS, OWN_NAMES, Row, Task, offered, with_labels
from data.tokens import Ragged, number_words
from model.ngrams import CHUNK, MULTIPLIER, word_hashes

SMALL = 5000  # rows; a lone file of no more is audited in folds
ORDERED = "#ordered"  # ends the id of a row whose choices the audit has put in another order
_MOST_TWINS = 10  # more rows than this with the same choices, such as Yes and No, are no twins
Rows = str | os.PathLike[str] | Iterable[Any]  # a path, several paths, a table, or dicts


@cache
def _class_among(classes: tuple[str, ...], label: str) -> int:
    return next((n for n, name in enumerate(classes) if is_right(label, name)), -1)


@dataclass(frozen=True)
class Part:
    """The training rows, or the test rows."""

    rows: np.ndarray  # their places among all the rows
    classes: tuple[str, ...]  # the task's labels, unless this part has only entailment and non-entailment
    gold: np.ndarray  # (all rows,) each one's class, and -1 outside this part
    base_rates: np.ndarray  # (classes,)

    def class_of(self, label: str) -> int:
        """The class that a label counts as, or -1."""
        return _class_among(self.classes, label)


@dataclass(frozen=True)
class Data:
    task: Task
    rows: list[Row]
    train: Part
    test: Part
    in_folds: bool  # then both parts are all the rows
    contexts: np.ndarray  # (rows,) equal contexts share a number, and so do twins
    vocabulary: list[str]
    words: dict[str, Ragged]  # by field: each row's words, as places in the vocabulary
    offered: np.ndarray  # (rows, targets) false for a choice that a row lacks
    lengths: np.ndarray  # (rows,) in characters, over all fields

    def rows_of(self, places: Iterable[int]) -> list[Row]:
        return [self.rows[n] for n in places]

    @cached_property
    def rank(self) -> np.ndarray:
        """(rows,) a random order that depends on the rows' content, and not on their order in the file."""
        ids, labels = (checksums(map(itemgetter(key), self.rows)) for key in ("id", "label"))
        return np.lexsort([ids, labels, self.fingerprint(self.task.fields)]).argsort()

    @cached_property
    def _fingerprints(self) -> dict[str, np.ndarray]:
        hashes = word_hashes(self.vocabulary)
        by_chunk = {
            field: [_fingerprints_of(hashes, x) for x in chunks(text, CHUNK)] for field, text in self.words.items()
        }
        return {field: np.concatenate(parts) for field, parts in by_chunk.items()}

    def fingerprint(self, fields: Sequence[str], in_any_order: bool = False) -> np.ndarray:
        """(rows,) a random-looking number, which rows share if these fields have the same words."""
        total = np.zeros(len(self.rows), np.uint64)
        for field in fields:
            total = (total if in_any_order else total * MULTIPLIER) + self._fingerprints[field]
        return total

    @cached_property
    def targets(self) -> np.ndarray:
        """(rows,) equal targets share a number. So do twins: questions with the same choices."""
        texts = self.fingerprint(self.task.target, in_any_order=bool(self.task.choices))
        _, first, which = np.unique(texts, return_index=True, return_inverse=True)
        numbers = first[which]
        if self.task.choices:
            return np.where(np.bincount(numbers)[numbers] > _MOST_TWINS, np.arange(len(numbers)), numbers)
        return numbers

    @property
    def is_ordered(self) -> bool:
        return self.rows[-1]["id"].endswith(ORDERED)

    @cached_property
    def label_never_varies(self) -> bool:
        return bool(self.task.choices) and is_always_right(self.rows) is not None

    @cached_property
    def _sums(self) -> np.ndarray:
        return np.zeros(len(self.rows))

    def crowding(self, residuals: np.ndarray, rows: np.ndarray) -> float:
        """`tails.design_effect`, by contexts or by targets, whichever is larger. It is called too often to sort."""
        largest = own = max(float(residuals @ residuals), 1e-12)
        for groups in (self.contexts[rows], self.targets[rows]):
            np.add.at(self._sums, groups, residuals)
            largest = max(largest, float(residuals @ self._sums[groups]))
            self._sums[groups] = 0
        return largest / own

    def by_rank(self, places: np.ndarray) -> np.ndarray:
        return places[self.rank[places].argsort()]


def _fingerprints_of(hashes: np.ndarray, texts: Ragged) -> np.ndarray:
    """The sum over a text's words, of each word mixed with its place."""
    starts = texts.counts.cumsum() - texts.counts
    places = np.arange(len(texts.values)) - starts.repeat(texts.counts)
    mixed = (hashes[texts.values] + (places.astype(np.uint64) << 32)) * MULTIPLIER
    mixed = (mixed ^ (mixed >> 29)) * MULTIPLIER
    totals = np.append(np.uint64(0), mixed.cumsum())
    return totals[starts + texts.counts] - totals[starts]


def checksums(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.uint32)


def paths_of(source: Any) -> list[Path]:
    """None at all, for rows that are given in Python."""
    several = source if isinstance(source, list | tuple) else [source]
    return [Path(path) for path in several] if all(isinstance(path, str | os.PathLike) for path in several) else []


def name_of(source: Rows, role: str) -> str:
    return ", ".join(map(str, paths_of(source))) or role


def read_both(
    train: Rows,
    test: Rows | None,
    task: Task,
    label_map: Mapping[str, str],
    columns: Sequence[str],
    right: str | None,
    also: Sequence[str],
) -> tuple[Task, list[Row], list[Row]]:
    """The task with its labels, the training rows and the test rows. The options are those of `read_task`."""

    def read(source: Rows, task: Task, name: str) -> tuple[Task, list[Row]]:
        if paths_of(source):
            return read_task(paths_of(source), task, label_map, True, columns, right, also)
        rows = as_rows(python_records(source, name), *fields_to_read(task, not right, also))
        return check_rows(rows, task, label_map, True, right, name)

    task, train_rows = read(train, task, "train")
    task = with_labels(task, train_rows, Path(name_of(train, "train")))
    if test is None:
        return task, train_rows, []
    # The test labels are checked here, since they may be two-way where training's are three-way.
    unchecked = replace(task, labels=task.choices)
    widened, test_rows = read(test, unchecked, "test")
    if task.choices:
        return widened, train_rows, test_rows
    for row in test_rows:
        if not any(is_right(label, row["label"]) or is_right(row["label"], label) for label in task.labels):
            raise InputError(f"{row.where}: {unknown_label(row['label'], task.labels)}")
    return task, train_rows, test_rows


def is_always_right(rows: Sequence[Row]) -> str | None:
    """The choice that is right in every row, as with chosen and rejected, if there is one."""
    labels = {row["label"] for row in rows}
    return labels.pop() if len(labels) == 1 and len(rows) >= 10 else None


def moves(row: Row, task: Task) -> dict[str, str]:
    """Where `in_order_of_id` puts each of a row's choices."""
    fields = offered(row, task.choices)
    own_id = row["id"].removesuffix(ORDERED)
    return dict(zip(fields, sorted(fields, key=lambda field: stable_hash(own_id, field)), strict=True))


def in_order_of_id(row: Row, task: Task) -> Row:
    """The row with its choices in an order that its id decides, so that a place says nothing of the answer."""
    moved_to = moves(row, task)
    changes = {new: row[old] for old, new in moved_to.items()}
    ordered = row.replaced(changes | {"id": row["id"] + ORDERED, "label": moved_to[row["label"]]})
    ordered.pop(OWN_NAMES, None)
    return ordered


def fifth_aside(rows: list[Row], task: Task, seed: int) -> tuple[list[Row], list[Row]]:
    rest, fifth = split_by_context(rows, task, max(1, len(rows) // 5), seed)
    if not fifth:
        raise InputError(f"{rows[0].where}: every row has the same context; name the field that varies with --context")
    return rest, fifth


def _part(rows: Sequence[Row], places: np.ndarray, task: Task) -> Part:
    labels = [rows[n]["label"] for n in places]
    is_two_way = "non-entailment" in {*labels, *task.labels} and not (
        "non-entailment" in task.labels and set(labels) <= set(task.labels)
    )
    classes = HANS.labels if is_two_way else task.labels
    number = {}
    for label in set(labels):
        matches = [n for n, name in enumerate(classes) if is_right(label, name)]
        if not matches:
            raise InputError(f"{rows[places[labels.index(label)]].where}: {unknown_label(label, classes)}")
        number[label] = classes.index(label) if label in classes else matches[0]
    gold = np.full(len(rows), -1)
    gold[places] = [number[label] for label in labels]
    return Part(places, classes, gold, np.bincount(gold[places], minlength=len(classes)) / len(places))


def prepare(task: Task, train: list[Row], test: list[Row]) -> Data:
    """With no `test` rows, the training rows are tested in folds."""
    rows = train + test
    for row, field in product(rows, task.choices):
        row.setdefault(field, "")  # the other file had more choices
    train_part = _part(rows, np.arange(len(train)), task)
    test_part = _part(rows, np.arange(len(train), len(rows)), task) if test else train_part

    vocabulary, numbered = number_words(row[field] for field in task.fields for row in rows)
    ends = numbered.counts.reshape(-1, len(rows)).sum(1).cumsum()
    by_field = zip(np.split(numbered.values, ends[:-1]), numbered.counts.reshape(-1, len(rows)), strict=True)
    words = {field: Ragged(*arrays) for field, arrays in zip(task.fields, by_field, strict=True)}
    has = np.stack([words[field].counts > 0 for field in task.target], axis=1)
    lengths = np.sum([[len(row[field]) for row in rows] for field in task.fields], axis=0)
    data = Data(task, rows, train_part, test_part, not test, np.zeros(len(rows), int), vocabulary, words, has, lengths)
    context = data.fingerprint(task.context)
    context = np.where(context, context, data.fingerprint(task.target))  # a row without one stands alone
    contexts = np.unique(context, return_inverse=True)[1]
    data.contexts[:] = _in_order_of_rank(data, [contexts, data.targets] if task.choices else [contexts])
    return data


def _in_order_of_rank(data: Data, groupings: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each row, which rows share if any of the groupings joins them."""
    first = data.rank
    while True:
        before = first
        for groups in groupings:
            lowest = np.full(groups.max() + 1, len(groups))
            np.minimum.at(lowest, groups, first)
            first = lowest[groups]
        if np.array_equal(first, before):
            return np.unique(first, return_inverse=True)[1]
