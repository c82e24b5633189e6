"""A model's answers, in whatever form they come, as classes and probabilities. One that is not clear is no answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np

from data.cli import InputError, note
from data.formats.answers import WRAPPING, convention_of
from data.formats.nested import parsed
from data.label_order import better_map
from data.labels import is_numbered, label_name, map_to_give, plain_name
from data.tasks import Row, offered
from extras.audit.asking.free_text import answer_in, without_thinking
from extras.audit.python_tables import plain
from extras.audit.rows import Data

SMALLEST = 1e-12  # a probability of zero has no logarithm


@dataclass(frozen=True)
class Answers:
    """What one model said of some rows. An unanswered row has NaN."""

    rows: list[Any]
    votes: np.ndarray  # (rows, classes) the share of the model's seeds that give each class
    log_probs: np.ndarray  # (rows, classes), and NaN where it gave no probabilities
    missing: int = 0  # of the unanswered rows, those that its file has no line for

    @property
    def answered(self) -> np.ndarray:
        return ~np.isnan(self.votes[:, 0])

    @property
    def has_probabilities(self) -> bool:
        """For every answered row. Nothing but zeros and ones are only labels."""
        runners_up = np.sort(self.log_probs[self.answered])[:, -2]
        return bool(len(runners_up) and runners_up.max() > np.log(SMALLEST) + 1)


def _mean(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Over the seeds that answered."""
    counts = (~np.isnan(arrays)).sum(0)
    return np.where(counts, np.nansum(arrays, 0) / counts.clip(min=1), np.nan)


def pooled(seeds: Sequence[Mapping[str, Answers]]) -> dict[str, Answers]:
    """Several seeds' answers to the same rows, as one model's."""
    result = {}
    for kind, first in seeds[0].items():
        votes, log_probs = _mean([x[kind].votes for x in seeds]), _mean([x[kind].log_probs for x in seeds])
        result[kind] = replace(first, votes=votes, log_probs=log_probs)
    return result


@dataclass(frozen=True)
class Options:
    """What the user says of how to read a model."""

    names: Mapping[str, str]  # renames its labels
    labels: Sequence[str] = ()  # the order of a row of scores
    pattern: re.Pattern[str] | None = None  # finds the answer in its text


@dataclass(frozen=True)
class _Said:
    text: str = ""  # the answer itself, unless it is only scores
    scores: Mapping[str, float] = field(default_factory=dict)  # by what the model calls each label or choice
    are_logits: bool = False  # if not, they may be probabilities

    @property
    def top(self) -> str:
        """The answer itself, or else the name of the highest score. A tie is a text that names nothing."""
        if self.text or not self.scores:
            return self.text
        best = max(self.scores, key=self.scores.__getitem__)
        others = [x for name, x in self.scores.items() if name != best] or [1 - self.scores[best]]
        return best if self.scores[best] > max(others) else "(no highest score)"


def _are_numbers(values: Any) -> bool:
    """NaN has become None, so a number may be missing."""
    return all(x is None or isinstance(x, int | float) for x in values)


def _scores(names: Any, values: Any) -> _Said:
    if not _are_numbers(values):
        return _Said()
    return _Said("", {str(name): max(-1e30, min(1e30, x)) for name, x in zip(names, values) if x is not None})  # noqa: B905


def is_failure(given: Any) -> bool:
    """Nothing at all, or an error."""
    given = plain(given)
    has_an_error = isinstance(given, dict) and bool(given.get("error"))
    return given in (None, "", [], {}) or isinstance(given, Exception) or has_an_error


