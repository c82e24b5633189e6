"""The run folder: locking it, claiming it, and finishing it with `run.json`, which is written last."""

import errno
import hashlib
import itertools
import os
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
from typing import TYPE_CHECKING, Any, TextIO

from data.cli import IS_MAIN, InputError, note
from data.files import FORMAT, read_json, read_run, sha256, write_json, write_jsonl
from data.predictions import Scorer, accuracy, predict_rows, read_predictions
from data.splits import Splits
from data.tasks import Row, Task

if TYPE_CHECKING:
    from model.remedies import Remedy

_ROOT = Path(__file__).parent.parent
LOCK = ".lock"  # the file only says who holds the lock; one that a killed command left is no obstacle
UNFINISHED, CHECKPOINT = "unfinished.json", "checkpoint.safetensors"
INCIDENTAL = ("out", "json", "set_aside", "checkpoint_every", "again", "defaults")  # flags that change no result


@dataclass(frozen=True)
class Output:
    """Where a run goes, and what to do about one that is there."""

    folder: Path
    save: bool = True  # the weights too
    set_aside: bool = False  # move a different run out of the way
    again: bool = False  # move this very run out of the way too, and repeat it
    settings: Mapping[str, Any] = field(default_factory=dict)  # a script's flags, for the record
    defaults: Mapping[str, Any] = field(default_factory=dict)  # for flags that are newer than the run that is there


def task_of(run: dict[str, Any]) -> Task:
    return Task(**run["task"] | {key: tuple(run["task"][key]) for key in ("context", "target", "labels")})


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value.as_posix() if isinstance(value, Path) else value


def code_checksum() -> str:
    """Of the training code, so that a run made with other code is not passed off as current."""
    digest = hashlib.sha256()
    for pattern in ("train_*.py", "model/*.py", "data/**/*.py", "running/*.py"):
        for path in sorted(_ROOT.glob(pattern)):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _checksum(task: Task, *sets: list[Row]) -> str:
    digest = hashlib.sha256()
    for row in itertools.chain(*sets):
        digest.update(ascii([row.get(key) for key in ("id", "label", *task.fields)]).encode())
    return digest.hexdigest()


def _contents(task: Task, splits: Splits, settings: Mapping[str, Any], remedy: "Remedy | None") -> dict[str, str]:
    """Checksums of what a Python program can change without touching a file or a setting."""
    contents = {
        "training rows": _checksum(task, splits.train),
        "test rows": _checksum(task, *splits.scored.values(), *splits.watched.values()),
    }
    if remedy and "bias_model" not in settings:  # a script's flags say which it is, whatever a processor's rounding
        contents["bias model"] = hashlib.sha256(remedy.bias.tobytes() + remedy.weights.tobytes()).hexdigest()
    return contents


def new_record(
    kind: str, model: str, task: Task, splits: Splits, settings: Mapping[str, Any], remedy: "Remedy | None" = None
) -> dict[str, Any]:
    """What run.json says of a run before it starts. `kind` is prompt, head or ngrams."""
    return {
        "format": FORMAT,
        "kind": kind,
        "command": shlex.join(["python", Path(sys.argv[0]).name, *sys.argv[1:]]),
        "settings": {key: _as_json(value) for key, value in settings.items() if key not in INCIDENTAL},
        "task": {key: _as_json(value) for key, value in asdict(task).items()},
        "labels": list(task.labels),
        "base_model": {"name": model, "revision": None},
        "data": {path.as_posix(): sha256(path) for path in splits.files},
        "train_rows": {"used": len(splits.train), "in_file": splits.available},
        "contents": _contents(task, splits, settings, remedy),
        "code": code_checksum(),
    }


def _differences(old: dict[str, Any], new: dict[str, Any], defaults: Mapping[str, Any]) -> list[str]:
    """A setting that the old run lacks is taken to have had its default, or else none."""
    old_settings = {key: _as_json(defaults.get(key)) for key in new["settings"]} | old["settings"]
    changed = [f"--{key}".replace("_", "-") for key, value in old_settings.items() if new["settings"].get(key) != value]
    changed += [key.replace("_", " ") for key in ("data", "base_model") if old[key] != new[key]]
    old_contents = old.get("contents", {})  # releases up to 0.2 stored only the number of rows
    changed += [key for key, checksum in new.get("contents", {}).items() if old_contents.get(key, checksum) != checksum]
    if old["train_rows"]["used"] != new["train_rows"]["used"]:
        changed.append("training rows")
    return changed


