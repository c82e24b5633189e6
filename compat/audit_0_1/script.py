"""The functions of version 0.1's audit.py."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from analysis import edits
from analysis.join import Lines
from auditing.report import folder
from compat.audit_0_1.probes import read_outside
from compat.signatures import with_flags
from data.cli import InputError, note
from data.files import write_jsonl
from data.formats.sheet import write_sheet
from data.labels import unknown_label
from data.predictions import predict_rows
from data.reader import read_examples
from data.sampling import split_by_context
from data.tasks import Row, Task, with_labels
from running.predictor import load_scorer, open_model


def read_data(args: Namespace) -> tuple[Task, list[Row], list[Row]]:
    task = with_flags(Task("custom", (), ()), args)
    train = read_examples(args.train, task, args.label_map)
    task = with_labels(task, train, args.train)
    if args.test:
        return task, train, read_examples(args.test, task, args.label_map)
    train, test = split_by_context(train, task, max(1, len(train) // 5), args.seed)
    if not test:
        raise InputError(f"{args.train}: every row has the same context; name the field that varies with --context")
    return task, train, test


def model_predictions(
    args: Namespace, task: Task, rows: list[Row], probes: dict[str, list[Row]]
) -> tuple[list[Lines], dict[str, list[Lines]]]:
    if not args.model:
        return read_outside(args.predictions, args.label_map, rows, probes) if args.predictions else ([], {})
    saved = open_model(args.model, args.label_map)
    if odd := [row for row in rows if row["label"] not in saved.task.labels]:
        raise InputError(f"{odd[0].where}: for {args.model}, {unknown_label(odd[0]['label'], saved.task.labels)}")
    scorer = load_scorer(saved, task, args.device, args.precision)
    plain, *probed = ([list(predict_rows(scorer, some, saved.task.labels))] for some in (rows, *probes.values()))
    return plain, dict(zip(probes, probed, strict=True))


def write_probes(args: Namespace, task: Task, train: list[Row], rows: list[Row], probes: dict[str, list[Row]]) -> None:
    files = {"test": rows} | ({} if args.test else {"train": train})
    for name, copies in probes.items():  # without labels, which may no longer be true
        files[name] = [Row({key: row[key] for key in ("id", *task.fields)}) for row in copies]
    for name, lines in files.items():
        write_jsonl(args.out / "probes" / f"{name}.jsonl", lines)


def write_edit_sheet(args: Namespace, task: Task, test: list[Row], answers: list[list[str]]) -> bool:
    """Says whether there is a sheet."""
    path, directions = args.out / "edit_sheet.csv", len(task.labels) * (len(task.labels) - 1)
    solvers = [[row.replaced({"prediction": x}) for row, x in zip(test, model, strict=True)] for model in answers]
    if path.exists():
        note(f"kept {path}, which you may have filled in; delete it to get a new one")
    elif picks := edits.pick(test, solvers, max(1, 120 // directions), args.seed):
        write_sheet(path, picks, task.fields, task.context[-1])
    return path.exists()


def describe(args: Namespace, task: Task, train: int, test: int, seen: int, unseen: int, scored: int) -> str:
    test_name = args.test or f"the rest, split by context with seed {args.seed} (see probes/)"
    text = f"Training: {train:,} rows of {args.train}. Test: {test:,} rows of {test_name}. "
    text += f"Context: {', '.join(task.context)}. Target: {', '.join(task.target)}."
    if seen + unseen < train + test:
        text += f" With each shared context given to one side, the cues rest on {seen:,} and {unseen:,}."
    if args.model or args.predictions:
        text += f" Model: {args.model or ', '.join(map(str, args.predictions))}, on {scored:,} test rows."
    return text


def check_folder(args: Namespace | Path, inputs: Sequence[Path | None] = ()) -> None:
    """Version 0.2 gave the folder and the inputs instead of the flags."""
    if isinstance(args, Path):
        folder.check_folder(args, inputs)
    else:
        folder.check_folder(args.out, [args.train, args.test, *(args.predictions or ())])
