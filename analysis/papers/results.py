"""Finished runs named KIND.SEED, as the report sees them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from analysis.join import join, right
from analysis.tables import Cell, Number, Table
from data.cli import InputError
from data.files import read_json
from data.predictions import Lines, beside, read_labels
from data.runs import Record, differences, read_run

PAPERS = read_json(Path(__file__).with_name("papers.json"))
MISSING = "missing"
# A section of a page yields its tables and figures. A figure is a function of analysis/figures.py, and its arguments.
# The page shows the tables first. If the section raises Missing, it shows nothing of it but that word.
Section = Iterator[Table | tuple[Any, ...]]
# What may differ between two runs that are averaged. A few-shot seed has training and development rows of its own.
_MAY_DIFFER = {"--seed", "--precision", "--device", "--no-save", "--watch", "--dev-limit", "--train"}
_MAY_DIFFER |= {"--demonstrations", "training rows", "test rows"}


class Missing(Exception):
    """A run that a number rests on has not been made."""


@dataclass
class Results:
    folders: dict[str, Path]  # by name; those made on this machine come first
    facts: dict[str, Any] = field(default_factory=dict)  # the few things that predictions can't give
    asked: dict[str, list[Path]] = field(default_factory=dict)  # each pattern looked up, and the runs that it gave
    left_out: dict[str, str] = field(default_factory=dict)  # runs that could not be used, and why

    def __post_init__(self) -> None:
        self.read = cache(_read)

    def runs(self, kind: str) -> list[Path]:
        """The seeds of one kind, or the runs that the Makefile has given this name. Each is like the first."""
        pattern = self.facts.get("aliases", {}).get(kind, f"{kind}.*")
        folders = self.asked[pattern] = []
        first_of: dict[str, Path] = {}
        for name, folder in self.folders.items():
            if fnmatch(name, pattern):
                first = first_of.setdefault(folder.stem, folder)
                unlike = first != folder and set(differences(record(first), record(folder))) - _MAY_DIFFER
                if unlike:
                    self.left_out[name] = f"it has other {min(unlike)} than {first.name}"
                else:
                    folders.append(folder)
        if not folders:
            raise Missing
        return folders

    def scored(self, kind: str, file: str, like: Lines | None = None) -> dict[Path, Lines]:
        """Each run's predictions for one file, if they are for the rows of `like`, or else for those of the first."""
        models = {}
        for folder in self.runs(kind):
            lines = self.read(folder / "predictions" / f"{file}.jsonl")
            if len(lines) < record(folder)["metrics"].get(file, {}).get("n", 0):
                raise InputError(f"{lines[-1].where}: the file is cut; restore it, or make {folder.name} AGAIN=1")
            like = like or lines
            if {(line["id"], line["label"]) for line in lines} == {(line["id"], line["label"]) for line in like}:
                (models[folder],) = join([lines], [folder.name], like)
            else:
                self.left_out[folder.name] = f"its rows of {file} are not those of the runs that it is compared with"
        if not models:
            raise Missing
        return models

    def get(self, kind: str, file: str, like: Lines | None = None) -> list[Lines]:
        return list(self.scored(kind, file, like).values())

    def hits(self, kind: str, file: str, like: Lines | None = None) -> np.ndarray:
        """(seeds, examples). Runs that share a seed, as COPA's two patterns do, are averaged."""
        models = self.scored(kind, file, like)
        hits = right(list(models.values()))
        seeds = np.array([folder.suffix for folder in models])
        return np.array([hits[seeds == seed].mean(0) for seed in np.unique(seeds)])

    def fact(self, name: str) -> Any:
        if name not in self.facts:
            raise Missing
        return self.facts[name]


def _read(path: Path) -> Lines:
    stored = beside(path, path.name)
    if stored.exists():
        return read_labels(stored)
    raise InputError(f"{path} is missing; restore it, or make {path.parent.parent.name} AGAIN=1")


def record(folder: Path) -> Record:
    return read_run(folder / "run.json")


def stored_accuracy(folder: Path, file: str) -> float:
    return record(folder)["metrics"][file]["accuracy"]


def or_missing(count: int, cells: Any, *args: Any) -> list[Cell]:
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
