"""One of our runs, or a published classifier, as a function that the audit can ask."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.cli import InputError, note
from data.files import sha256
from data.formats.choices import spread_list
from data.labels import is_right, plain_name
from data.predictions import predict_rows
from data.reader import read_examples
from data.runs import RunInfo
from data.tasks import Row
from extras.audit.asking.asker import Function
from extras.audit.rows import Data
from running.predictor import load_scorer
from running.saved import Saved, unnamed_labels


def as_function(saved: Saved, data: Data, device: str, precision: str) -> Function:
    name = saved.source.name
    if saved.task.multiple_choice != data.task.multiple_choice:
        raise InputError(f"{name} and this data differ in kind: only one of them is multiple choice")
    labels = data.task.choices or tuple(map(plain_name, saved.labels))
    for gold, row in {row["label"]: row for row in reversed(data.rows_of(data.test.rows))}.items():
        if not any(is_right(label, gold) or is_right(gold, label) for label in labels):
            cause = f"{row.where}: {name} has no label {gold!r}, only {', '.join(labels)}; see --prediction-map"
            raise InputError(unnamed_labels(saved, data.task.labels) or cause)
    if saved.kind == "ngrams" and {device, precision} != {"auto"}:
        note("--device and --precision have no effect with the n-grams")
    scorer = load_scorer(saved, data.task, device, precision)

    def predict(shown: list[dict[str, Any]]) -> list[Row]:
        rows = [Row(row, f"the row {row['id']!r}") for row in shown]
        if data.task.choice_list:
            for row in rows:
                spread_list(row, data.task.choice_list)
        return predict_rows(scorer, rows, labels)

    return predict


def version_of(saved: Saved, precision: str) -> str:
    """All that decides its answers, for the cache. The stored logits stand for its demonstrations and changes."""
    settings = [saved.settings.get(key) for key in ("template", "verbalizer", "input")]
    logits = (saved.source.run or {}).get("witness", {}).get("logits")
    return json.dumps([saved.source.revision, saved.labels, settings, logits, precision])


def _training_files(run: RunInfo) -> dict[str, str]:
    """The checksum of each, by name. Without --train, the first file that a run records is its training file."""
    given = run["settings"].get("train") or next(iter(run["data"]))
    paths = [given] if isinstance(given, str) else given
    paths = [*paths, *run["settings"].get("add", ())]
    return {name: checksum for name, checksum in run["data"].items() if any(map(Path(name).is_relative_to, paths))}


def unseen_by(saved: Saved, data: Data, places: np.ndarray, files: Sequence[Path]) -> np.ndarray:
    """Those of the test rows at `places` that are in no file which one of our runs was trained on.

    `files` are the audit's own, among which the run's may be under another name.
    """
    run = saved.source.run
    if not run or run["settings"].get("steps") == 0:
        return places
    ours = {sha256(path): str(path) for path in files}
    trained: list[Row] = []
    for name, checksum in _training_files(run).items():
        if checksum in ours:
            trained += [row for row in data.rows if row.where.startswith(ours[checksum])]
        elif Path(name).is_file() and sha256(Path(name)) == checksum:
            with contextlib.suppress(InputError):  # then its fields are others than this data's
                trained += read_examples(Path(name), data.task, labelled=False)

    def texts(row: Row) -> frozenset[str]:
        return frozenset(row.get(field, "") for field in data.task.fields)

    seen = set(map(texts, trained))
    kept = places[[texts(row) not in seen for row in data.rows_of(places)]]
    if not len(kept):
        raise InputError(f"{saved.source.name} was trained on the file of these test rows; give others with --test")
    if len(kept) < len(places):
        note(f"No model is scored on {len(places) - len(kept):,} test rows that {saved.source.name} trained on.")
    return kept
