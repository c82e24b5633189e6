"""The small committed copies of runs, from which a report can be made with no weights and no data."""

import gzip
import json
import shutil
from pathlib import Path

from analysis.papers.results import record
from data.cli import InputError
from data.files import WEIGHTS, atomic

RECORDS = ("run.json", "attention.json", "audit.json")  # one of them marks a folder as finished
_ANSWERS = ("accuracy", "model_relies_on_them", "relied_on")


def find_runs(folder: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted(folder.glob("*")) if any((path / name).exists() for name in RECORDS)}


def archive_run(folder: Path, archive: Path) -> None:
    """Copy a run's record and its compressed predictions, in place of any earlier copy."""
    copy = archive / folder.name
    if (copy / WEIGHTS).exists() or any(copy.glob("*/*.jsonl")) or copy.resolve() == folder.resolve():
        raise InputError(f"{copy} is a run, not an earlier report's copy of one; choose another --out")
    files = {}
    if (folder / "run.json").exists():
        predictions = [folder / "predictions" / f"{name}.jsonl" for name in record(folder)["metrics"]]
        for path in {*predictions, *folder.glob("*/*.jsonl")}:  # all are read before the earlier copy goes
            files[f"{path.relative_to(folder)}.gz"] = gzip.compress(path.read_bytes(), mtime=0)
    name = next(name for name in RECORDS if (folder / name).exists())
    files[name] = (folder / name).read_bytes()  # last, since it marks the copy as whole
    if name == "audit.json":  # only its answers: the rest quotes many rows of the data
        audit = json.loads(files[name])
        files[name] = json.dumps({key: audit[key] for key in _ANSWERS}).encode()
    shutil.rmtree(copy, ignore_errors=True)
    for name, content in files.items():
        with atomic(copy / name) as temporary:
            temporary.write_bytes(content)
