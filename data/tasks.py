"""A task names the fields and labels of a data set. `read_examples` holds a file to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data import choices, copa
from data.cli import InputError, note
from data.labels import label_name, note_odd_labels, plain_name, unknown_label
from data.reader import Row, read_rows
from data.sheet import SHEET_COLUMNS, from_sheet
from data.text import fold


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

    @property
    def is_copa(self) -> bool:
        return self.multiple_choice and self.name != "choices" and self.fields == copa.CONTEXT + copa.CHOICES

    @property
    def fields(self) -> tuple[str, ...]:
        return self.context + self.target


NLI = ("entailment", "neutral", "contradiction")
DEFEASIBLE = ("weakener", "strengthener")
CHOICES = copa.CHOICES
TASKS = {
    "mnli": Task("mnli", ("premise",), ("hypothesis",), NLI),
    "snli": Task("snli", ("premise",), ("hypothesis",), NLI),
    "dnli": Task("dnli", ("premise", "hypothesis"), ("update",), DEFEASIBLE),
    "dsnli": Task("dsnli", ("premise", "hypothesis"), ("update",), DEFEASIBLE),
    "copa": Task("copa", copa.CONTEXT, CHOICES, CHOICES, multiple_choice=True),
}
HANS = Task("hans", ("premise",), ("hypothesis",), ("entailment", "non-entailment"))
CUSTOM = Task("custom", (), ())  # a user's own, whose fields are still to be named


def add_field_flags(parser: Any) -> None:
    parser.add_argument("--context", nargs="+", metavar="FIELD", help="the fields that a partial-input model lacks")
    parser.add_argument("--target", nargs="+", metavar="FIELD", help="the fields that every model sees")
    parser.add_argument("--label", metavar="FIELD", help="the field with the gold label (default: label)")


def add_choices_flag(parser: Any) -> None:
    text = "multiple choice, instead of --target: a field for each choice, or one that holds a list"
    parser.add_argument("--choices", nargs="+", metavar="FIELD", help=text)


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
    if target and (choices or (task.multiple_choice and not task.is_copa)):
        raise InputError("a multiple-choice task has choices for its target; give --choices, and no --target")
    task = replace(task, context=tuple(context or task.context), target=tuple(target or task.target))
    task = replace(task, label=label or task.label)
    if choices:
        choice_list = choices[0] if len(choices) == 1 else ""
        fields = () if choice_list else tuple(choices)
        task = Task("choices", task.context, fields, fields, task.label, True, choice_list, task.first_index)
    names = [fold(name) for name in (*task.fields, *{task.label, "label"}, "id")]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"the field {name!r} has two roles; context, target, label and id must all differ")
    return task


def read_examples(path: Path, task: Task, label_map: Mapping[str, str] = {}, labelled: bool = True) -> list[Row]:
    """A file's checked examples. If `labelled`, rows without a label are skipped and the others' must be the task's."""
    return read_task(path, task, label_map, labelled)[1]


def needed_fields(task: Task, labelled: bool) -> list[str]:
    fields = [*task.context, task.choice_list] if task.choice_list else [*task.fields]
    return [*fields, task.label] if labelled else fields


def read_task(
    path: Path, task: Task, label_map: Mapping[str, str] = {}, labelled: bool = True
) -> tuple[Task, list[Row]]:
    """`read_examples`, and the task with what the file shows of its choices: how many, and how labels count them."""
    rows = read_rows(path, needed_fields(task, labelled), [task.label, *SHEET_COLUMNS])
    if "original_id" in rows[0] and "original_label" in rows[0]:
        rows = from_sheet(rows, path)
    return check_rows(rows, task, label_map, labelled, str(path))


def check_rows(
    rows: list[Row], task: Task, label_map: Mapping[str, str], labelled: bool, source: str
) -> tuple[Task, list[Row]]:
    """Give each row an id, its fields as text, and its label as a name under "label"."""
    give_ids(rows)
    if labelled and not any(task.label in row for row in rows):
        raise InputError(f"{source}: no field {task.label!r} among: {', '.join(rows[0])}; name yours with --label")
    if task.choice_list:
        most = max(choices.spread_list(row, task.choice_list) for row in rows)
        fields = choices.numbered_fields(max(most, len(task.target)))
        task = replace(task, target=fields, labels=fields)
    for row in rows:
        check_text(row, task)
        _name_label(row, task, label_map, labelled)
    if task.multiple_choice and not task.is_copa:
        task = replace(task, first_index=choices.name_answers(rows, task.target, task.first_index))
    if not labelled:
        return task, rows
    kept = [row for row in rows if "label" in row]
    if not kept:
        raise InputError(f"{source}: no row has a label in {task.label!r}; name the right field with --label")
    for row in kept:
        if task.labels and row["label"] not in task.labels:
            raise InputError(f"{row.where}: {unknown_label(row['label'], task.labels)}")
    if len(kept) < len(rows):
        note(f"{source}: skipped {len(rows) - len(kept)} rows without a label")
    return task, kept


