"""The run folder: whether it holds a run already, claiming it, and finishing it with run.json, written last."""

import hashlib
import itertools
import json
import platform
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from safetensors import SafetensorError, safe_open

from data.cli import IS_MAIN, InputError, note
from data.files import (
    CHECKPOINT,
    LOCK,
    MODEL_FILES,
    UNFINISHED,
    WEIGHTS,
    locked,
    read_json,
    sha256,
    write_json,
    write_jsonl,
)
from data.predictions import Scorer, accuracy, predict_rows, read_predictions
from data.runs import FORMAT, Record, differences, read_run
from data.splits import Splits
from data.tasks import Row, Task

_ROOT = Path(__file__).parent.parent
_NOT_FOR_TRAINING = ("analysis", "auditing", "benchmarks", "tests")
_INCIDENTAL = ("out", "json", "set_aside", "checkpoint_every", "again", "any_code", "defaults")  # change no result


@dataclass(frozen=True)
class Output:
    """Where a run goes, and what to do about one that is there."""

    folder: Path
    save: bool = True  # the weights too
    set_aside: bool = False  # move a different run out of the way
    again: bool = False  # move this very run out of the way too, and repeat it
    settings: Mapping[str, Any] = field(default_factory=dict)  # a script's flags, for the record
    defaults: Mapping[str, Any] = field(default_factory=dict)  # for flags that are newer than the run that is there
    any_code: bool = False  # keep this run even if other code made it


def _code_checksum() -> str:
    """Of the training code, and of the program that calls it."""
    program = getattr(sys.modules["__main__"], "__file__", None)
    if program is None:
        return uuid4().hex  # a notebook's cells can't be read, so they always count as changed
    files = [Path(program)]
    for pattern in ("*.py", "*/*.py", "data/*/*.py", "model/*/*.py"):
        files += [path for path in sorted(_ROOT.glob(pattern)) if path.parent.name not in _NOT_FOR_TRAINING]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file())).hexdigest()


def _rows_checksum(task: Task, *sets: list[Row]) -> str:
    digest = hashlib.sha256()
    for row in itertools.chain(*sets):
        digest.update(ascii([row.get(key) for key in ("id", "label", *task.fields)]).encode())
    return digest.hexdigest()


def new_record(kind: str, base_model: Record, task: Task, splits: Splits, settings: Record, out: Output) -> Record:
    """What run.json says of a run before it starts. `kind` is prompt, head or ngrams."""
    settings = {"no_save": not out.save, **settings, **out.settings}
    contents = {  # what a Python program can change without touching a file or a flag
        "training rows": _rows_checksum(task, splits.train),
        "test rows": _rows_checksum(task, *splits.scored.values(), *splits.watched.values()),
    }
    # A script's flags name its bias model. A checksum would differ from one processor's rounding to another's.
    if "debias" not in settings:
        remedy = b"".join(x.tobytes() for x in (splits.weights, splits.bias) if x is not None)
        contents["bias model"] = hashlib.sha256(remedy).hexdigest()
    script = Path(sys.argv[0]).name
    record = {
        "format": FORMAT,
        "kind": kind,
        "command": f"{'python ' if script.endswith('.py') else ''}{script} {shlex.join(sys.argv[1:])}",
        "settings": {name: value for name, value in settings.items() if name not in _INCIDENTAL},
        "defaults": {name: value for name, value in out.defaults.items() if name not in _INCIDENTAL},
        "task": asdict(task),
        "labels": task.labels,
        "base_model": base_model,
        "data": {path.as_posix(): sha256(path) for path in splits.files},
        "train_rows": {"used": len(splits.train), "in_file": splits.available},
        "contents": contents,
        "code": _code_checksum(),
    }
    return json.loads(json.dumps(record, default=Path.as_posix))  # as it will be read back


def _reason_to_repeat(out: Output, old: Record, record: Record) -> str:
    """Why a run with the same flags and rows is not to be kept. Empty if it is."""
    has_trained = any((out.folder / name).exists() for name in ("run.json", CHECKPOINT))
    if old.get("code") != record["code"] and not (out.any_code and has_trained):
        return "this run from other code (see --any-code)"
    return "this run" if out.again else ""


def _note_kept(out: Output, old: Record, record: Record, state: str) -> None:
    note(f"{out.folder} already holds this run, {state}")
    if old.get("code") != record["code"]:
        note("the code has changed since that run; --again, or AGAIN=1 for make, sets it aside and trains anew")


