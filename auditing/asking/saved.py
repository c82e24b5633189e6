"""One of our runs, or a published classifier, as a function that the audit can ask."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from auditing.asking.asker import Function
from auditing.rows import Data
from data.cli import InputError, note
from data.files import sha256
from data.formats.choices import spread_list
from data.labels import is_right, plain_name
from data.predictions import predict_rows
from data.reader import read_examples
from data.tasks import Row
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
    """All that decides its answers, for the cache."""
    settings: Mapping[str, Any] = {key: saved.settings.get(key) for key in ("template", "verbalizer", "input")}
    return json.dumps([saved.source.revision(), saved.labels, settings, precision])


def unseen_by(saved: Saved, data: Data, places: np.ndarray, train_files: Sequence[Path]) -> np.ndarray:
    """Those of the test rows at `places` that are not in the file which one of our runs was trained on."""
    run = saved.source.run
    if not run or run["settings"].get("steps") == 0:
        return places
    name, checksum = next(iter(run["data"].items()))  # a run records its training file first
    trained: list[Row] = []
    if checksum in map(sha256, train_files):
        trained = [row for row in data.rows if row.where.startswith(tuple(map(str, train_files)))]
    elif Path(name).is_file() and sha256(Path(name)) == checksum:
        with contextlib.suppress(InputError):  # then its fields are others than this data's
            trained = read_examples(Path(name), data.task, labelled=False)

    def texts(row: Row) -> frozenset[str]:
        return frozenset(row.get(field, "") for field in data.task.fields)

    seen = set(map(texts, trained))
    kept = places[[texts(row) not in seen for row in data.rows_of(places)]]
    if not len(kept):
        raise InputError(f"{saved.source.name} was trained on the file of these test rows; give others with --test")
    if len(kept) < len(places):
        note(f"No model is scored on {len(places) - len(kept):,} test rows that {saved.source.name} trained on.")
    return kept
