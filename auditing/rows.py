"""Step 1: the user's rows, checked, divided into training and test rows, and split into words once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from data.cli import InputError
from data.labels import is_right, unknown_label
from data.reader import check_rows, read_task
from data.sampling import context_numbers, split_by_context
from data.tasks import HANS, Row, Task, with_labels
from data.tokens import Ragged, number_words

SMALL = 5000  # rows; a lone file of no more is audited in folds
Rows = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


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
    contexts: np.ndarray  # (rows,) equal contexts share a number
    vocabulary: list[str]
    words: dict[str, Ragged]  # by field: each row's words, as places in the vocabulary
    offered: np.ndarray  # (rows, targets) false for a choice that a row lacks
    lengths: np.ndarray  # (rows,) in characters, over all fields

    def rows_of(self, places: Iterable[int]) -> list[Row]:
        return [self.rows[n] for n in places]


def _plain(value: Any) -> Any:
    """A cell of a pandas or numpy table as Python's own value."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def name_of(source: Rows, role: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else role


def _read(source: Any, role: str, task: Task, label_map: Mapping[str, str], labelled: bool) -> tuple[Task, list[Row]]:
    if isinstance(source, str | os.PathLike):
        return read_task(Path(source), task, label_map, labelled)
    if hasattr(source, "iloc"):  # a pandas table would give its column names
        source = source.to_dict("records")
    records = list(source) if isinstance(source, Iterable) else []
    if not records or not all(isinstance(record, Mapping) for record in records):
        raise InputError(f"{role} must be a path, a table, or a list with a dict for each example")
    rows = []
    for n, record in enumerate(records):
        rows.append(Row({str(key): _plain(value) for key, value in record.items()}, f"{role}, row {n}"))
    return check_rows(rows, task, label_map, labelled, role)


def read_both(
    train: Rows, test: Rows | None, task: Task, label_map: Mapping[str, str]
) -> tuple[Task, list[Row], list[Row]]:
    task, train_rows = _read(train, "train", task, label_map, labelled=True)
    task = with_labels(task, train_rows, Path(name_of(train, "train")))
    if test is None:
        return task, train_rows, []
    # The test labels are checked here, since they may be two-way where training's are three-way.
    unchecked = task if task.multiple_choice else replace(task, labels=())
    widened, test_rows = _read(test, "test", unchecked, label_map, labelled=True)
    if task.multiple_choice:
        return widened, train_rows, test_rows
    for row in test_rows:
        if not any(is_right(label, row["label"]) or is_right(row["label"], label) for label in task.labels):
            raise InputError(f"{row.where}: {unknown_label(row['label'], task.labels)}")
    return task, train_rows, test_rows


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
    for row in rows if task.multiple_choice else ():
        for field in task.target:
            row.setdefault(field, "")  # the other file had more choices
    train_part = _part(rows, np.arange(len(train)), task)
    test_part = _part(rows, np.arange(len(train), len(rows)), task) if test else train_part

    texts: list[str] = []
    for field in task.fields:
        texts += [row[field] for row in rows]
    vocabulary, numbered = number_words(texts)
    words = {}
    for n, field in enumerate(task.fields):
        words[field] = numbered.take(np.arange(len(rows)) + n * len(rows))
    offered = np.stack([words[field].counts > 0 for field in task.target], axis=1)
    lengths = np.fromiter(map(len, texts), int).reshape(-1, len(rows)).sum(0)
    contexts = context_numbers(rows, task)
    return Data(task, rows, train_part, test_part, not test, contexts, vocabulary, words, offered, lengths)
