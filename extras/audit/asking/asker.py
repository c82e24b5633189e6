"""Asking a model that the audit can call, in batches, and through a cache if there is one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from data.cli import InputError, progress_bar
from data.tasks import Row, Task, offered
from extras.audit.asking.cache import Cache, text_key
from extras.audit.asking.probes import TEST
from extras.audit.asking.reading import Answers, Options, Reader
from extras.audit.evidence import FEWEST_ROWS, Estimate, standard_error
from extras.audit.rows import Data

Function = Callable[[list[dict[str, Any]]], Iterable[Any]]
_CHECKED_ROWS = 32  # of a cache


def as_shown(row: Row, task: Task) -> dict[str, Any]:
    """What a model may see of a row: its id and its text, in the user's own fields, and never the gold label."""
    shown = {key: row[key] for key in ("id", *task.context)}
    if task.choice_list:
        return shown | {task.choice_list: [row[field] for field in offered(row, task.target)]}
    return shown | {field: row[field] for field in task.target}


@dataclass
class Asker:
    data: Data
    name: str
    function: Function
    batch_size: int
    options: Options
    cache: Cache | None = None

    def answers_to(self, asked: Mapping[str, list[Row]]) -> dict[str, Answers]:
        """Its answers to the test rows and to each kind of probe."""
        given = self._given(asked[TEST], None)
        reader = Reader(self.data, self.options, given, asked[TEST])
        answers = {TEST: reader.read(given, asked[TEST])}
        reader.check(given, answers[TEST], self.name)
        for kind, rows in asked.items():
            if kind != TEST:
                answers[kind] = reader.read(self._given(rows, reader), rows)
        return answers

    def _given(self, rows: list[Row], reader: Reader | None) -> list[Any]:
        """What it says of each row, unread. There is no `reader` until the test rows are answered."""
        shown = [as_shown(row, self.data.task) for row in rows]
        keys = [text_key(row) if self.cache else row["id"] for row in shown]
        known = self._cached(keys, rows, reader)
        to_ask = list({key: n for n, key in enumerate(keys) if key not in known}.values())
        looks_readable = bool(reader or known)
        with progress_bar(None, f"asking {self.name}", len(to_ask), "row") as bar:
            for start in range(0, len(to_ask), self.batch_size):
                batch = to_ask[start : start + self.batch_size]
                given: list[Any] = []
                try:
                    given.extend(self._ask([shown[n] for n in batch]))
                finally:  # a generator may fail half way
                    if self.cache:
                        self.cache.add(zip([shown[n] for n in batch], given[: len(batch)], strict=False))
                known |= zip([keys[n] for n in batch], given, strict=True)
                bar.update(len(batch))
                if not looks_readable and len(known) >= FEWEST_ROWS:
                    self._check_form(list(known.values()), [rows[n] for n in to_ask[: len(known)]])
                    looks_readable = True
        return [known[key] for key in keys]

    def _ask(self, shown: list[dict[str, Any]]) -> Iterator[Any]:
        returned: Any = self.function([dict(row) for row in shown])
        if isinstance(returned, Mapping) and len(shown) == 1:  # as some pipelines answer a list of one
            returned = [returned]
        is_a_list = np.iterable(returned) and not isinstance(returned, str | Mapping)
        count = 0
        if is_a_list and (isinstance(returned, Iterator) or len(returned) == len(shown)):
            for answer in returned:
                count += 1
                yield answer
        if count != len(shown):
            cause = f"{self.name} was given {len(shown)} rows, and returned {str(returned)[:60]!r}"
            raise InputError(f"{cause}; it must return a list with one answer for each row")

    def _check_form(self, given: list[Any], rows: list[Row]) -> None:
        """If none of the first answers can be read, no more are asked for."""
        reader = Reader(self.data, self.options, given, rows)
        answers = reader.read(given, rows)
        if not (reader.convention.is_undecided or answers.answered.any()):
            reader.check(given, answers, self.name)

    def _cached(self, keys: list[str], rows: list[Row], reader: Reader | None) -> dict[str, Any]:
        """Only an answer that can be read counts as known. So an error in words is asked again."""
        if not self.cache:
            return {}
        stored = {key: row for key, row in zip(keys, rows, strict=True) if key in self.cache.answers}
        given, rows = [self.cache.answers[key] for key in stored], list(stored.values())
        reader = reader or Reader(self.data, self.options, given, rows)
        usable = np.flatnonzero(reader.read(given, rows).answered | reader.convention.is_undecided)
        if len(usable) and self.cache.needs_a_check:
            self.cache.needs_a_check = False
            some = usable[:_CHECKED_ROWS]
            if self._has_changed(reader, [given[n] for n in some], [rows[n] for n in some]):
                remedy = 'give it a new name, as in model={"second": ...}, or use another file'
                raise InputError(f"{self.name} no longer answers as {self.cache.path} has it; {remedy}")
        keys = list(stored)
        return {keys[n]: given[n] for n in usable}

    def _has_changed(self, reader: Reader, cached: list[Any], rows: list[Row]) -> bool:
        """Whether its answers now differ from the cached ones, significantly more than they differ from its own."""

        def probabilities(given: list[Any]) -> np.ndarray:
            answers = reader.read(given, rows)
            return np.where(np.isnan(answers.log_probs), answers.votes, np.exp(answers.log_probs))

        def ask_again() -> np.ndarray:
            shown = [as_shown(row, self.data.task) for row in rows]
            starts = range(0, len(rows), self.batch_size)
            return probabilities([x for start in starts for x in self._ask(shown[start : start + self.batch_size])])

        now = ask_again()
        distances = np.nan_to_num(abs(now - probabilities(cached)).max(1))
        if distances.max() > 0.01:  # it may be a model that samples
            distances -= np.nan_to_num(abs(now - ask_again()).max(1))
        error = standard_error((distances - distances.mean()) / len(rows), None)
        return Estimate(float(distances.mean()), error).above(0.005)
