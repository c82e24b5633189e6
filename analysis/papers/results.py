"""Finished runs named KIND.SEED, as the report sees them, and their small committed copies."""

import gzip
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from analysis.join import Lines, join, right
from analysis.tables import Cell, Number, Table
from data.cli import InputError
from data.files import atomic, read_json, read_run, write_json
from data.predictions import read_predictions
from data.splits import file_name

PAPERS = read_json(Path(__file__).with_name("papers.json"))
MISSING = "missing"
TRIMMED = "trimmed:"  # before a kind of NLI prompt: the one with LM-BFF's template, even where the printed one has run
_PRINTED = {"prompt-mnli": "printed-mnli", "prompt-snli": "printed-snli", "zero-shot-nli": "zero-shot-printed"}
_RECIPE = ("steps", "epochs", "batch_size", "lr", "shots", "train_size", "template", "verbalizer", "debias")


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
    asked: list[str] = field(default_factory=list)  # the kinds looked up, to say what a table rests on
    loaded: dict[Path, Lines] = field(default_factory=dict)
    local: Collection[str] = ()  # the runs that were made here, and not read from the archive
    left_out: dict[str, str] = field(default_factory=dict)  # runs that could not be used, and why

    @property
    def has_printed(self) -> bool:
        """Whether a prompt with the template that K prints has run. K's NLI tables then use that template."""
        return any(name.startswith("printed-") for name in self.folders)

    @property
    def has_stand_in(self) -> bool:
        """Whether S's hypothesis-only head splits SNLI, since K's larger one has not run."""
        kinds = {Path(name).stem for name in self.folders}
        return "partial-snli" in kinds and "hypothesis-snli" not in kinds

    def _kind_that_serves(self, kind: str) -> str:
        if kind == "hypothesis-snli" and self.has_stand_in:
            self.asked.append(kind)  # so that a table still names it as missing
            return "partial-snli"
        if kind.startswith(TRIMMED):
            return kind.removeprefix(TRIMMED)
        return _PRINTED.get(kind, kind) if self.has_printed else kind

    def runs(self, kind: str) -> list[Path]:
        """The seeds of one kind that may be averaged: those trained and scored like the local ones, or like most."""
        kind = self._kind_that_serves(kind)
        self.asked.append(kind)
        groups: dict[str, list[str]] = {}
        for name, folder in self.folders.items():
            if fnmatch(name, f"{kind}.*"):
                groups.setdefault(self._likeness(folder), []).append(name)
        ranked = sorted(groups.values(), key=lambda names: (-len(set(names) & set(self.local)), -len(names)))
        for names in ranked[1:]:
            self.left_out |= dict.fromkeys(names, f"its recipe or its test rows are not those of {ranked[0][0]}")
        names = sorted(ranked[0], key=lambda name: name not in self.local) if ranked else []
        return [self.folders[name] for name in names]

    def _likeness(self, folder: Path) -> str:
        """What two seeds must share. COPA's two patterns are averaged, so there the template may differ."""
        run = self.record(folder)
        if "task" not in run:
            return ""
        recipe = [run["settings"].get(key) for key in _RECIPE if key != "template" or run["task"]["name"] != "copa"]
        checksums = {file_name(Path(path)): checksum for path, checksum in run["data"].items()}
        tests = {name: (checksums.get(name), run["metrics"][name]["n"]) for name in sorted(run["metrics"])}
        tests.pop("dev", None)  # a few-shot seed has a development set of its own
        return repr([run["base_model"]["name"], recipe, tests])

    def record(self, folder: Path) -> dict[str, Any]:
        return read_run(folder) if (folder / "run.json").exists() else read_json(folder / "attention.json")

    def read(self, path: Path) -> Lines:
        if path not in self.loaded:
            stored = path if path.exists() else path.with_name(path.name + ".gz")
            if not stored.exists():
                raise InputError(f"{path} is missing; restore it, or make {path.parent.parent.name} AGAIN=1")
            self.loaded[path] = read_predictions(stored)
        return self.loaded[path]

    def _scored(self, kind: str, file: str, like: Sequence[Lines]) -> dict[Path, Lines]:
        """The runs that were scored on the rows of `like`, or else on those of the first, and their predictions."""
        found = {folder: self.read(folder / "predictions" / f"{file}.jsonl") for folder in self.runs(kind)}
        rows = [{(line["id"], line.get("label")) for line in lines} for lines in [*like[:1], *found.values()]]
        for folder, its_rows in zip(list(found), rows[len(rows) - len(found) :], strict=True):
            if its_rows != rows[0]:
                self.left_out[folder.name] = f"its rows of {file} are not those of the runs that it is compared with"
                del found[folder]
        return found

    def get(self, kind: str, file: str, like: Sequence[Lines] = ()) -> list[Lines]:
        """Each seed's predictions for one file, in the order of `like`. Empty if no run was scored on those rows."""
        found = self._scored(kind, file, like)
        return join(list(found.values()), list(map(str, found)), like[0] if like else None) if found else []

    def hits(self, kind: str, file: str, like: Sequence[Lines] = ()) -> np.ndarray:
        """(seeds, examples). Runs that share a seed, as COPA's two patterns do, are averaged."""
        hits = right(self.get(kind, file, like))
        seeds = np.array([folder.suffix for folder in self._scored(kind, file, like)])
        return np.array([hits[seeds == seed].mean(0) for seed in sorted(set(seeds))])


def find_runs(folder: Path, only: Sequence[str] | None = None) -> dict[str, Path]:
    found = sorted(path.parent for name in ("run", "attention") for path in folder.glob(f"*/{name}.json"))
    return {path.name: path for path in found if only is None or path.name in only}


def open_results(runs: Path, archived: Path, only: Sequence[str] | None = None) -> Results:
    """The runs in `runs`, or `only` those, and the archived copy of every other run."""
    local = find_runs(runs, only)
    others = {} if runs.resolve() == archived.resolve() else find_runs(archived)
    return Results(dict(sorted((others | local).items())), local=list(local))


def printed(value: Any) -> Cell:
    """A figure from papers.json."""
    return Number(*value) if isinstance(value, list) else value


def archive_run(folder: Path, out: Path) -> None:
    """Copy what the report reads of one run, compressed, in place of any earlier copy. No weights, and no text."""
    copy = out / folder.name
    if copy.resolve() == folder.resolve():
        return
    if (copy / "model.safetensors").exists() or any(copy.glob("*/*.jsonl")):
        raise InputError(f"{copy} is a run, not an earlier report's copy of one; choose another --out")
    for name in read_run(folder)["metrics"] if (folder / "run.json").exists() else ():
        if not any(folder.glob(f"predictions/{name}.jsonl*")):  # never let it replace a whole copy
            raise InputError(f"{folder} is missing predictions/{name}.jsonl; restore it, or make {folder.name} AGAIN=1")
    files = {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*.jsonl.gz")}
    for path in folder.glob("*/*.jsonl"):
        files[Path(f"{path.relative_to(folder)}.gz")] = gzip.compress(path.read_bytes(), mtime=0)
    for name in ("attention.json", "run.json"):  # last, since it marks the copy as whole
        if (folder / name).exists():
            files[Path(name)] = (folder / name).read_bytes()
    if copy.exists():
        shutil.rmtree(copy)
    for relative, content in files.items():
        with atomic(copy / relative) as temporary:
            temporary.write_bytes(content)


def archive(results: Results, out: Path) -> None:
    """Add these runs and their facts to the archive. The other runs there stay."""
    for folder in results.folders.values():
        archive_run(folder, out)
    write_json(out / "facts.json", results.facts)
