"""Replacing an audit's folder: only what an audit wrote there, and all of it or none."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.files import locked, read_json, sha256, write_json
from extras.audit.asking.probes import COPIES, CUES, REPEAT, SAME, TEST
from extras.audit.facts import Facts
from extras.audit.report.contents import SHEET_FILE, write_contents

_PROBES = [f"probes/{name}.jsonl" for name in ("train", TEST, *COPIES, CUES, SAME)]
_WRITTEN = [
    "audit.json",
    "report.md",
    "report.html",
    "bias.jsonl",
    "rows.csv",
    "figures/accuracy.svg",
    "figures/cues.svg",
]
# Up to version 0.2, audit.json did not list the audit's files.
_UNLISTED = ["report.md", "report.html", "bias.jsonl", *(f"figures/{x}.png" for x in ("baselines", "cues", "model"))]
_UNLISTED += [name for name in _PROBES if Path(name).stem not in (REPEAT, SAME)]
_NEW, _OLD = ".new-audit", ".old-audit"


def _earlier_audit(out: Path) -> dict[str, Any]:
    """Its audit.json, if `out` has one of ours."""
    with contextlib.suppress(InputError, OSError):
        earlier = read_json(out / "audit.json")
        if earlier == {"format": 1} or (earlier.get("format") == 1 and "data_has_shortcuts" in earlier):
            return earlier
    return {}


def _its_files(earlier: Mapping[str, Any]) -> list[str]:
    listed = ["audit.json", *earlier.get("files", _UNLISTED)] if earlier else []
    return [name for name in dict.fromkeys([*_PROBES, *_UNLISTED, *_WRITTEN]) if name in listed]


def check_folder(out: Path, inputs: Sequence[Path | None]) -> None:
    """An earlier audit may be replaced, but nothing else."""
    for folder in (out, out / "probes", out / "figures"):
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"--out {out}: {nearest} is a file, and not a folder; choose another folder")
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(f"--out {out} can't be written ({error.strerror}); choose another folder") from None
    ours = _its_files(_earlier_audit(out))
    for name in [*_WRITTEN, *_PROBES] if not (out / _OLD).exists() else ():  # that is left by a kill, and is put back
        if os.path.lexists(out / name) and (name not in ours or (out / name).is_dir()):
            raise InputError(f"--out {out} holds files that are not an audit's, such as {name}; choose another folder")
    written = {(out / name).resolve() for name in (*_WRITTEN, *_PROBES)}
    for path in inputs:
        if path and path.resolve() in written:
            raise InputError(f"{path} would be written again by this audit; move it, or choose another --out")


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        if (source / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)


def _files_in(folder: Path) -> list[str]:
    """audit.json comes last."""
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return sorted(names, key=lambda name: (name == "audit.json", name))


def _clear_up(out: Path) -> None:
    """If the new audit.json has not arrived, undo the exchange. Renaming works on a full disk too."""
    if (out / _OLD).exists() and (out / _NEW / "audit.json").exists():
        if (out / _OLD / "all moved").exists():
            for name in read_json(out / _NEW / "audit.json")["files"]:
                (out / name).unlink(missing_ok=True)
            (out / _OLD / "all moved").rmdir()
        _move(_files_in(out / _OLD), out / _OLD, out)
    for name in (_OLD, _NEW):
        shutil.rmtree(out / name, ignore_errors=True)


def _keep_edited_rows(facts: Facts, out: Path, earlier: Mapping[str, Any]) -> None:
    """rows.csv is there to be worked on. Unless it is known to be as the audit wrote it, a copy is kept."""
    rows = out / "rows.csv"
    if rows.exists() and sha256(rows) != earlier.get("rows_checksum"):
        copy = next(path for n in count(1) if not (path := out / f"rows.earlier-{n}.csv").exists())
        shutil.copy2(rows, copy)
        facts.warnings.append(f"The earlier rows.csv may have been edited, so it was kept as {copy.name}.")
        note(facts.warnings[-1])


def save(facts: Facts, out: Path) -> None:
    facts = replace(facts, warnings=list(facts.warnings))  # those about this folder are added
    data_files = [*facts.sources.train_files, *facts.sources.test_files]
    inputs = [*data_files, *facts.sources.other_files]
    check_folder(out, inputs)
    checksums = {str(path): sha256(path) for path in data_files if path.is_file()}
    with locked(out):
        _clear_up(out)
        check_folder(out, inputs)
        earlier, new = _earlier_audit(out), out / _NEW
        replaced = _its_files(earlier)
        try:
            _keep_edited_rows(facts, out, earlier)
            numbers = write_contents(facts, new, out) | {"data": checksums, "rows_checksum": sha256(new / "rows.csv")}
            files = [name for name in _files_in(new) if name != SHEET_FILE]
            trained_on = "probes/train.jsonl"  # a model may have been, so it stays for as long as the data is the same
            is_same_data = bool(checksums) and set(earlier.get("data", {}).values()) == set(checksums.values())
            if is_same_data and trained_on in replaced and trained_on not in files and (out / trained_on).exists():
                shutil.copy2(out / trained_on, new / trained_on)
                files.append(trained_on)
            write_json(new / "audit.json", numbers | {"files": files})

            (out / _OLD).mkdir()
            _move(replaced, out, out / _OLD)
            (out / _OLD / "all moved").mkdir()
            _move(_files_in(new), new, out)
        finally:
            _clear_up(out)
