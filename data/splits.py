"""From a training script's flags to the rows that it trains on and scores."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from data.cli import InputError, note
from data.perturb import view
from data.predictions import check_gold
from data.reader import Row
from data.sampling import few_shot, sample, split_by_context
from data.tasks import Task, read_examples, with_labels


@dataclass(frozen=True)
class Splits:
    train: list[Row]
    scored: dict[str, list[Row]]  # by the name of their prediction file; "dev" selects the checkpoint
    watched: dict[str, list[Row]]  # scored at every check, and never selected on
    files: list[Path]
    available: int  # labelled rows in the training file


def file_name(path: Path) -> str:
    """corpora/hans/test.jsonl is hans-test."""
    return f"{path.absolute().parent.name}-{Path(path.name.removesuffix('.gz')).stem}"


def read_splits(args: Namespace, task: Task, shots: int | None = None, size: int | None = None) -> tuple[Task, Splits]:
    """Train on `shots` rows of each label, or on `size` rows in all, or on every row."""
    train_path, dev_path = args.train, args.dev
    if not train_path:
        folder = args.data_dir / task.name
        if shots and (partition := folder / f"{shots}-{args.seed}").is_dir():
            folder, shots = partition, None  # it was drawn from the whole set, which train.jsonl may not be
        train_path = folder / "train.jsonl"
        if not train_path.exists():
            raise InputError(f"{train_path} is missing; run python -m data.prepare {task.name}, or set --data-dir")
        if not dev_path and not shots and (folder / "dev.jsonl").exists():
            dev_path = folder / "dev.jsonl"
    train = read_examples(train_path, task, args.label_map)
    task, available = with_labels(task, train, train_path), len(train)
    dev = read_examples(dev_path, task, args.label_map) if dev_path else []
    if shots:
        train, rest = few_shot(train, shots, args.seed)
        dev = dev or rest
    elif not dev and not args.train:  # MNLI's development sets are our test sets
        train, dev = split_by_context(train, task, min(2000, len(train) // 10))
    if size and size > len(train):
        raise InputError(f"{size} training rows were asked for, but {train_path} offers {len(train)}; use fewer")
    if not dev:
        note("no development set (--dev), so the last step is kept")

    def read(paths: list[Path], limit: int | None) -> dict[str, list[Row]]:
        named = {}
        for path in paths:
            if file_name(path) in named:
                raise InputError(f"two files would both be scored as {file_name(path)}; rename {path}")
            rows = read_examples(path, task, args.label_map, labelled=False)
            check_gold(rows, task.labels)
            named[file_name(path)] = sample(rows, limit)
        return named

    scored = ({"dev": sample(dev, args.dev_limit)} if dev else {}) | read(args.eval, args.eval_limit)
    for name, rows in read(args.eval_shuffled, args.eval_limit).items():
        scored[f"{name}-shuffled"] = [view(row, task, "shuffled", seed=0) for row in rows]
    watched = read(args.watch, args.dev_limit)
    if unlabelled := [row for rows in watched.values() for row in rows if "label" not in row]:
        raise InputError(f"{unlabelled[0].where}: no label; every row of a --watch file needs one")
    files = [train_path, *filter(None, [dev_path]), *args.eval, *args.eval_shuffled, *args.watch]
    return task, Splits(sample(train, size, args.seed), scored, watched, files, available)