def _name_label(row: Row, task: Task, label_map: Mapping[str, str], labelled: bool) -> None:
    def name_of(value: Any) -> str:
        name = label_name(value, label_map, row.where)
        if name in task.labels or task.multiple_choice:
            return name
        return next((label for label in task.labels if plain_name(label) == name), name)  # a run may spell 1 as 1.0

    value = row.pop(task.label, None if labelled else row.get("label"))
    row.pop("label", None)
    label = name_of(value)
    if label:
        row["label"] = label
    original = row.get("original")
    if isinstance(original, dict) and "label" in original:
        row["original"] = original | {"label": name_of(original["label"])}


def _is_unique(rows: list[Row], key: str) -> bool:
    return len({str(row.get(key)) for row in rows}) == len(rows)


def give_ids(rows: list[Row]) -> None:
    """Ids are unique strings. A file without them takes its pairID or idx if unique, or else row-0, row-1, ..."""
    if not any("id" in row for row in rows):
        keys = [key for key in rows[0] if fold(key) in ("pairid", "idx")]
        key = next((key for key in keys if _is_unique(rows, key)), "")
        for n, row in enumerate(rows):
            row["id"] = row.get(key) if key else f"row-{n}"
    seen: dict[str, Row] = {}
    for row in rows:
        if not isinstance(row.get("id"), str | int) or not str(row["id"]).strip():
            raise InputError(f"{row.where}: the id is missing or is not text; give every row an id, or none")
        row["id"] = str(row["id"]).strip()
        first = seen.setdefault(row["id"], row)
        if first is not row:
            raise InputError(f"{row.where}: the id {row['id']!r} is also at {first.where}; make the ids unique")


def check_text(row: Row, task: Task) -> None:
    for field in task.fields:
        value = row.get(field)
        if isinstance(value, str):
            row[field] = value.strip()
            continue
        is_blank = value is None or (isinstance(value, float) and math.isnan(value))
        if is_blank and task.multiple_choice and field in (task.target if task.choice_list else task.target[2:]):
            value = ""  # this row has fewer choices than others
        elif field not in row:
            raise InputError(f"{row.where}: no field {field!r} among: {', '.join(row)}; add it, or name yours by flag")
        elif is_blank or not isinstance(value, int | float):
            raise InputError(f'{row.where}: {field!r} is {str(value)[:40]}, not text; write "" for an empty field')
        row[field] = str(value).strip()
    if task.is_copa:
        copa.check_item(row)
    elif task.multiple_choice and len(choices.offered(row, task.target)) < 2:
        raise InputError(f"{row.where}: it has fewer than two choices; write them, or remove the row")


def with_labels(task: Task, rows: list[Row], path: Path) -> Task:
    """`task`, with the labels of its training rows unless it has its own."""
    if task.multiple_choice and not task.is_copa:
        return task  # the right choice may well be the first in every row
    found = sorted({row["label"] for row in rows})
    if len(found) < 2:
        raise InputError(f"{path}: every row has the label {found[0]!r}; a classifier needs two or more")
    if len(found) > max(100, len(rows) / 2):
        raise InputError(f"{path}: {task.label!r} has {len(found)} different values; name the class field with --label")
    if not task.labels:
        note_odd_labels([row["label"] for row in rows], path)
    return replace(task, labels=task.labels or tuple(found))


def typed_example(pairs: Sequence[str], task: Task, flag: str) -> Row:
    """An example from the command line, as FIELD=TEXT FIELD=TEXT."""
    row = Row({"id": "example"} | dict(pair.split("=", 1) for pair in pairs if "=" in pair), flag)
    needed = task.context + task.target[:2] if task.multiple_choice else task.fields
    if not all("=" in pair for pair in pairs) or not row.keys() >= set(needed):
        raise InputError(f"{flag} must give " + " ".join(f"{field}='...'" for field in task.fields))
    check_text(row, task)
    return row


# ---- Signatures of version 0.1, kept for programs that use them.


def with_flags(task: Task, args: Any) -> Task:
    return with_fields(task, args.context, args.target, args.label)
