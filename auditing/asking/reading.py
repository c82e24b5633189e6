"""A model's answers, in whatever form they come, as classes and probabilities. One that is not clear is no answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analysis import stats
from auditing.asking.free_text import statements
from auditing.python_tables import plain
from auditing.rows import Data
from data.cli import InputError, note
from data.formats.answers import Convention, convention_of, is_answer
from data.formats.nested import parsed
from data.labels import better_map, is_numbered, label_name, map_to_give, plain_name
from data.tasks import Row, Task, offered

_SMALLEST = 1e-12  # a probability of zero has no logarithm


@dataclass(frozen=True)
class Answers:
    """What one model said of some rows. Several files for the same rows are its seeds."""

    rows: list[Row]
    classes: np.ndarray  # (seeds, rows), and -1 for no answer
    log_probs: np.ndarray | None = None  # (seeds, rows, classes), and NaN where an answer had none

    def seed(self, n: int) -> "Answers":
        return Answers(self.rows, self.classes[[n]], None if self.log_probs is None else self.log_probs[[n]])

    def followed_by(self, more: "Answers") -> "Answers":
        log_probs = None
        if self.log_probs is not None and more.log_probs is not None:
            log_probs = np.concatenate([self.log_probs, more.log_probs], axis=1)
        return Answers(self.rows + more.rows, np.concatenate([self.classes, more.classes], axis=1), log_probs)


def as_seeds(seeds: Sequence[Answers]) -> Answers:
    scored = [seed.log_probs for seed in seeds if seed.log_probs is not None]
    log_probs = np.concatenate(scored) if len(scored) == len(seeds) else None
    return Answers(seeds[0].rows, np.concatenate([seed.classes for seed in seeds]), log_probs)


@dataclass(frozen=True)
class _Said:
    text: str = ""  # the answer itself, unless it is only scores
    scores: Mapping[str, float] = field(default_factory=dict)  # by what the model calls each label or choice
    are_logits: bool = False  # if not, they may be probabilities


def _numbers(scores: Mapping[Any, Any]) -> dict[str, float]:
    """NaN has become None, so a score may be missing. Any other value means that these are no scores."""
    if not all(x is None or isinstance(x, int | float) for x in scores.values()):
        return {}
    return {str(name): max(-1e30, min(1e30, x)) for name, x in scores.items() if x is not None}


def _taken_apart(given: Any, row: Row, task: Task, labels: Sequence[str]) -> _Said:
    given = plain(given)
    if isinstance(given, str) and not any(given == row[choice] for choice in task.choices):
        in_a_cell = parsed(given)
        given = in_a_cell if isinstance(in_a_cell, dict) or _is_a_row_of_scores(in_a_cell) else given
    if isinstance(given, list) and len(given) == 1:
        return _taken_apart(given[0], row, task, labels)
    if isinstance(given, list) and given and all(isinstance(x, dict) and {"label", "score"} <= x.keys() for x in given):
        return _Said(scores=_numbers({x["label"]: x["score"] for x in given}))  # a pipeline's, with top_k
    if _is_a_row_of_scores(given):
        choices = offered(row, task.choices)
        order = labels or (choices if len(given) == len(choices) else task.choices)
        if len(order) != len(given):
            remedy = "give their order with labels=[...], or a dict from label to probability"
            raise InputError(f"the model answered {len(given)} numbers, {str(given)[:60]}; {remedy}")
        return _Said(scores=_numbers(dict(zip(order, given, strict=True))))
    if isinstance(given, dict):
        return _from_a_dict(given, row, task, labels)
    return _Said("" if given is None or isinstance(given, list) else str(given).strip())


def _is_a_row_of_scores(given: Any) -> bool:
    return isinstance(given, list) and len(given) > 1 and all(x is None or isinstance(x, int | float) for x in given)


def _from_a_dict(given: dict[Any, Any], row: Row, task: Task, labels: Sequence[str]) -> _Said:
    if isinstance(given.get("labels"), list) and isinstance(given.get("scores"), list):  # a zero-shot pipeline's
        return _Said(scores=_numbers(dict(zip(given["labels"], given["scores"], strict=False))))
    if "prediction" in given:  # a line of a prediction file
        said = _taken_apart(given["prediction"], row, task, labels)
        logits = _taken_apart(given.get("logits"), row, task, labels).scores
        probs = _taken_apart(given.get("probs"), row, task, labels).scores
        return _Said(said.text, logits or probs or said.scores, are_logits=bool(logits))
    if "label" in given:
        text = _taken_apart(given["label"], row, task, labels).text
        return _Said(text, _numbers({text: given.get("score")}))
    return _Said(scores=_numbers(given))


class Reader:
    """Reads one model's answers by one convention, which its answers to the test rows show."""

    def __init__(
        self, data: Data, names: Mapping[str, str], labels: Sequence[str], given: Sequence[Any], rows: Sequence[Row]
    ) -> None:
        """`names` renames the model's labels, and `labels` is the order of a row of scores."""
        self.data = data
        self.names = names
        self.labels = labels
        said = self._apart(given, rows)
        self.are_probabilities = all(0 <= x <= 1.001 for one in said for x in one.scores.values())
        self.convention = Convention({})
        self._class_of: dict[str, int] = {}
        if data.task.choices:
            texts, their_rows = [], []
            for one, row in zip(said, rows, strict=True):
                for text in [one.text] if one.text else one.scores:
                    texts.append(self._stated(text, row))
                    their_rows.append(row)
            self.convention = convention_of(texts, their_rows, data.task.choices, data.task.first_index)

    def _apart(self, given: Sequence[Any], rows: Sequence[Row]) -> list[_Said]:
        return [_taken_apart(x, row, self.data.task, self.labels) for x, row in zip(given, rows, strict=True)]

    def _stated(self, text: str, row: Row) -> str:
        """The part of a text that names a choice, after any renaming."""
        name = label_name(text, self.names, "an answer")
        text = text if name == text.lower() else name
        return next((x for x in statements(text) if is_answer(x, row, self.data.task.choices)), text)

    def _class(self, text: str, row: Row) -> int:
        choices = self.data.task.choices
        if choices:
            choice = text if len(text) > 1 and text in choices and row[text] and not self.names else None
            choice = choice or self.convention.choice(self._stated(text, row), row, choices)
            return choices.index(choice) if choice else -1
        if text not in self._class_of:
            found = (self.data.test.class_of(label_name(x, self.names, "an answer")) for x in statements(text))
            self._class_of[text] = next((n for n in found if n >= 0), -1)
        return self._class_of[text]

    def _log_probs(self, said: _Said, row: Row) -> np.ndarray | None:
        """What the scores leave over is shared by the classes that they don't name."""
        values = np.array(list(said.scores.values()), float)
        is_logits = said.are_logits or not self.are_probabilities
        if not len(values) or (is_logits and len(values) < 2):
            return None
        probs = np.exp(values - values.max()) if is_logits else values.clip(0)
        classes = np.array([self._class(name, row) for name in said.scores])
        size, choices = len(self.data.test.classes), self.data.task.choices
        shares = np.bincount(classes[classes >= 0], probs[classes >= 0], size).astype(float)
        if not shares.any():
            return None
        unnamed = np.array([bool(row[choice]) for choice in choices]) if choices else np.ones(size, bool)
        unnamed[classes[classes >= 0]] = False
        if unnamed.any() and not is_logits:
            shares[unnamed] = max(0, 1 - probs.sum()) / unnamed.sum()
        return np.log((shares / shares.sum()).clip(_SMALLEST))

    def top_texts(self, given: Sequence[Any], rows: Sequence[Row]) -> list[str]:
        """Each answer as the model wrote it; of scores, the name of the highest."""
        return [_top(one) for one in self._apart(given, rows)]

    def read(self, given: Sequence[Any], rows: list[Row]) -> Answers:
        classes = np.full(len(rows), -1)
        log_probs = None
        for n, (said, row) in enumerate(zip(self._apart(given, rows), rows, strict=True)):
            classes[n] = self._class(_top(said), row) if _top(said) else -1
            scores = self._log_probs(said, row) if said.scores and classes[n] >= 0 else None
            if scores is not None:
                if log_probs is None:
                    log_probs = np.full((1, len(rows), len(scores)), np.nan, np.float32)
                log_probs[0, n] = scores
            choices = self.data.task.choices
            if choices and classes[n] >= 0 and row[choices[classes[n]]] == row[row["label"]]:
                classes[n] = choices.index(row["label"])  # equal choices are equally right
        return Answers(rows, classes[None], log_probs)

    def check(self, given: Sequence[Any], test: Answers, model: str) -> list[str]:
        """Refuse answers to the test rows that can't be read at all. Returns a warning if they seem misread."""
        data, texts = self.data, [plain_name(text) for text in self.top_texts(given, test.rows)]
        if self.convention.is_undecided:
            first, second = data.task.choices[:2]
            cause = f"{model}'s answers don't show whether it counts choices from 0 or from 1"
            raise InputError(f"{cause}; say which, as in --prediction-map 1={first},2={second}")
        if (test.classes < 0).all():
            raise InputError(self.why_unread(given, test.rows, model))
        if self.convention.description:
            note(f"{model}'s answers are read as {self.convention.description}")
        said = [n for n, text in enumerate(texts) if text]
        read_as = [data.test.classes[x] if x >= 0 else "" for x in test.classes[0, said]]
        gold = [data.test.classes[data.test.class_of(test.rows[n]["label"])] for n in said]
        better = better_map([texts[n] for n in said], read_as, gold)
        is_numbers = all(is_numbered(texts[n]) for n in said)
        if is_far_below_chance(data, test):
            return [
                f"{model} {better}"
                if better
                else f"{model} is far below chance; unless these rows are meant to fool it, check --prediction-map"
            ]
        return [f"{model} {better}"] if better and is_numbers else []

    def why_unread(self, given: Sequence[Any], rows: Sequence[Row], model: str) -> str:
        if all(map(is_failure, given)):
            return (
                f"{model} gave no answer to any of {len(rows):,} rows, only {str(given[0])[:80]!r}; check that it works"
            )
        seen = sorted({text[:30] for text in self.top_texts(given, rows) if text}) or [str(given[0])[:30]]
        remedy = map_to_give("--prediction-map", seen[:4], self.data.test.classes)
        return f"none of {model}'s answers is a label of this data; {remedy}"


