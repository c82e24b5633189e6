"""An example is a `Row`. A `Task` names the fields and labels that a data set's rows have."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import normalize_key
from data.labels import note_odd_labels


class Row(dict[str, Any]):
    """A dict that remembers its file and line, for error messages."""

    __slots__ = ("where",)

    def __init__(self, fields: Any, where: str = "an example") -> None:
        super().__init__(fields)
        self.where = where

    def replaced(self, changes: dict[str, Any]) -> "Row":
        """A copy, with these fields changed."""
        return Row(self | changes, self.where)


class EmptyChoice(str):
    """A choice with no text, such as a model's empty response. Unlike a choice that a row lacks, it counts as true."""

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True)
class Task:
    name: str
    context: tuple[str, ...]  # the fields that a partial-input model does not see
    target: tuple[str, ...]
    labels: tuple[str, ...] = ()  # none yet: take them from the training file
    label: str = "label"  # the field that holds the gold label
    multiple_choice: bool = False  # each target field is a choice, and the label names the right one
    choice_list: str = ""  # if the choices come in one field, as a list; they are then called choice1, choice2, ...
    first_index: int | None = None  # if labels number the choices: from 0 or from 1
    composes: bool = True  # whether "e" and a combining accent are read as "é"; not for runs before version 0.4
    old_text_rules: bool = False  # a run before version 0.5 goes on reading, shuffling and tokenizing as it was trained
    keeps_spaces: bool = False  # at either end of a text, for the audit: an outside model sees them

    @property
    def is_copa(self) -> bool:
        return self.name == "copa"

    @property
    def fields(self) -> tuple[str, ...]:
        return self.context + self.target

    @property
    def choices(self) -> tuple[str, ...]:
        """The fields among which a model picks. They are never shortened. A classification task has none."""
        return self.target if self.multiple_choice else ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """Of a classification head. It gives each choice one score, and the softmax runs across the choices."""
        return ("score",) if self.multiple_choice else self.labels

    @property
    def any_number_of_choices(self) -> bool:
        """Rows may then differ in how many they offer. COPA always has two."""
        return self.multiple_choice and not self.is_copa


_FINAL_MARK = re.compile(
    r"^(?!COMBINING|DIGIT|NUMBER).*(FULL STOP|QUESTION MARK|EXCLAMATION MARK|COMMA|COLON|DANDA|ELLIPSIS)$"
)
NUMBER_OF = "{} (number)"  # beside a column whose numbers were replaced by their names, each row keeps its number
OWN_NAMES = "choice names"  # a row's key for what its file calls its choices, such as A to D
NLI = ("entailment", "neutral", "contradiction")
DEFEASIBLE = ("weakener", "strengthener")
CHOICES = ("choice1", "choice2")
TASKS = {
    "mnli": Task("mnli", ("premise",), ("hypothesis",), NLI),
    "snli": Task("snli", ("premise",), ("hypothesis",), NLI),
    "dnli": Task("dnli", ("premise", "hypothesis"), ("update",), DEFEASIBLE),
    "dsnli": Task("dsnli", ("premise", "hypothesis"), ("update",), DEFEASIBLE),
    "copa": Task("copa", ("premise", "question"), CHOICES, CHOICES, multiple_choice=True),
}
HANS = Task("hans", ("premise",), ("hypothesis",), ("entailment", "non-entailment"))
CUSTOM = Task("custom", (), ())  # a user's own, whose fields are still to be named


def with_fields(
    task: Task,
    context: Sequence[str] | None = None,
    target: Sequence[str] | None = None,
    label: str | None = None,
    choices: Sequence[str] | None = None,
) -> Task:
    """`task`, with the fields that the user named instead."""
    if task.is_copa and (choices or (*(context or task.context), *(target or task.target)) != task.fields):
        raise InputError("COPA's fields are premise, question, choice1 and choice2; don't name others")
    if target and (choices or task.any_number_of_choices):
        raise InputError("a multiple-choice task has choices for its target; give --choices, and no --target")
    context = tuple(context or task.context)
    task = replace(task, context=context, target=tuple(target or task.target), label=label or task.label)
    if choices:
        choice_list = choices[0] if len(choices) == 1 else ""
        fields = () if choice_list else tuple(choices)
        task = replace(
            task, name="choices", target=fields, labels=fields, multiple_choice=True, choice_list=choice_list
        )
    names = [normalize_key(name) for name in (*task.fields, *{task.label, "label"}, "id")]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"the field {name!r} has two roles; context, target, label and id must all differ")
    return task


def with_labels(task: Task, rows: list[Row], path: Path) -> Task:
    """`task`, with the labels of its training rows unless it has its own."""
    if task.any_number_of_choices:
        return task  # the right choice may well be the first in every row
    labels = sorted({row["label"] for row in rows})
    if len(labels) < 2:
        raise InputError(f"{path}: every row has the label {labels[0]!r}; a classifier needs two or more")
    if len(labels) > max(100, len(rows) / 2):
        raise InputError(f"{path}: {task.label!r} has {len(labels)} values; name the right field with --label")
    if not task.labels:
        note_odd_labels([row["label"] for row in rows], path)
    return replace(task, labels=task.labels or tuple(labels))


def offered(row: Row, fields: Sequence[str]) -> list[str]:
    """The fields in which this row has a choice. Their number may vary."""
    return [field for field in fields if row.get(field)]


def is_edit(row: Row) -> bool:
    return isinstance(row.get("original"), dict) and row["original"].keys() >= {"id", "label"}


def before_edit(row: Row) -> Row:
    original = row["original"].items()
    if any(isinstance(row.get(key), str) and not isinstance(value, str | int) for key, value in original):
        raise InputError(f"{row.where}: `original` must hold the id, label and changed field as text")
    return row.replaced({key: str(value) for key, value in original})


def bare(text: str, old_rules: bool = False) -> str:
    """`text` without its final punctuation, in any script. Closing quotes and brackets stay."""
    if old_rules:
        return text.rstrip(".!?,;:… \t\n")
    end = len(text)
    while end and (text[end - 1].isspace() or _FINAL_MARK.search(unicodedata.name(text[end - 1], ""))):
        end -= 1
    return text[:end]


# ---- COPA (Roemmele et al. 2011): a premise, two choices, and whether a cause or an effect is asked for.


def check_item(row: Row) -> None:
    row["question"] = normalize_key(row["question"])
    if row["question"] not in ("cause", "effect"):
        raise InputError(f"{row.where}: the question is {row['question']!r}; it must be cause or effect")
    for choice in CHOICES:
        if not re.search(r"\w", row[choice]):
            raise InputError(f"{row.where}: {choice} is empty; write a choice there, or remove the row")


def with_link(row: Row) -> Row:
    """For a prompt: {link} joins the premise to its answer."""
    return row.replaced({"link": "because" if row["question"] == "cause" else ", so"})


def with_question(row: Row) -> Row:
    """For a head: the question in words."""
    return row.replaced({"question": f"What was the {row['question']} of this?"})


def mirror(row: Row) -> Row:
    """The item with its choices swapped."""
    label = "choice2" if row["label"] == "choice1" else "choice1"
    return row.replaced({"choice1": row["choice2"], "choice2": row["choice1"], "label": label})