def _is_whole(path: Path, splits: Splits) -> bool:
    """Whether a file of a run is there, and was not cut short by a full disk or a broken copy."""
    try:
        if path.suffix == ".jsonl":
            return path.read_bytes().count(b"\n") == len(splits.scored[path.stem])
        return bool(safe_open(path, "np") if path.name == WEIGHTS else read_json(path))
    except (OSError, SafetensorError, InputError):
        return False


def finished_run(out: Output, record: Record, splits: Splits) -> Record | None:
    """The folder's run.json, if that is this very run, and is not to be repeated."""
    if not (out.folder / "run.json").exists():
        return None
    old = read_run(out.folder / "run.json")
    if differences(old, record) or _reason_to_repeat(out, old, record):
        return None
    files = [f"predictions/{name}.jsonl" for name in splits.scored]
    if out.save:
        files += [WEIGHTS] if old["kind"] == "ngrams" else MODEL_FILES
    for name in files:
        if not _is_whole(out.folder / name, splits):
            raise InputError(f"{out.folder} is missing {name}, or its end; restore it, or add --again to train anew")
    _note_kept(out, old, record, "finished")
    return old


@contextmanager
def claimed(out: Output, record: Record) -> Iterator[None]:
    """Hold the folder for this run. It is then empty, or has what an unfinished attempt at this very run saved."""
    if not IS_MAIN:  # under torchrun, the first process holds it for all
        yield
        return
    with locked(out.folder):
        if any(path.name != UNFINISHED for path in out.folder.glob("[!.]*")):
            _resume_or_set_aside(out, record)
        for leftover in out.folder.glob("**/.tmp*/"):  # of a command that was killed as it wrote
            shutil.rmtree(leftover, ignore_errors=True)
        write_json(out.folder / UNFINISHED, record)
        yield


def _resume_or_set_aside(out: Output, record: Record) -> None:
    is_finished = (out.folder / "run.json").exists()
    path = out.folder / ("run.json" if is_finished else UNFINISHED)
    if not path.exists():
        raise InputError(f"--out {out.folder} holds files that are not a run's; choose a new or empty folder")
    old = read_run(path)
    changed = differences(old, record)
    if changed and not out.set_aside:
        state = "a finished" if is_finished else "an unfinished"
        remedy = "choose another folder, or add --set-aside"
        raise InputError(f"--out {out.folder} holds {state} run with other {changed[0]}; {remedy}")
    reason = f"other {changed[0]}" if changed else _reason_to_repeat(out, old, record)
    if reason or is_finished:
        note(f"{out.folder} had {reason or 'this run'}; moved it to {_move_aside(out)}")
    else:
        _note_kept(out, old, record, "unfinished")
        record["code"] = old.get("code")  # a run that goes on from here is not wholly of the new code


def _move_aside(out: Output) -> Path:
    """Move all but the lock to a new folder under ../set-aside. The record goes last, in case of a kill."""
    folder = out.folder.absolute()
    names = (folder.parent / "set-aside" / f"{folder.name}-{n}" for n in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    aside.mkdir(parents=True)
    for path in sorted(folder.iterdir(), key=lambda path: path.name in ("run.json", UNFINISHED)):
        if path.name != LOCK:
            shutil.move(path, aside)
    return aside


def finish(folder: Path, record: Record, splits: Splits, scorer: Scorer, started: float) -> Record:
    """Write the predictions that an earlier attempt has not, then run.json. `started` is a `time.monotonic()`."""
    metrics = {}
    for name, rows in splits.scored.items():
        path = folder / "predictions" / f"{name}.jsonl"
        # Several processes must all predict, or none: one can't tell an old file from the one just written.
        if _is_whole(path, splits) and record.get("processes", 1) == 1:
            lines = read_predictions(path)
        else:
            lines = predict_rows(scorer, rows, record["labels"])
            write_jsonl(path, lines)
        metrics[name] = accuracy(lines)
    packages = {name: version(name) for name in ("torch", "tokenizers", "safetensors", "numpy")}
    record["versions"] = {"python": platform.python_version(), **packages}
    record["seconds"] = round(time.monotonic() - started, 1)
    record["metrics"] = metrics
    write_json(folder / "run.json", record)
    if IS_MAIN:
        (folder / CHECKPOINT).unlink(missing_ok=True)
        (folder / UNFINISHED).unlink()
    return record