class Reader:
    """Reads one model's answers by one convention, which its answers `given` to the test `rows` show."""

    def __init__(self, data: Data, options: Options, given: Sequence[Any], rows: Sequence[Row]) -> None:
        self.data = data
        self.options = options
        said = list(map(self._taken_apart, given, rows))
        self.are_probabilities = all(0 <= x <= 1.001 for one in said for x in one.scores.values())
        texts: list[str] = []
        their_rows: list[Row] = []
        for one, row in zip(said, rows, strict=True):
            if data.task.choices:
                texts += map(self._renamed, [one.text] if one.text else one.scores)
                their_rows += [row] * (len(texts) - len(their_rows))
        self.convention = convention_of(texts, their_rows, data.task.choices, data.task.first_index)

    def _taken_apart(self, given: Any, row: Row) -> _Said:
        task, given = self.data.task, plain(given)
        if is_failure(given):
            return _Said()
        if isinstance(given, str) and not any(given.strip() == row[choice].strip() for choice in task.choices):
            in_a_cell = parsed(given)
            is_a_row = isinstance(in_a_cell, list) and len(in_a_cell) > 1 and _are_numbers(in_a_cell)
            given = in_a_cell if is_a_row or isinstance(in_a_cell, dict) else given
        if isinstance(given, dict):
            return self._from_a_dict(given, row)
        if not isinstance(given, list):
            return _Said(self._picked_out(str(given)))
        if len(given) == 1:
            return self._taken_apart(given[0], row)
        if all(isinstance(x, dict) and {"label", "score"} <= x.keys() for x in given):  # a pipeline's, with top_k
            return _scores([x["label"] for x in given], [x["score"] for x in given])

        numbers = [str(n) for n in range(len(given))]
        for order in (self.options.labels, offered(row, task.choices), task.choices):
            if len(order) == len(given):
                return _scores(order, given)
        if set(numbers) != set(task.labels) and _are_numbers(given):
            remedy = "give a dict from label to probability, or in Python their order as `labels`"
            raise InputError(f"{row.where}: the model answered {len(given)} numbers, {str(given)[:60]}; {remedy}")
        return _scores(numbers, given)

    def _from_a_dict(self, given: dict[Any, Any], row: Row) -> _Said:
        if isinstance(given.get("labels"), list) and isinstance(given.get("scores"), list):  # a zero-shot pipeline's
            return _scores(given["labels"], given["scores"])
        if "prediction" in given:  # a line of a prediction file
            said, logits, probs = (self._taken_apart(given.get(key), row) for key in ("prediction", "logits", "probs"))
            return _Said(said.text, logits.scores or probs.scores or said.scores, are_logits=bool(logits.scores))
        if "label" in given:
            text = self._taken_apart(given["label"], row).text
            return _Said(text, _scores([text], [given.get("score")]).scores)
        return _scores(given, given.values())

    def _picked_out(self, text: str) -> str:
        """The part of a text that may hold the answer. If it has no such part, a text that is no answer."""
        text = without_thinking(normalize("NFC", text)) or "(only thinking)"
        if not self.options.pattern:
            return text
        match = self.options.pattern.search(text)
        return match[1].strip() if match and match[1] else f"(no match in {text[:60]!r})"

    def _renamed(self, text: str) -> str:
        name = label_name(text, self.options.names, "an answer")
        return text if name == text.lower() else name  # its case stays: CO and Co are two choices

    def _whole(self, text: str, row: Row) -> int:
        """The class that all of this text names, or -1."""
        choices = self.data.task.choices
        if not choices:
            names = (self._renamed(x).lower() for x in (text, text.strip(WRAPPING)))
            return next((n for n in map(self.data.test.class_of, names) if n >= 0), -1)
        is_a_field = len(text) > 1 and text in choices and row[text] and not self.options.names
        choice = text if is_a_field else self.convention.choice(self._renamed(text), row, choices)
        return choices.index(choice) if choice else -1

    def _mentioned(self, text: str, row: Row) -> set[int]:
        """Every class that the text may point to: by a label's name, or by a choice's letter or text."""
        task, lower = self.data.task, text.lower()
        names = [row[choice].strip() for choice in task.choices] or [*task.labels, *self.data.test.classes]
        found = set(re.findall(r"(?<![\w'’])[A-Z](?![\w'’])|\([a-z]\)", text)) if task.choices else set()
        for name in filter(None, [*names, *self.options.names]):
            words = name.strip(WRAPPING).lower()
            if words and words in lower and re.search(rf"(?<![\w-]){re.escape(words)}(?![\w-])", lower):
                found.add(name)
        return {self._whole(name, row) for name in found} - {-1}

    def _class(self, text: str, row: Row) -> int:
        choices = self.data.task.choices

        def meaning(words: str) -> int:
            """Among other words, a number is a value, and never a choice's place."""
            bare = words.strip(WRAPPING)
            if choices and bare.isdecimal():
                return next((n for n, choice in enumerate(choices) if row[choice].strip() == bare), -1)
            return self._whole(words, row)

        answer = self._whole(text, row)
        if answer < 0 and not self.options.pattern:
            answer = answer_in(text, meaning, self._mentioned(text, row))
        return answer

    def _log_probs(self, said: _Said, row: Row) -> np.ndarray | float:
        """What the scores leave over is shared by the classes that they don't name."""
        values = np.array(list(said.scores.values()), float)
        are_logits = said.are_logits or not self.are_probabilities
        if len(values) <= are_logits:
            return np.nan
        probs = np.exp(values - values.max()) if are_logits else values.clip(0)
        classes = np.array([self._whole(name, row) for name in said.scores])
        size, choices = len(self.data.test.classes), self.data.task.choices
        shares = np.bincount(classes[classes >= 0], probs[classes >= 0], size).astype(float)
        if not shares.any():
            return np.nan
        unnamed = np.array([bool(row[choice]) for choice in choices]) if choices else np.ones(size, bool)
        unnamed[classes[classes >= 0]] = False
        if unnamed.any() and not are_logits:
            shares[unnamed] = max(0, 1 - probs.sum()) / unnamed.sum()
        return np.log((shares / shares.sum()).clip(SMALLEST))

    def read(self, given: Sequence[Any], rows: list[Any]) -> Answers:
        votes, log_probs = np.full((2, len(rows), len(self.data.test.classes)), np.nan, np.float32)
        choices = self.data.task.choices
        for n, (said, row) in enumerate(zip(map(self._taken_apart, given, rows), rows, strict=True)):
            answer = self._class(said.top, row) if said.top else -1
            if answer < 0:
                continue
            if choices and not said.scores and row[choices[answer]].strip() == row[row["label"]].strip():
                answer = choices.index(row["label"])  # a text names every choice that has it
            votes[n] = np.arange(votes.shape[1]) == answer
            log_probs[n] = self._log_probs(said, row)
        return Answers(rows, votes, log_probs)

    def check(self, given: Sequence[Any], test: Answers, model: str) -> None:
        """Refuse answers to the test rows if most can't be read, and warn if they seem misread."""
        data = self.data
        if self.convention.is_undecided:
            first, second = data.task.choices[:2]
            cause = f"{model}'s answers don't show whether it counts choices from 0 or from 1"
            raise InputError(f"{cause}; say which, as in --prediction-map 1={first},2={second}")
        texts = [said.top for said in map(self._taken_apart, given, test.rows)]
        said = [n for n, text in enumerate(texts) if text]
        if not said:
            raise InputError(f"{model} gave no answer to {len(texts):,} rows, only {str(given[0])[:80]!r}; check it")
        unread = [texts[n] for n in said if not test.answered[n]]
        if len(unread) > len(said) / 2:
            cause = f"{len(unread):,} of {model}'s {len(said):,} answers can't be read, such as {unread[0][:80]!r}"
            remedy = "say where the answer is with --answer-pattern REGEX, whose first group is taken"
            if self.options.pattern:
                remedy = "correct --answer-pattern, whose first group must be the answer"
            if len(set(unread)) <= len(data.task.labels) + 1 and max(map(len, unread)) < 30:
                remedy += "; or " + map_to_give("--prediction-map", sorted(set(unread)), data.test.classes)
            raise InputError(f"{cause}; {remedy}")

        if self.convention.first_index is not None and self.convention.description.startswith("numbers"):
            note(f"{model}'s answers are read as {self.convention.description}.")
        classes = data.test.classes
        read_as = [classes[test.votes[n].argmax()] if test.answered[n] else "" for n in said]
        gold = [classes[data.test.class_of(test.rows[n]["label"])] for n in said]
        names = [plain_name(texts[n]) for n in said]
        better = better_map(names, read_as, gold)
        if better and (all(map(is_numbered, names)) or len(said) >= 100):  # on a few rows, some map fits by luck
            note(f"{model} {better}")
