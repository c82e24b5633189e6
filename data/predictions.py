"""Prediction files: what models write, and all that the analyses read."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.cli import InputError, note
from data.perturb import before_edit, is_edit
from data.reader import Row, read_rows
from data.tasks import give_ids, label_name, unknown_label

Scorer = Callable[[list[Row]], np.ndarray]  # any model: rows -> (rows, labels) logits
COPIED = ("label", "heuristic", "subcase", "subset", "source")


def predict_rows(scorer: Scorer, rows: list[Row], labels: Sequence[str]) -> Iterator[Row]:
    """A prediction for each row; an edit's also holds the one for its original. A tie goes to the first label."""
    logits = scorer(rows + [before_edit(row) for row in rows if is_edit(row)])
    if not np.isfinite(logits).all():
        raise InputError("the model gave non-finite logits; try --precision fp32, or train it with a lower --lr")
    if len(rows) >= 20 and len(set(winners := logits.argmax(1).tolist())) == 1:
        note(f"warning: the model predicts {labels[winners[0]]!r} for all {len(rows)} rows")

    def answer(scores: np.ndarray) -> dict[str, Any]:
        rounded = {label: round(float(score), 6) for label, score in zip(labels, scores, strict=True)}
        return {"prediction": labels[int(scores.argmax())], "logits": rounded}

    originals = iter(logits[len(rows) :])
    for row, scores in zip(rows, logits, strict=False):
        line = Row({key: row[key] for key in ("id", *COPIED) if key in row} | answer(scores), row.where)
        if is_edit(row):
            line["original"] = {key: row["original"][key] for key in ("id", "label")} | answer(next(originals))
        yield line


def is_right(prediction: str, label: str) -> bool:
    """On HANS, neutral and contradiction both mean non-entailment."""
    return prediction == label or (label == "non-entailment" and prediction in ("neutral", "contradiction"))


def check_gold(rows: list[Row], labels: Sequence[str]) -> None:
    """Gold labels that a model lacks are copied through, but numbers are never matched to names by guessing."""
    strange = [row for row in rows if "label" in row and not any(is_right(name, row["label"]) for name in labels)]
    if not strange:
        return
    label, where = strange[0]["label"], strange[0].where
    is_number = label.lstrip("-").isdigit() or label in ("true", "false")
    if is_number and not any(row.get("label") in labels for row in rows):
        raise InputError(f"{where}: {unknown_label(label, labels)}")
    note(f"{where}: the model has no label {label!r}; {len(strange)} such rows count as wrong (see --label-map)")


def majority(lines: Sequence[Row]) -> float:
    """The majority baseline, in percent: the share of the commonest gold label among these rows."""
    return 100 * max(Counter(line["label"] for line in lines).values()) / len(lines)


def accuracy(lines: Sequence[Row]) -> dict[str, Any]:
    scored = [line for line in lines if "label" in line]
    if not scored:
        return {"n": 0, "accuracy": None, "majority": None}
    right = sum(is_right(line["prediction"], line["label"]) for line in scored)
    return {"n": len(scored), "accuracy": 100 * right / len(scored), "majority": majority(scored)}


def read_predictions(path: Path, label_map: Mapping[str, str] = {}) -> list[Row]:
    """Any model's prediction file. It needs `id` and `prediction`; `probs` become `logits`."""
    lines = read_rows(path, ["id", "prediction"])
    if not any("id" in line for line in lines):
        raise InputError(f"{path}: the predictions have no `id`; add it, for files are never joined by position")
    give_ids(lines)
    for line in lines:
        tidy(line, label_map, line.where)
        if "prediction" not in line:
            raise InputError(f"{line.where}: no `prediction`; give a prediction file, with a label name for each id")
        if is_edit(line):
            tidy(line["original"], label_map, line.where)
    return lines


def tidy(line: dict[str, Any], label_map: Mapping[str, str], where: str) -> None:
    for key in ("label", "prediction"):
        if name := label_name(line.pop(key, None), label_map, where):
            line[key] = name
    logits, probs = line.pop("logits", None), line.pop("probs", None)
    if not (scores := logits or probs):
        return
    low, high = (-1e30, 1e30) if logits else (0, 1.001)
    valid = isinstance(scores, dict) and all(isinstance(x, int | float) and low <= x <= high for x in scores.values())
    if not valid:
        kind = "logits must map each label's name to a finite number" if logits else "probs must map names to 0..1"
        raise InputError(f'{where}: {kind}, as in {{"yes": 0.9, "no": 0.1}}')
    logits = logits or {label: math.log(max(p, 1e-12)) for label, p in probs.items()}
    line["logits"] = {label_name(label, label_map, where): x for label, x in logits.items()}