def _check_whole(folder: Path, run: dict[str, Any]) -> None:
    files = [f"predictions/{name}.jsonl" for name in run["metrics"]]
    if not run["settings"].get("no_save"):
        files += ["model.safetensors"] + ([] if run["kind"] == "ngrams" else ["config.json", "tokenizer.json"])
    missing = [name for name in files if not (folder / name).exists()]
    if missing:
        raise InputError(f"{folder} is missing {', '.join(missing)}; restore that, or add --again to train it again")


def claim(
    folder: Path, run: dict[str, Any], set_aside: bool, again: bool = False, defaults: Mapping[str, Any] = {}
) -> dict[str, Any] | None:
    """Make `folder` ready for `run`. If it holds this very run, finished, return that instead."""
    finished = (folder / "run.json").exists()
    if not (finished or (folder / UNFINISHED).exists()):
        if folder.is_file() or any(folder.glob("[!.]*")):
            raise InputError(f"--out {folder} holds files that are not a run's; choose a new or empty folder")
        if IS_MAIN:
            write_json(folder / UNFINISHED, run)
        return None

    old = read_run(folder) if finished else read_json(folder / UNFINISHED)
    changed = _differences(old, run, defaults)
    if IS_MAIN:
        _clear_temporary_files(folder)
    has_results = any(path.name != UNFINISHED for path in folder.glob("[!.]*"))
    if has_results and not changed and not (again and IS_MAIN):
        if finished:
            _check_whole(folder, old)
        note(f"{folder} already holds this run" + ("" if finished else ", unfinished"))
        if old.get("code", run.get("code")) != run.get("code"):
            note("the code has changed since that run; add --again to set it aside and train it again")
            run["code"] = old["code"]  # a run that goes on from here is not wholly of the new code
        return old if finished else None
    if has_results and changed and not set_aside:
        state = "a finished" if finished else "an unfinished"
        raise InputError(f"--out {folder} holds {state} run with other {changed[0]}; choose another folder")
    if IS_MAIN:
        if has_results:
            note(f"{folder} had {'other ' + changed[0] if changed else 'this run'}; moved it to {move_aside(folder)}")
        write_json(folder / UNFINISHED, run)
    return None


def _clear_temporary_files(folder: Path) -> None:
    for leftover in [*folder.rglob(".*.tmp"), *folder.glob(".tmp*")]:  # ours, and those of safetensors
        leftover.unlink(missing_ok=True)


def move_aside(folder: Path) -> Path:
    """Move all but the lock to a new folder under ../set-aside."""
    folder = folder if folder.name else folder.resolve()
    names = (folder.parent / "set-aside" / f"{folder.name}-{n}" for n in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    aside.mkdir(parents=True)
    for path in sorted(folder.iterdir(), key=lambda path: path.name in ("run.json", UNFINISHED)):
        if path.name != LOCK:
            shutil.move(path, aside)
    return aside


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
        (folder / CHECKPOINT).unlink(missing_ok=True)
        (folder / UNFINISHED).unlink(missing_ok=True)
    return run


def _take(file: TextIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(2**20)  # nobody else can read a locked byte, so lock one far beyond the holder's name
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP):
            raise
        note(f"the disk of {Path(file.name).parent} has no locks, so take care that no other command writes there")
    finally:
        file.seek(0)
    return True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time in a folder. The lock is the system's own, so it ends with the process that holds it."""
    if folder.is_file():
        raise InputError(f"--out {folder} is a file; choose a new or empty folder")
    if not IS_MAIN:  # under torchrun, the first process holds it for all
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / LOCK
    with path.open("a+", encoding="utf-8", errors="replace") as file:
        # A holder removes the file as it ends, so the one that we opened may no longer be the folder's.
        if not (_take(file) and os.fstat(file.fileno()).st_nlink):
            holder = file.read().strip() or "another command"
            raise InputError(f"--out {folder} is in use by {holder}; wait for it, or choose another folder")
        file.truncate(0)
        file.write(f"process {os.getpid()} on {platform.node()} ({shlex.join(sys.argv)})")
        file.flush()
        try:
            yield
        finally:
            if sys.platform != "win32":  # there an open file can't be removed
                path.unlink(missing_ok=True)
