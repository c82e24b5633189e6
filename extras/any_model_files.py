"""The files that any_model.py reads and writes. Its folder has predictions/, and model.json to say what made them."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.files import OUTSIDE_MODEL, locked, read_json, sha256, write_json, write_jsonl
from data.formats.records import read_rows
from data.predictions import accuracy
from data.reader import stem
from data.sampling import sample
from data.splits import file_name
from data.standard_sets import NAMES, standard_set
from data.tasks import HANS, Row


def rows_to_predict(
    files: Sequence[Path] | None,
    data_dir: Path,
    limit: int | None,
    read: Callable[[Path], list[Row]],
    fields: Sequence[str],
) -> dict[str, list[Row]]:
    """By the name of their prediction file: the user's files, or else both papers' tests."""
    if not files:
        if not set(fields) <= set(HANS.fields):
            raise InputError("the papers' test sets have the fields premise and hypothesis; for others, give --data")
        return {name: standard_set(name, data_dir, limit) for name in NAMES}
    names = [stem(path) if stem(path) in NAMES else file_name(path) for path in files]  # as --write-inputs names them
    if len(set(names)) < len(names):
        raise InputError("two files of --data would get the same prediction file; rename one")
    return {name: sample(read(path), limit) for name, path in zip(names, files, strict=True)}


def _checksum(rows: list[Row]) -> str:
    return hashlib.sha256(json.dumps(rows, default=str).encode()).hexdigest()


def save_predictions(
    out: Path,
    settings: dict[str, Any],
    dev_rows: list[Row],
    sets: Mapping[str, list[Row]],
    predict: Callable[[list[Row]], list[Row]],
    offsets: Callable[[], list[float]],
) -> dict[str, dict[str, Any]]:
    """Predict each set, unless the folder has its predictions by the same settings. Returns each set's metrics."""
    settings = settings | {"calibrated_on": _checksum(dev_rows) if dev_rows else None}
    if Path(settings["model"]).is_dir():  # a checkpoint may be overwritten under the same name
        weights = [
            path for path in sorted(Path(settings["model"]).iterdir()) if path.suffix in (".safetensors", ".bin")
        ]
        settings["revision"] = [sha256(path) for path in weights]
    record: dict[str, Any] = {"settings": settings, "rows": {}}
    with locked(out):
        if (out / OUTSIDE_MODEL).exists():
            record = read_json(out / OUTSIDE_MODEL)
        elif any(out.glob("[!.]*")):
            raise InputError(f"--out {out} holds other files; choose a new or empty folder")
        for key, value in settings.items():
            if record.get("settings", {}).get(key) != value:
                raise InputError(f"--out {out} holds predictions with another {key}; choose another folder")
        for name, rows in sets.items():
            if record["rows"].get(name, _checksum(rows)) != _checksum(rows):
                raise InputError(f"--out {out} holds predictions for other rows of {name}; choose another folder")

        metrics = {}
        write_json(out / OUTSIDE_MODEL, record)
        for name, rows in sets.items():
            path = out / "predictions" / f"{name}.jsonl"
            if name in record["rows"] and path.exists() and path.read_bytes().count(b"\n") == len(rows):
                note(f"kept {path}")
            else:
                write_jsonl(path, predict(rows))
                record["rows"][name] = _checksum(rows)
                record["calibration"] = offsets() if dev_rows else None
                write_json(out / OUTSIDE_MODEL, record)
            metrics[name] = accuracy(read_rows(path))
    return metrics
