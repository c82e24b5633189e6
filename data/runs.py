"""The run folder: claiming it, and finishing it with `run.json`, which is written last."""

import itertools
import platform
import shlex
import shutil
import sys
import time
from argparse import Namespace
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from data.cli import IS_MAIN, InputError, note
from data.files import read_json, sha256, write_json, write_jsonl
from data.predictions import Scorer, accuracy, predict_rows, read_predictions
from data.splits import Splits
from data.tasks import Task

FORMAT = 1
UNFINISHED, CHECKPOINT = "unfinished.json", "checkpoint.safetensors"
INCIDENTAL = ("out", "json", "set_aside", "checkpoint_every")  # flags that change no result


def read_run(folder: Path) -> dict[str, Any]:
    run = read_json(folder / "run.json")
    if run.get("format") != FORMAT or not run.keys() >= {"kind", "settings", "task", "metrics"}:
        raise InputError(f"{folder}/run.json is not a run of format {FORMAT}; if a newer cueless wrote it, upgrade")
    return run


def task_of(run: dict[str, Any]) -> Task:
    return Task(**run["task"] | {key: tuple(run["task"][key]) for key in ("context", "target", "labels")})


def describe(args: Namespace, kind: str, task: Task, splits: Splits) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value.as_posix() if isinstance(value, Path) else value

    return {
        "format": FORMAT,
        "kind": kind,
        "command": shlex.join(["python", Path(sys.argv[0]).name, *sys.argv[1:]]),
        "settings": {key: plain(value) for key, value in vars(args).items() if key not in INCIDENTAL},
        "task": {key: plain(value) for key, value in asdict(task).items()},
        "labels": list(task.labels),
        "base_model": {"name": args.model, "revision": None},
        "data": {path.as_posix(): sha256(path) for path in splits.files},
        "train_rows": {"used": len(splits.train), "in_file": splits.available},
    }


def claim(folder: Path, run: dict[str, Any], set_aside: bool) -> dict[str, Any] | None:
    """Make `folder` ready for `run`. If it holds this very run, finished, return that instead."""
    finished = (folder / "run.json").exists()
    if finished or (folder / UNFINISHED).exists():
        old = read_run(folder) if finished else read_json(folder / UNFINISHED)
        changed = [f"--{key}".replace("_", "-") for key, x in old["settings"].items() if run["settings"].get(key) != x]
        changed += [key.replace("_", " ") for key in ("data", "base_model") if old[key] != run[key]]
        if not changed:
            note(f"{folder} already holds this run" + ("" if finished else ", unfinished"))
            return old if finished else None
        has_results = any(path.name != UNFINISHED for path in folder.iterdir())
        if has_results and not set_aside:
            state = "a finished" if finished else "an unfinished"
            raise InputError(f"--out {folder} holds {state} run with other {changed[0]}; choose another folder")
        if has_results and IS_MAIN:
            note(f"{folder} had other {changed[0]}; moved it to {move_aside(folder)}")
    elif folder.exists() and (folder.is_file() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(f"--out {folder} holds files that are not a run's; choose a new or empty folder")
    if IS_MAIN:
        write_json(folder / UNFINISHED, run)
    return None


def move_aside(folder: Path) -> Path:
    (aside := folder.parent / "set-aside").mkdir(exist_ok=True)
    names = (aside / f"{folder.name}-{n}" for n in itertools.count(1))
    return Path(shutil.move(folder, next(name for name in names if not name.exists())))


def finish(folder: Path, run: dict[str, Any], splits: Splits, scorer: Scorer, started: float) -> dict[str, Any]:
    """Write the predictions that an earlier attempt has not, then `run.json`."""
    metrics = {}
    for name, rows in splits.scored.items():
        path = folder / "predictions" / f"{name}.jsonl"
        # Several processes must all predict, or none: one can't tell an old file from the one just written.
        if path.exists() and run.get("processes", 1) == 1:
            lines = read_predictions(path)
        else:
            lines = list(predict_rows(scorer, rows, run["labels"]))
            if IS_MAIN:
                write_jsonl(path, lines)
        metrics[name] = accuracy(lines)
    packages = {name: version(name) for name in ("torch", "tokenizers", "safetensors", "numpy")}
    run = run | {
        "versions": {"python": platform.python_version(), **packages},
        "seconds": round(time.monotonic() - started + run.get("seconds", 0), 1),
        "metrics": metrics,
    }
    if IS_MAIN:
        write_json(folder / "run.json", run)
        for leftover in [folder / CHECKPOINT, folder / UNFINISHED, *folder.rglob(".*.tmp")]:
            leftover.unlink(missing_ok=True)
    return run
