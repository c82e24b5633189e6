"""`make publish`: small copies of runs, from which a report can be made with no weights and no data."""

import gzip
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from analysis.papers.results import RECORDS, find_runs, record, unlike
from data.cli import InputError
from data.files import WEIGHTS, atomic


def publish(folders: Iterable[Path], published: Path, any_code: bool) -> None:
    """Copy each run's record and its compressed predictions. If one of them is refused, none is copied."""
    copies: dict[Path, dict[str, bytes]] = {}
    committed, new = list(find_runs(published).values()), list(folders)
    for folder in new:
        copy = published / folder.name
        if (copy / WEIGHTS).exists() or any(copy.glob("*/*.jsonl")) or copy.resolve() == folder.resolve():
            raise InputError(f"{copy} is a run, not a published copy of one; choose another --out")
        for other in committed + new:
            # A committed seed may be of other code than a new seed, but not of other code than its own replacement.
            is_exempt = any_code or (other in committed and other != copy)
            if _experiment(other) == _experiment(folder) and (differences := unlike(other, folder, is_exempt)):
                remedy = f"move it out of {folder.parent}, or delete the runs that it is to replace"
                raise InputError(f"{folder} has other {differences[0]} than {other}, so it was not published; {remedy}")
        copies[copy] = _files(folder)
    for copy, files in copies.items():
        shutil.rmtree(copy, ignore_errors=True)
        for name, content in files.items():
            with atomic(copy / name) as temporary:
                temporary.write_bytes(content)


def _experiment(folder: Path) -> str:
    """What the runs that a table averages have in common: the name without the seed, and without COPA's pattern."""
    return re.sub("-(plain|quoted)$", "", folder.stem)


def _files(folder: Path) -> dict[str, bytes]:
    files = {}
    metrics = record(folder).get("metrics", {})
    for path in {*(folder / "predictions" / f"{name}.jsonl" for name in metrics), *folder.glob("*/*.jsonl")}:
        content = path.read_bytes()
        if content.count(b"\n") < metrics.get(path.stem, {}).get("n", 0):
            raise InputError(f"{path} is cut, so it was not published; restore it, or make {folder.name} AGAIN=1")
        files[f"{path.relative_to(folder)}.gz"] = gzip.compress(content, mtime=0)
    name = next(name for name in RECORDS if (folder / name).exists())
    files[name] = (folder / name).read_bytes()  # last, since it marks the copy as whole
    return files
