"""One folder of finished runs named KIND.SEED, as the report sees them."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from analysis import gaps
from analysis.join import is_correct, join
from analysis.tables import Cell, Number
from data.cli import InputError
from data.files import read_json
from data.prediction_files import beside, read_labels
from data.predictions import Predictions
from data.runs import RunInfo, read_run, seed_differences

PAPERS = read_json(Path(__file__).with_name("papers.json"))
MISSING = "missing"
FACTS = "facts.json"
RECORDS = ("run.json", "attention.json")  # one of them marks a folder as finished


class Missing(Exception):
    """A run that a number rests on has not been made."""


class Results:
    def __init__(self, folder: Path, expected: Sequence[str] = (), any_code: bool = False) -> None:
        """`expected` are all the runs of the scale. With `any_code`, seeds that different code made are averaged."""
        self.is_published = is_published(folder)
        self.any_code = any_code or self.is_published
        # The few things that predictions can't give, such as the sizes of the data files.
        self.facts: dict[str, Any] = read_json(folder / FACTS) if self.is_published else {}
        self.facts["expected"] = sorted(expected or self.facts.get("expected", ()))
        # Seeds are compared with the first of their kind, so the scale's own runs come first.
        self.folders = dict(sorted(find_runs(folder).items(), key=lambda run: run[0] not in self.facts["expected"]))
        self.asked: dict[str, list[Path]] = {}  # each kind that was looked up, and the runs that it gave
        self.left_out: dict[str, str] = {}  # runs that could not be used, and why
        self.read = cache(_read)
        self.warning = ""  # for the top of every page

    def includes(self, kind: str) -> bool:
        """Whether this kind of run is a part of the scale, even if it has not been made yet."""
        return any(is_of_kind(name, kind) for name in self.facts["expected"] or self.folders)

    def runs(self, kind: str) -> list[Path]:
        """The seeds of one kind that share the first one's base model, flags and test files, and the newest's code."""
        folders = [folder for name, folder in self.folders.items() if is_of_kind(name, kind)]
        self.asked[kind] = []
        if not folders:
            raise Missing
        alike = [folder for folder in folders if not unlike(folders[0], folder, any_code=True)]
        newest = max(alike, key=lambda folder: folder.stat().st_mtime)
        for folder in folders:
            if differences := unlike(newest, folder, self.any_code):
                self.left_out[folder.name] = f"it has other {differences[0]} than {newest.name}"
            else:
                self.asked[kind].append(folder)
        return self.asked[kind]

    def control(self, zero_shot: str, tuned: str) -> str:
        """The kind `zero_shot`, as the control of the kind `tuned`. It is missing if its base model differs."""
        theirs, ours = self.runs(zero_shot)[0], self.runs(tuned)[0]
        if record(theirs).get("base_model") != record(ours).get("base_model"):
            self.left_out[theirs.name] = f"it has another base model than {ours.name}"
            raise Missing
        return zero_shot

    def scored(self, kind: str, file: str, like: Predictions | None = None) -> dict[Path, Predictions]:
        """Each run's predictions for one file, if they are for the rows of `like`, or else for those of the first."""
        models = {}
        for folder in self.runs(kind):
            lines = self.read(folder, file)
            like = like or lines
            if {(line["id"], line["label"]) for line in lines} != {(line["id"], line["label"]) for line in like}:
                self.left_out[folder.name] = f"its rows of {file} are not those of the runs that it is compared with"
                continue
            line_of = {line["id"]: line for line in lines}
            models[folder] = [line_of[line["id"]] for line in like]
        if not models:
            raise Missing
        return models

    def get(self, kind: str, file: str, like: Predictions | None = None) -> list[Predictions]:
        return list(self.scored(kind, file, like).values())

    def hits(self, kind: str, file: str, like: Predictions | None = None) -> np.ndarray:
        """(seeds, examples). Runs that share a seed, as COPA's two patterns do, are averaged."""
        models = self.scored(kind, file, like)
        hits = is_correct(list(models.values()))
        seeds = np.array([folder.suffix for folder in models])
        return np.array([hits[seeds == seed].mean(0) for seed in np.unique(seeds)])

    def have_learnt(self, file: str, *kinds: str) -> bool:
        """Whether these models beat the majority baseline on their own test set."""
        return all(gaps.beats_majority(self.get(kind, file)) for kind in kinds)

    def fact(self, name: str) -> Any:
        if name not in self.facts:
            raise Missing
        return self.facts[name]


def find_runs(folder: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted(folder.glob("*")) if any((path / name).exists() for name in RECORDS)}


def is_of_kind(name: str, kind: str) -> bool:
    """prompt-mnli.42 is of the kinds prompt-mnli, prompt-* and prompt-mnli.42."""
    return name == kind or fnmatch(name, f"{kind}.*")


def unlike(one: Path, other: Path, any_code: bool) -> list[str]:
    """What keeps two runs from being averaged."""
    first, second = record(one), record(other)
    if "maps" in first:
        return [key.replace("_", " ") for key in ("base_model", "tokens") if first.get(key) != second.get(key)]
    differences = seed_differences(first, second)
    if one.stem != other.stem:  # COPA's two patterns, which a table asks for together
        differences = [name for name in differences if name not in ("--pattern", "--template")]
    if not any_code and first.get("code") != second.get("code"):
        differences.append("code (see AGAIN=1 and ANY_CODE=1)")
    return differences


def is_published(folder: Path) -> bool:
    """Whether a folder of runs holds the copies that `make publish` makes."""
    return (folder / FACTS).exists()


def record(folder: Path) -> RunInfo:
    """A run's run.json, or what plot_attention.py wrote."""
    if (folder / "attention.json").exists() and not (folder / "run.json").exists():
        return read_json(folder / "attention.json")
    return read_run(folder / "run.json")


def _read(folder: Path, file: str, subfolder: str = "predictions") -> Predictions:
    path = beside(folder / subfolder / file, f"{file}.jsonl")
    remedy = f"restore it, or make {folder.name} AGAIN=1"
    if not path.exists():
        raise InputError(f"{path} is missing; {remedy}")
    lines = read_labels(path)
    if len(lines) < record(folder)["metrics"].get(file, {}).get("n", 0):
        raise InputError(f"{lines[-1].where}: the file is cut; {remedy}")
    return join([lines], [folder.name])[0]


def stored_accuracy(folder: Path, file: str) -> float:
    return record(folder)["metrics"][file]["accuracy"]


def or_missing(count: int, cells: Callable[..., list[Cell]], *args: Any) -> list[Cell]:
    """`cells(*args)`, or if a run is missing, so many cells that say so."""
    try:
        return cells(*args)
    except Missing:
        return [MISSING] * count


def printed(value: Any) -> Cell:
    """A figure from papers.json."""
    return Number(*value) if isinstance(value, list) else value


def mean_of(value: Any) -> float:
    """A figure from papers.json, without its spread."""
    return value[0] if isinstance(value, list) else value
