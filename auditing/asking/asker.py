"""Asking a model that the audit can call: a function, one of our runs, or a published classifier."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditing.asking.cache import Cache, text_key
from auditing.asking.reading import Answers, Reader
from auditing.rows import Data
from data.cli import InputError, note, progress_bar
from data.formats.choices import spread_list
from data.labels import is_right, plain_name
from data.predictions import predict_rows
from data.tasks import Row, Task, offered
from running.predictor import load_scorer
from running.saved import open_model, unnamed_labels

Function = Callable[[list[dict[str, Any]]], Iterable[Any]]


def as_shown(row: Row, task: Task) -> dict[str, Any]:
    """What a model may see of a row: its id and its text, in the user's own fields, and never the gold label."""
    shown = {key: row[key] for key in ("id", *task.context)}
    if task.choice_list:
        return shown | {task.choice_list: [row[field] for field in offered(row, task.target)]}
    return shown | {field: row[field] for field in task.target}


_FIRST_CHECK = 8  # answers. If none of so many can be read, no more are asked for.


def saved_model(name: str, data: Data, maps: Sequence[Mapping[str, str]], device: str, precision: str) -> Function:
    """A run or a published classifier, as a function. `maps` are --label-map and --prediction-map."""
    saved = open_model(name, *maps)
    if saved.task.multiple_choice != data.task.multiple_choice:
        raise InputError(f"{name} and this data differ in kind: only one of them is multiple choice")
    labels = data.task.choices or tuple(map(plain_name, saved.labels))
    for gold, row in {row["label"]: row for row in reversed(data.rows_of(data.test.rows))}.items():
        if not any(is_right(label, gold) or is_right(gold, label) for label in labels):
            cause = f"{row.where}: {name} has no label {gold!r}, only {', '.join(labels)}; see --prediction-map"
            raise InputError(unnamed_labels(saved, data.task.labels) or cause)
    if saved.kind == "ngrams" and {device, precision} != {"auto"}:
        note("--device and --precision have no effect with the n-grams")
    scorer = load_scorer(saved, data.task, device, precision)

    def predict(shown: list[dict[str, Any]]) -> list[Row]:
        rows = [Row(row, f"the row {row['id']!r}") for row in shown]
        for row in rows if data.task.choice_list else ():
            spread_list(row, data.task.choice_list)
        return predict_rows(scorer, rows, labels)

    return predict


@dataclass
class Asker:
    """Asks one model, in batches. `names` renames its labels, and `labels` is the order of a row of its scores."""

    data: Data
    name: str
    function: Function
    batch_size: int
    names: Mapping[str, str]
    labels: Sequence[str] = ()
    cache: Cache | None = None
    reader: Reader | None = None  # once the test rows are answered

    def test(self, rows: list[Row]) -> tuple[Answers, list[str]]:
        """The answers to the test rows, and any warning about them."""
        given = self._given(rows)
        self.reader = Reader(self.data, self.names, self.labels, given, rows)
        answers = self.reader.read(given, rows)
        return answers, self.reader.check(given, answers, self.name)

    def ask(self, rows: list[Row]) -> Answers:
        """Trials go host by host, so that a model which stops answering leaves some hosts whole."""
        assert self.reader
        turn: dict[str, int] = {}
        order = np.argsort([turn.setdefault(getattr(row, "host", ""), len(turn)) for row in rows], kind="stable")
        given = self._given([rows[n] for n in order])
        return self.reader.read([given[n] for n in order.argsort()], rows)

    def _given(self, rows: list[Row]) -> list[Any]:
        shown = [as_shown(row, self.data.task) for row in rows]
        keys: list[Any] = list(map(text_key, shown)) if self.cache else list(range(len(rows)))
        known = self._cached(keys, rows)
        first_with: dict[Any, int] = {}
        to_ask = [n for n, key in enumerate(keys) if key not in known and first_with.setdefault(key, n) == n]
        is_checked = bool(self.reader or known)
        with progress_bar(None, f"asking {self.name}", len(to_ask), "row") as bar:
            for start in range(0, len(to_ask), self.batch_size):
                batch = to_ask[start : start + self.batch_size]
                known |= zip([keys[n] for n in batch], self._batch([shown[n] for n in batch]), strict=True)
                bar.update(len(batch))
                if not is_checked:
                    so_far = to_ask[: start + len(batch)]
                    is_checked = self._check_form([known[keys[n]] for n in so_far], [rows[n] for n in so_far])
        return [known[key] for key in keys]

    def _cached(self, keys: list[str], rows: list[Row]) -> dict[Any, Any]:
        """Only an answer that can be read counts as known. So an error in words is asked again."""
        stored = self.cache.answers if self.cache else {}
        found = [n for n, key in enumerate(keys) if key in stored]
        given, their_rows = [stored[keys[n]] for n in found], [rows[n] for n in found]
        reader = self.reader or Reader(self.data, self.names, self.labels, given, their_rows)
        classes = reader.read(given, their_rows).classes[0]
        return {
            keys[n]: stored[keys[n]]
            for n, x in zip(found, classes, strict=True)
            if x >= 0 or reader.convention.is_undecided
        }

    def _batch(self, shown: list[dict[str, Any]]) -> list[Any]:
        given: list[Any] = []
        try:
            returned = self.function([dict(row) for row in shown])
            if not isinstance(returned, str | Mapping) and np.iterable(returned):
                for answer in returned:  # a generator may fail half way
                    given.append(answer)
            elif len(shown) == 1 and isinstance(returned, Mapping):  # as some pipelines answer a list of one
                given.append(returned)
            if len(given) != len(shown):
                given.clear()  # which rows they answer is unknown
                cause = f"{self.name} was given {len(shown)} rows, and returned {str(returned)[:60]!r}"
                raise InputError(f"{cause}; it must return a list with one answer for each row")
        finally:
            if self.cache:
                self.cache.add(zip(shown, given, strict=False))
        return given

    def _check_form(self, given: list[Any], rows: list[Row]) -> bool:
        """Whether these first answers show that the rest are worth asking for."""
        reader = Reader(self.data, self.names, self.labels, given, rows)
        if reader.convention.is_undecided or (reader.read(given, rows).classes >= 0).any():
            return True
        if len(rows) >= _FIRST_CHECK:
            raise InputError(reader.why_unread(given, rows, self.name))
        return False
