"""The run folder. It holds this run if the flags, the rows and the code are the same. run.json is written last."""

import itertools
import platform
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from data.cli import IS_MAIN, InputError, note
from data.files import (
    CHECKPOINT,
    LOCK,
    MODEL_FILES,
    TRAINED_ON,
    UNFINISHED,
    WEIGHTS,
    locked,
    read_json,
    write_json,
    write_jsonl,
    write_text,
)
from data.formats.records import read_rows
from data.predictions import Scorer, accuracy, predict_rows
from data.runs import RunInfo, differences, read_run, task_of
from data.splits import Splits
from running.trained_on import row_hash


@dataclass(frozen=True)
class Output:
    folder: Path
    flags: Mapping[str, Any] = field(default_factory=dict)  # a script's. All go into run.json, one of your own too.


def _reason_to_train_anew(out: Output, old: RunInfo, run: RunInfo) -> str:
    """How the `old` run in the folder differs from this one. Empty if it is to be kept or resumed.

    other flags or rows    refused, unless --set-aside
    only other code        kept with --any-code; else refused if that would repeat long training; else trained anew
    no difference          kept, unless --again
    """
    is_finished = (out.folder / "run.json").exists()
    has_checkpoint = not is_finished and (out.folder / CHECKPOINT).exists()
    state = "a finished" if is_finished else "an unfinished"
    if changed := differences(old, run):
        if not out.flags.get("set_aside"):
            remedy = "choose another folder, or add --set-aside"
            raise InputError(f"--out {out.folder} holds {state} run with other {changed[0]}; {remedy}")
        return f"other {changed[0]}"
    if out.flags.get("again"):
        return "this run"
    if old.get("code") == run["code"] or (out.flags.get("any_code") and (is_finished or has_checkpoint)):
        return ""
    if has_checkpoint or (is_finished and out.flags.get("same_code")):  # never repeat days of training unasked
        remedy = "AGAIN=1 (--again) trains it anew, and ANY_CODE=1 (--any-code) keeps it"
        raise InputError(f"{out.folder} holds {state} run that other code made; {remedy}")
    return "this run from other code (see --any-code)"


def _note_kept(out: Output, old: RunInfo, run: RunInfo, state: str) -> None:
    though = "" if old.get("code") == run["code"] else ", though the code has changed since"
    note(f"{out.folder} already holds this run, {state}{though}")


def finished_run(out: Output, run: RunInfo, splits: Splits) -> RunInfo | None:
    """The folder's run.json, if that is this very run, and is to be kept."""
    if not (out.folder / "run.json").exists():
        return None
    old = read_run(out.folder / "run.json")
    if _reason_to_train_anew(out, old, run):
        return None
    files = [f"predictions/{name}.jsonl" for name in splits.scored]
    if not run["settings"]["no_save"]:
        files += [WEIGHTS] if old["kind"] == "ngrams" else MODEL_FILES
    for name in files:
        if not _is_whole(out.folder / name, splits):
            raise InputError(f"{out.folder} is missing {name}, or its end; restore it, or add --again to train anew")
    _note_kept(out, old, run, "finished")
    return old


def _is_whole(path: Path, splits: Splits) -> bool:
    """Whether a file of a run is there, and was not cut short by a full disk or a broken copy."""
    try:
        if path.suffix == ".jsonl":
            return path.read_bytes().count(b"\n") == len(splits.scored[path.stem])
        return bool(safe_open(path, "np") if path.name == WEIGHTS else read_json(path))
    except (OSError, SafetensorError, InputError):
        return False


@contextmanager
def claimed(out: Output, run: RunInfo) -> Iterator[None]:
    """Hold the folder for this run. It is then empty, or has what an unfinished attempt at this very run saved."""
    if not IS_MAIN:  # under torchrun, the first process holds it for all
        yield
        return
    with locked(out.folder):
        if any(path.name != UNFINISHED for path in out.folder.glob("[!.]*")):
            _resume_or_set_aside(out, run)
        for leftover in out.folder.glob("**/.tmp*/"):  # of a command that was killed as it wrote
            shutil.rmtree(leftover, ignore_errors=True)
        write_json(out.folder / UNFINISHED, run)
        yield


def _resume_or_set_aside(out: Output, run: RunInfo) -> None:
    is_finished = (out.folder / "run.json").exists()
    path = out.folder / ("run.json" if is_finished else UNFINISHED)
    if not path.exists():
        raise InputError(f"--out {out.folder} holds files that are not a run's; choose a new or empty folder")
    old = read_run(path)
    reason = _reason_to_train_anew(out, old, run)
    if reason or is_finished:
        _set_aside(out.folder, run, reason or "this run")
        return
    _note_kept(out, old, run, "unfinished")
    if old.get("code") != run["code"]:
        run["code"] = f"mixed-{uuid4().hex}"  # two versions made this run, so it matches neither


def _set_aside(folder: Path, run: RunInfo, reason: str) -> None:
    """Move all but the lock to a new folder under ../set-aside. The run's record goes last, in case of a kill."""
    for needed in map(Path, [run["base_model"]["name"], *run["data"]]):
        places = [place.resolve() for place in (needed, *needed.parents)]  # a link in the folder would move too
        if needed.exists() and any(place.is_relative_to(folder.resolve()) for place in places):
            raise InputError(f"--out {folder} holds {needed}, which this run reads; choose another folder")
    size = tqdm.format_sizeof(sum(path.lstat().st_size for path in folder.rglob("*")), "B")
    whole_name = folder.absolute()
    names = (whole_name.parent / "set-aside" / f"{whole_name.name}-{n}" for n in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    aside.mkdir(parents=True)
    for path in sorted(folder.iterdir(), key=lambda path: path.name in ("run.json", UNFINISHED)):
        if path.name != LOCK:
            shutil.move(path, aside)
    note(f"{folder} had {reason}; moved it ({size}) to {aside}")


def finish(folder: Path, run: RunInfo, splits: Splits, scorer: Scorer, started: float, trained_on: set[str]) -> RunInfo:
    """Write the predictions that an earlier attempt has not, then run.json. `started` is a `time.monotonic()`."""
    if not run["settings"]["no_save"]:
        write_text(folder / TRAINED_ON, (f"{digest}\n" for digest in sorted(trained_on)))
    fields = task_of(run).fields
    metrics = {}
    for name, rows in splits.scored.items():
        path = folder / "predictions" / f"{name}.jsonl"
        # Several processes must all predict, or none: one can't tell an old file from the one just written.
        if _is_whole(path, splits) and run.get("processes", 1) == 1:
            lines = read_rows(path)
        else:
            lines = predict_rows(scorer, rows, run["labels"])
            write_jsonl(path, lines)
        metrics[name] = accuracy(lines) | {"trained_on": sum(row_hash(row, fields) in trained_on for row in rows)}
    packages = {name: version(name) for name in ("torch", "tokenizers", "safetensors", "numpy")}
    run["versions"] = {"python": platform.python_version(), **packages}
    run["seconds"] = round(time.monotonic() - started, 1)
    run["metrics"] = metrics
    write_json(folder / "run.json", run)
    if IS_MAIN:
        (folder / CHECKPOINT).unlink(missing_ok=True)
        (folder / UNFINISHED).unlink()
    return run
