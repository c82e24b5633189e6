"""Writing files so that nothing is half-written and nothing of the user's is lost."""

import glob
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from data.cli import InputError

FORMAT = 1
_MODEL_FILES = ("model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json")
RUN_FILES = ("run.json", "unfinished.json", "checkpoint.safetensors", *_MODEL_FILES)


def _clear_leftovers(path: Path) -> None:
    """Remove the temporary files for `path` of commands that were killed."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        process = leftover.suffixes[-2][1:]
        if os.name == "posix" and process.isdecimal():
            try:
                os.kill(int(process), 0)  # signal 0 sends nothing, and only asks whether the process exists
            except (ProcessLookupError, OverflowError):
                leftover.unlink(missing_ok=True)
            except PermissionError:
                pass  # it exists, and is another user's


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to, and rename it to `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(path)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.touch()
        mode = temporary.stat().st_mode
        yield temporary
        temporary.chmod(mode)  # safetensors would leave its files private
        temporary.replace(path)
    except OSError as error:  # a full disk names no file
        error.filename = error.filename or (str(path) if error.strerror else None)
        raise
    except SafetensorError as error:
        raise InputError(f"{path} could not be written ({error}); free some disk space, and try again") from None
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]], default: Callable[[Any], Any] | None = None) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, default=default)  # `default` is for values that JSON lacks
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(encoder.encode(row) + "\n" for row in rows)


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}); restore it or make it again") from None
    if not isinstance(value, dict):
        raise InputError(f"{path} must hold a JSON object; restore it or make it again")
    return value


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_run(folder: Path) -> dict[str, Any]:
    run = read_json(folder / "run.json")
    if run.get("format") != FORMAT or not run.keys() >= {"kind", "settings", "task", "metrics"}:
        raise InputError(f"{folder}/run.json is not a run of format {FORMAT}; if a newer cueless wrote it, upgrade")
    return run


def _belongs_to_a_run(path: Path) -> bool:
    if path.name in RUN_FILES:
        return any((path.parent / mark).exists() for mark in ("run.json", "unfinished.json", "model.safetensors"))
    record = path.parent.parent / "run.json"
    if not (path.exists() and record.exists()):
        return False
    return path.parent.name == "watch" or (
        path.parent.name == "predictions" and path.stem in read_json(record)["metrics"]
    )


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Any] = ()) -> None:
    """Refuse outputs that are one and the same, lie inside each other, or are inputs. An input may be a list."""
    given = [path for path in outputs if path]
    for one, other in permutations(given, 2):
        if one.resolve().is_relative_to(other.resolve()):
            raise InputError(f"{one} is, or lies in, another output of this command ({other}); choose another name")
    for value in inputs:
        for source in value if isinstance(value, list) else [value]:
            for path in given:
                if isinstance(source, Path) and path.exists() and source.exists() and path.samefile(source):
                    raise InputError(f"{path} is also an input; choose another name for the output")


def check_output(path: Path | None, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, an output that would replace something."""
    if path is None:
        return
    if not next(parent for parent in path.absolute().parents if parent.exists()).is_dir():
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
