"""One of our runs, or a published classifier, as a function that the audit can ask."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data.cli import InputError, note
from data.formats.choices import spread_list
from data.labels import is_right, plain_name
from data.predictions import predict_rows
from data.reader import check_text
from data.tasks import Row
from extras.audit.asking.asker import Function
from extras.audit.rows import Data
from running.predictor import load_scorer
from running.saved import Saved, unnamed_labels
from running.trained_on import was_trained_on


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
        for row in rows:
            check_text(row, replace(data.task, keeps_spaces=False))  # as predict.py would read it
        return predict_rows(scorer, rows, labels)

    return predict


def version_of(saved: Saved, precision: str) -> str:
    """All that decides its answers, for the cache. The stored logits stand for its demonstrations and changes."""
    settings = [saved.settings.get(key) for key in ("template", "verbalizer", "input")]
    logits = (saved.source.run or {}).get("witness", {}).get("logits")
    return json.dumps([saved.source.revision, saved.labels, settings, logits, precision])


def unseen_by(saved: Saved, data: Data, places: np.ndarray, files: Sequence[Path]) -> np.ndarray:
    """Those of the test rows at `places` that one of our runs was not trained on.

    `files` are the audit's own, among which an earlier release's run may find its training file under another name.
    """
    kept = places[~np.array(was_trained_on(saved.source, data.rows_of(places), data.task, files))]
    if not len(kept):
        raise InputError(f"{saved.source.name} was trained on all of these test rows; give others with --test")
    if len(kept) < len(places):
        note(f"No model is scored on {len(places) - len(kept):,} test rows that {saved.source.name} trained on.")
    return kept
