"""`make publish`: small copies of runs, from which a report can be made with no weights and no data."""

import gzip
import shutil
from collections.abc import Iterable
from pathlib import Path

from analysis.papers.results import RECORDS, find_runs, record
from data.cli import InputError
from data.files import WEIGHTS, atomic
from data.runs import seed_differences


def publish(folders: Iterable[Path], published: Path) -> None:
    """Copy each run's record and its compressed predictions. If one of them is refused, none is copied."""
    copies = {}
    others = list(find_runs(published).values())
    for folder in folders:
        copy = published / folder.name
        if (copy / WEIGHTS).exists() or any(copy.glob("*/*.jsonl")) or copy.resolve() == folder.resolve():
            raise InputError(f"{copy} is a run, not a published copy of one; choose another --out")
        for other in others:
            if other.stem == folder.stem and (unlike := _differences(other, folder)):
                remedy = f"move it out of {folder.parent}, or to replace those, delete {other.with_suffix('.*')}"
                raise InputError(f"{folder} has other {unlike[0]} than {other}, so nothing was published; {remedy}")
        others.append(folder)
        copies[copy] = _files(folder)
    for copy, files in copies.items():
        shutil.rmtree(copy, ignore_errors=True)
        for name, content in files.items():
            with atomic(copy / name) as temporary:
                temporary.write_bytes(content)


def _differences(one: Path, other: Path) -> list[str]:
    first, second = record(one), record(other)
    if "maps" in first:
        return [key.replace("_", " ") for key in ("base_model", "tokens") if first.get(key) != second.get(key)]
    return seed_differences(first, second)


def _files(folder: Path) -> dict[str, bytes]:
    files = {}
    metrics = record(folder).get("metrics", {})
    for path in {*(folder / "predictions" / f"{name}.jsonl" for name in metrics), *folder.glob("*/*.jsonl")}:
        content = path.read_bytes()
        if content.count(b"\n") < metrics.get(path.stem, {}).get("n", 0):
            raise InputError(f"{path} is cut, so nothing was published; restore it, or make {folder.name} AGAIN=1")
        files[f"{path.relative_to(folder)}.gz"] = gzip.compress(content, mtime=0)
    name = next(name for name in RECORDS if (folder / name).exists())
    files[name] = (folder / name).read_bytes()  # last, since it marks the copy as whole
    return files
