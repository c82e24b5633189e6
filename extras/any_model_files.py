"""The files that any_model.py reads and writes. Its folder has predictions/, and model.json to say what made them."""

import hashlib
import json
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.files import OUTSIDE_MODEL, locked, read_json, sha256, write_json, write_jsonl
from data.formats.records import read_rows
from data.labels import can_give
from data.predictions import accuracy
from data.reader import stem
from data.sampling import sample
from data.splits import file_name
from data.standard_sets import NAMES, standard_set
from data.tasks import HANS, NLI, Row


def dev_file(args: Namespace, labels: Sequence[str]) -> Path:
    """The examples to calibrate on."""
    for_nli = args.data_dir / "mnli/16-42/dev.jsonl"
    if not (args.dev or (for_nli.exists() and set(labels) <= set(NLI))):
        remedy = "give --dev or --no-calibration, or for NLI run python -m data.prepare mnli"
        raise InputError(f"calibration needs examples; {remedy}")
    return args.dev or for_nli


def rows_to_predict(
    args: Namespace, read: Callable[[Path], list[Row]], fields: Sequence[str], labels: Sequence[str]
) -> dict[str, list[Row]]:
    """By the name of their prediction file: the files of --data, or else both papers' tests."""
    if args.data:
        names = [stem(path) if stem(path) in NAMES else file_name(path) for path in args.data]
        if len(set(names)) < len(names):
            raise InputError("two files of --data would get the same prediction file; rename one")
        sets = {name: sample(read(path), args.eval_limit) for name, path in zip(names, args.data, strict=True)}
    elif set(fields) <= set(HANS.fields):
        sets = {name: standard_set(name, args.data_dir, args.eval_limit) for name in NAMES}
    else:
        raise InputError("the papers' test sets have the fields premise and hypothesis; for others, give --data")
    for row in chain(*sets.values()):
        if "label" in row and not can_give(labels, row["label"]):
            cause = f"{row.where}: the label {row['label']!r} is none of {', '.join(labels)}"
            raise InputError(f"{cause}; give --data with the model's labels, or another --verbalizer")
    return sets


def revision_of(model: str) -> str | list[str]:
    """A hub model's commit, or the checksums of a folder's weights, since a folder can be overwritten."""
    from transformers.utils import cached_file

    if Path(model).is_dir():
        return [sha256(path) for path in sorted(Path(model).iterdir()) if path.suffix in (".safetensors", ".bin")]
    return Path(str(cached_file(model, "config.json"))).parent.name  # the hub's cache has a folder for each commit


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
