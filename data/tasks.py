"""A task names the fields and labels of a data set. `read_examples` holds a file to it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data.cli import InputError, note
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

    @property
    def fields(self) -> tuple[str, ...]:
        return self.context + self.target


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


def add_field_flags(parser: Any) -> None:
    parser.add_argument("--context", nargs="+", metavar="FIELD", help="the fields that a partial-input model lacks")
    parser.add_argument("--target", nargs="+", metavar="FIELD", help="the fields that every model sees")
    parser.add_argument("--label", metavar="FIELD", help="the field with the gold label (default: label)")


def with_flags(task: Task, args: Any) -> Task:
    """`task`, with the fields that the user named instead."""
    context, target = tuple(args.context or task.context), tuple(args.target or task.target)
    task = replace(task, context=context, target=target, label=args.label or task.label)
    names = [fold(name) for name in (*task.fields, *{task.label, "label"}, "id")]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the field {twice[0]!r} has two roles; context, target, label and id must all differ")
    if task.multiple_choice and task.fields != TASKS["copa"].fields:
        raise InputError("COPA's fields are premise, question, choice1 and choice2; drop --context and --target")
    return task


def label_name(value: Any, label_map: Mapping[str, str], where: str) -> str:
    """A label as a lower-case name, so 1 is "1" and never a class number. Empty means unlabelled."""
    if isinstance(value, list | dict):
        raise InputError(f"{where}: a label must be one name, not {str(value)[:60]}")
    name = "" if value is None else str(value).strip().lower()
    name = label_map.get(name, name).lower()
    return "" if name == "-" else name


def read_examples(path: Path, task: Task, label_map: Mapping[str, str] = {}, labelled: bool = True) -> list[Row]:
    """A file's checked examples. If `labelled`, rows without a label are skipped and the others' must be the task's."""
    rows = read_rows(path, [*task.fields, task.label] if labelled else task.fields, [task.label, *SHEET_COLUMNS])
    if "original_id" in rows[0] and "original_label" in rows[0]:
        rows = from_sheet(rows, path)
    give_ids(rows)
    if labelled and not any(task.label in row for row in rows):
        raise InputError(f"{path}: no field {task.label!r} among: {', '.join(rows[0])}; name yours with --label")
    for row in rows:
        check_text(row, task)
        label = label_name(row.pop(task.label, row.get("label") if not labelled else None), label_map, row.where)
        row.pop("label", None)
        if label:
            row["label"] = label
        if isinstance(original := row.get("original"), dict) and "label" in original:
            original["label"] = label_name(original["label"], label_map, row.where)
        if labelled and label and task.labels and label not in task.labels:
            raise InputError(f"{row.where}: {unknown_label(label, task.labels)}")
    if not labelled:
        return rows
    kept = [row for row in rows if "label" in row]
    if not kept:
        raise InputError(f"{path}: no row has a label in {task.label!r}; name the right field with --label")
    if len(kept) < len(rows):
        note(f"{path}: skipped {len(rows) - len(kept)} rows without a label")
    return kept


def unknown_label(label: str, labels: Sequence[str]) -> str:
    return f"the label {label[:60]!r} is not one of {', '.join(labels[:20])}; correct it, or rename it with --label-map"


def give_ids(rows: list[Row]) -> None:
    """Ids are unique strings. A file without them takes its pairID or idx if unique, or else row-0, row-1, ..."""
    if not any("id" in row for row in rows):
        keys = [key for key in rows[0] if fold(key) in ("pairid", "idx")]
        key = next((key for key in keys if len({str(row.get(key)) for row in rows}) == len(rows)), "")
        for n, row in enumerate(rows):
            row["id"] = row.get(key) if key else f"row-{n}"
    seen: dict[str, Row] = {}
    for row in rows:
        if not isinstance(row.get("id"), str | int) or not str(row["id"]).strip():
            raise InputError(f"{row.where}: the id is missing or is not text; give every row an id, or none")
        row["id"] = str(row["id"]).strip()
        if (first := seen.setdefault(row["id"], row)) is not row:
            raise InputError(f"{row.where}: the id {row['id']!r} is also at {first.where}; make the ids unique")


def check_text(row: Row, task: Task) -> None:
    for field in task.fields:
        if field not in row:
            raise InputError(f"{row.where}: no field {field!r} among: {', '.join(row)}; add it, or name yours by flag")
        if not isinstance(row[field], str | int | float) or row[field] != row[field]:  # NaN differs from itself
            raise InputError(f'{row.where}: {field!r} is {str(row[field])[:40]}, not text; write "" for an empty field')
        row[field] = str(row[field]).strip()
    if task.multiple_choice:
        row["question"] = fold(row["question"])
        if row["question"] not in ("cause", "effect"):
            raise InputError(f"{row.where}: the question is {row['question']!r}; it must be cause or effect")
        if empty := [choice for choice in task.target if not re.search(r"\w", row[choice])]:
            raise InputError(f"{row.where}: {empty[0]} is empty; write a choice there, or remove the row")


def with_labels(task: Task, rows: list[Row], path: Path) -> Task:
    """`task`, with the labels of its training rows unless it has its own."""
    found = sorted({row["label"] for row in rows})
    if len(found) < 2:
        raise InputError(f"{path}: every row has the label {found[0]!r}; a classifier needs two or more")
    if len(found) > max(100, len(rows) / 2):
        raise InputError(f"{path}: {task.label!r} has {len(found)} different values; name the class field with --label")
    return replace(task, labels=task.labels or tuple(found))


def typed_example(pairs: Sequence[str], task: Task, flag: str) -> Row:
    """An example from the command line, as FIELD=TEXT FIELD=TEXT."""
    row = Row({"id": "example"} | dict(pair.split("=", 1) for pair in pairs if "=" in pair), flag)
    if not all("=" in pair for pair in pairs) or not row.keys() >= set(task.fields):
        raise InputError(f"{flag} must give " + " ".join(f"{field}='...'" for field in task.fields))
    check_text(row, task)
    return row
