"""A folder of finished runs named KIND.SEED, as the report sees it, and its small committed copy."""

import gzip
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from analysis.join import Lines, join, right
from analysis.tables import Cell, Number, Table
from data.cli import InputError
from data.files import atomic, read_json, write_json
from data.predictions import read_predictions
from data.runs import read_run

PAPERS = read_json(Path(__file__).with_name("papers.json"))
MISSING = "missing"


@dataclass(frozen=True)
class Section:
    """One table or figure of the report. A figure is a function of `analysis.figures` and its arguments."""

    tables: Sequence[Table] = ()
    figures: Sequence[tuple[Any, ...]] = ()
    also_from: Sequence[str] = ()  # kinds of run that it rests on without looking them up


@dataclass
class Results:
    folders: dict[str, Path]
    facts: dict[str, Any] = field(default_factory=dict)  # the few things that predictions can't give
    asked: list[str] = field(default_factory=list)  # the kinds looked up, to list the commands behind a table
    loaded: dict[Path, Lines] = field(default_factory=dict)

    def runs(self, kind: str) -> list[Path]:
        self.asked.append(kind)
        return [folder for name, folder in self.folders.items() if fnmatch(name, f"{kind}.*")]

    def record(self, folder: Path) -> dict[str, Any]:
        return read_run(folder) if (folder / "run.json").exists() else read_json(folder / "attention.json")

    def read(self, path: Path) -> Lines:
        if path not in self.loaded:
            self.loaded[path] = read_predictions(path if path.exists() else path.with_name(path.name + ".gz"))
        return self.loaded[path]

    def get(self, kind: str, file: str, like: Sequence[Lines] = ()) -> list[Lines]:
        """Each seed's predictions for one file, in the order of `like`. Empty if no such run has finished."""
        paths = [folder / "predictions" / f"{file}.jsonl" for folder in self.runs(kind)]
        models = [self.read(path) for path in paths]
        return join(models, list(map(str, paths)), like[0] if like else None) if models else []

    def hits(self, kind: str, file: str, like: Sequence[Lines] = ()) -> np.ndarray:
        """(seeds, examples). Runs that share a seed, as COPA's two patterns do, are averaged."""
        hits, seeds = right(self.get(kind, file, like)), np.array([folder.suffix for folder in self.runs(kind)])
        return np.array([hits[seeds == seed].mean(0) for seed in sorted(set(seeds))])


def find_runs(folder: Path, only: Sequence[str] | None = None) -> dict[str, Path]:
    found = sorted(path.parent for name in ("run", "attention") for path in folder.glob(f"*/{name}.json"))
    return {path.name: path for path in found if only is None or path.name in only}


def printed(value: Any) -> Cell:
    """A figure from papers.json."""
    return Number(*value) if isinstance(value, list) else value


def archive(results: Results, out: Path) -> None:
    """Copy what the report reads, compressed: no weights, and no data text beyond the quoted rows."""
    if out.exists() and not (out / "facts.json").exists():
        raise InputError(f"{out} is not an earlier report's copy of its runs; choose another --out")
    write_json(out / "facts.json", results.facts)
    for old in find_runs(out).values():
        shutil.rmtree(old)
    for name, folder in results.folders.items():
        for path in folder.glob("*/*.jsonl"):
            with atomic(out / name / f"{path.relative_to(folder)}.gz") as temporary:
                temporary.write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        for path in (folder / "attention.json", folder / "run.json"):
            if path.exists():
                with atomic(out / name / path.name) as temporary:
                    shutil.copyfile(path, temporary)
