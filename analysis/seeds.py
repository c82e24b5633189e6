"""Prediction files are averaged as seeds only if the records beside them show one model with one set of settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.files import OUTSIDE_MODEL, read_json
from data.runs import read_run, seed_differences

_ONLY_SCORING = {"--eval", "--eval-shuffled", "--eval-limit"}  # the files' rows are compared when they are joined


def record_of(path: Path) -> dict[str, Any]:
    """The run.json, or any_model.py's model.json, of a folder or of a prediction file in it. Empty if there is none."""
    folder = path.resolve()
    if folder.is_file():
        folder = folder.parent
    if folder.name in ("predictions", "watch"):
        folder = folder.parent
    elif path.is_file():  # a file that predict.py wrote may lie beside any run
        return {}
    if (folder / "run.json").exists():
        return read_run(folder / "run.json")
    return read_json(folder / OUTSIDE_MODEL) if (folder / OUTSIDE_MODEL).exists() else {}


def _difference(one: Path, other: Path) -> str:
    first, second = record_of(one), record_of(other)
    if first.keys() & {"format", "settings"} != second.keys() & {"format", "settings"}:
        return "only one of them is in a run folder"
    if "watch" in (one.parent.name, other.parent.name) and one.name != other.name:
        return "they are of different steps"
    if "format" in first:
        names = [name for name in seed_differences(first, second) if name not in _ONLY_SCORING]
    else:
        names = [name for name, value in first.get("settings", {}).items() if second["settings"].get(name) != value]
    return f"they differ in {names[0]}" if names else ""


def check_seeds(
    paths: Sequence[Path], remedy: str = "compare different models with scorecard.py NAME=PATH ..."
) -> None:
    for other in paths[1:]:
        if difference := _difference(paths[0], other):
            raise InputError(f"{paths[0]} and {other} are not seeds of one model, since {difference}; {remedy}")
