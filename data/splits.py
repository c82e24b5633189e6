"""The rows that a run trains on, and those that it scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data.cli import InputError, note
from data.labels import can_give, unknown_label
from data.predictions import check_gold
from data.reader import Files, files_of, read_task, stem
from data.sampling import few_shot, sample, split_by_context, view
from data.tasks import Row, Task, with_labels


@dataclass(frozen=True)
class Splits:
    train: list[Row]
    scored: dict[str, list[Row]]  # by the name of their prediction file; "dev" selects the checkpoint
    watched: dict[str, list[Row]]  # scored at every check, and never selected on
    files: list[Path]
    available: int  # labelled rows in the training file
    weights: np.ndarray | None = None  # (training rows,) for --debias reweight
    bias: np.ndarray | None = None  # (training rows, labels) a bias model's log-probabilities, for --debias poe
    demonstrations: list[Row] | None = None


def file_name(path: Path) -> str:
    """corpora/hans/test.jsonl is hans-test."""
    return f"{path.absolute().parent.name}-{stem(path)}"


def _built_in_files(data_dir: Path, task: Task, shots: int | None, seed: int) -> tuple[Path, Path | None, int | None]:
    """The training file, the development file, and how many shots are still to be drawn from the first."""
    folder = data_dir / task.name
    partition = folder / f"{shots}-{seed}"
    if shots and partition.is_dir():
        folder, shots = partition, None  # it was drawn from the whole set, which train.jsonl may not be
    train, dev = folder / "train.jsonl", folder / "dev.jsonl"
    if not train.exists():
        raise InputError(f"{train} is missing; run python -m data.prepare {task.name}, or set --data-dir")
    return train, dev if dev.exists() and not shots else None, shots


def load_splits(
    task: Task,
    *,
    data_dir: Path = Path("corpora"),
    train: Files | None = None,
    dev: Path | None = None,
    add: Sequence[Path] = (),
    evaluate: Sequence[Path] = (),
    evaluate_shuffled: Sequence[Path] = (),
    watch: Sequence[Path] = (),
    shots: int | None = None,
    size: int | None = None,
    seed: int = 42,
    eval_limit: int | None = None,
    dev_limit: int | None = None,
    label_map: Mapping[str, str] = {},
    columns: Sequence[str] | None = None,
    right: str | None = None,
    demonstrations: Path | None = None,
) -> tuple[Task, Splits]:
    """Train on `shots` rows of each label, or on `size` rows in all, or on every row; and then on those of `add`."""

    def read(path: Files, labelled: bool = True) -> list[Row]:
        nonlocal task  # a later file may have more choices than the first
        task, rows = read_task(path, task, label_map, labelled, columns, right)
        return rows

    def read_tests(paths: Sequence[Path], limit: int | None) -> dict[str, list[Row]]:
        named = {}
        for path in paths:
            if file_name(path) in named:
                raise InputError(f"two files would both be scored as {file_name(path)}; rename {path}")
            rows = read(path, labelled=False)
            check_gold(rows, task.labels)
            named[file_name(path)] = sample(rows, limit)
        return named

    is_built_in = train is None
    if train is None:
        train, its_dev, shots = _built_in_files(data_dir, task, shots, seed)
        dev = dev or its_dev
    train = files_of(train)
    train_rows = read(train)
    available = len(train_rows)
    task = with_labels(task, train_rows, train[0])
    dev_rows = read(dev) if dev else []
    if shots:
        train_rows, rest = few_shot(train_rows, shots, seed)
        dev_rows = dev_rows or rest
    elif is_built_in and not dev_rows:  # MNLI's development sets are our test sets
        train_rows, dev_rows = split_by_context(train_rows, task, min(2000, available // 10))
    if size and size > len(train_rows):
        raise InputError(f"{size} training rows were asked for, but {train[0]} offers {len(train_rows)}; use fewer")
    if not dev_rows:
        note("no development set (--dev), so the last step is kept")
    train_rows = sample(train_rows, size, seed)
    for path in add:
        taken = {row["id"] for row in train_rows}
        for row in read(path):
            train_rows.append(row.replaced({"id": f"{file_name(path)}/{row['id']}"}) if row["id"] in taken else row)

    scored = {"dev": sample(dev_rows, dev_limit)} if dev_rows else {}
    scored |= read_tests(evaluate, eval_limit)
    for name, rows in read_tests(evaluate_shuffled, eval_limit).items():
        scored[f"{name}-shuffled"] = [view(row, task, "shuffled", seed=0) for row in rows]
    watched = read_tests(watch, dev_limit)
    for rows in watched.values():
        _check_watched(rows, task)
    solved = read(demonstrations) if demonstrations else None
    files = files_of([*train, *filter(None, [dev, demonstrations]), *add, *evaluate, *evaluate_shuffled, *watch])
    return task, Splits(train_rows, scored, watched, files, available, demonstrations=solved)


def _check_watched(rows: list[Row], task: Task) -> None:
    for row in rows:
        if "label" not in row:
            raise InputError(f"{row.where}: no label; every row of a --watch file needs one")
    if not any(can_give(task.labels, row["label"]) for row in rows):
        raise InputError(f"{rows[0].where}: {unknown_label(rows[0]['label'], task.labels)}")
