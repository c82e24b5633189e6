"""Writing files so that nothing is half-written and nothing of the user's is lost."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from data.cli import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to, and rename it to `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.touch()
        mode = temporary.stat().st_mode
        yield temporary
        temporary.chmod(mode)  # safetensors would leave its files private
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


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


def check_output(path: Path | None, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, an output that would replace something."""
    if path is None:
        return
    if not next(parent for parent in path.absolute().parents if parent.exists()).is_dir():
        raise InputError(f"{path} lies under a file, not a folder; choose another name")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a plain file; give a file name")
    if any(other and other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input; choose another name for the output")
    if path.stat().st_size and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass --overwrite")
