"""Writing files so that nothing is half-written and nothing of the user's is lost."""

import hashlib
import json
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from typing import Any

from filelock import SoftFileLock, Timeout
from safetensors import SafetensorError

from data.cli import IS_MAIN, InputError, is_disk_full

WEIGHTS = "model.safetensors"
UNFINISHED = "unfinished.json"
CHECKPOINT = "checkpoint.safetensors"
DEMONSTRATIONS = "demonstrations.jsonl"
TRAINED_ON = "trained_on.txt"
OUTSIDE_MODEL = "model.json"  # what extras/any_model.py writes in place of a run.json
MODEL_FILES = ("config.json", "tokenizer.json", WEIGHTS)
RUN_FILES = ("run.json", UNFINISHED, CHECKPOINT, DEMONSTRATIONS, TRAINED_ON, *MODEL_FILES, "tokenizer_config.json")
LOCK = ".in-use"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to, and rename it to `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".tmp", dir=path.parent) as scratch:
            temporary = Path(scratch, path.name)
            temporary.touch()
            mode = temporary.stat().st_mode
            yield temporary
            temporary.chmod(mode)  # safetensors would leave its files private
            temporary.replace(path)
    except (OSError, SafetensorError) as error:
        remedy = "free some space" if is_disk_full(error) else "check the disk"
        raise InputError(f"{path} could not be written ({error}); {remedy}, and repeat the command") from None


def write_text(path: Path, pieces: str | Iterable[str]) -> None:
    if IS_MAIN:
        with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
            file.writelines([pieces] if isinstance(pieces, str) else pieces)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]], default: Callable[[Any], Any] | None = None) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, default=default)  # `default` is for values that JSON lacks
    write_text(path, (encoder.encode(row) + "\n" for row in rows))


def read_json(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_text(encoding="utf-8-sig"))}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object ({error}); restore it or make it again") from None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """A cluster's scheduler ends a job by SIGTERM, at which Python would stop without leaving its `with` blocks."""
    is_ours = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if is_ours:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time in a folder. The lock is a file, which works on any disk, and it ends with its process."""
    if folder.is_file():
        raise InputError(f"--out {folder} is a file; choose a new or empty folder")
    try:
        with _exit_on_sigterm(), SoftFileLock(folder / LOCK, timeout=0.2):  # time to clear a killed process's lock
            yield
    except Timeout:
        remedy = f"wait for it, or if it was killed on another machine, delete {folder / LOCK}"
        raise InputError(f"--out {folder} is in use by another command; {remedy}") from None


def _belongs_to_a_run(path: Path) -> bool:
    if path.name in RUN_FILES:
        return any((path.parent / name).exists() for name in ("run.json", UNFINISHED, WEIGHTS))
    record = path.parent.parent / "run.json"
    if not (path.exists() and record.exists()):
        return False
    return path.parent.name == "watch" or path.stem in read_json(record)["metrics"]


def check_apart(*outputs: Path | None) -> None:
    """Refuse outputs that are one and the same, or lie inside each other."""
    for one, other in permutations(filter(None, outputs), 2):
        if one.resolve().is_relative_to(other.resolve()):
            raise InputError(f"{one} is, or lies in, another output of this command ({other}); choose another name")


def check_output(path: Path | None, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, an output that would replace something."""
    if path is None:
        return
    if any(parent.is_file() for parent in path.parents):
        raise InputError(f"{path} lies under a file, not a folder; choose another name")
    if _belongs_to_a_run(path.resolve()):
        raise InputError(f"{path} is a file of the run or model that exists there; choose another name")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a plain file; give a file name")
    if any(other and other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input; choose another name for the output")
    if path.stat().st_size and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass --overwrite")