def _top(said: _Said) -> str:
    return said.text or max(said.scores, key=said.scores.__getitem__, default="")


def is_failure(given: Any) -> bool:
    """Nothing at all, or an error."""
    given = plain(given)
    return given in (None, "", [], {}) or isinstance(given, Exception) or (isinstance(given, dict) and "error" in given)


def is_far_below_chance(data: Data, test: Answers) -> bool:
    """Chance is what the same answers would score if they were shuffled among the rows."""
    gold = np.array([data.test.class_of(row["label"]) for row in test.rows])
    answered = test.classes >= 0
    if not answered.any():
        return False
    answers, gold = test.classes[answered], np.broadcast_to(gold, answered.shape)[answered]
    _, highest = stats.wilson(float((answers == gold).mean()), int(answered.any(0).sum()))
    return highest < 0.75 * stats.chance_agreement(answers.tolist(), gold.tolist())


def from_logits(data: Data, rows: list[Row], logits: np.ndarray) -> Answers:
    """The answers of our own n-grams, whose logits are in the order of the task's labels."""
    merged = np.zeros((len(data.task.labels), len(data.test.classes)))
    classes = np.array([data.test.class_of(label) for label in data.task.labels])
    merged[classes >= 0, classes[classes >= 0]] = 1
    log_probs = np.log((stats.softmax(logits.astype(float)) @ merged).clip(_SMALLEST))
    return Answers(rows, classes[logits.argmax(1)][None], log_probs[None])
