"""Prediction files: what models write, and all that the analyses read."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.cli import InputError, note
from data.formats.nested import parsed
from data.formats.records import read_rows
from data.formats.text import ID_COLUMNS, fold
from data.labels import can_give, is_right, label_name, map_to_give, plain_name
from data.reader import give_ids
from data.tasks import Row, before_edit, is_edit

Scorer = Callable[[list[Row]], np.ndarray]  # any model: rows -> (rows, labels) logits
Lines = list[Row]  # one model's predictions
COPIED = ("label", "heuristic", "subcase", "subset", "source")
NO_CHOICE = -1e4  # the logit of a choice that a row does not have


def log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def _by_label(labels: Sequence[str], logits: Sequence[float]) -> dict[str, float]:
    """If a map gives two classes one name, their probabilities add."""
    merged: dict[str, float] = {}
    for label, logit in zip(labels, logits, strict=True):
        merged[label] = float(np.logaddexp(merged[label], logit)) if label in merged else logit
    return merged


def predict_rows(scorer: Scorer, rows: list[Row], labels: Sequence[str]) -> Lines:
    """A prediction for each row; an edit's also holds the one for its original. A tie goes to the first label."""
    logits = scorer(rows + [before_edit(row) for row in rows if is_edit(row)])
    if not np.isfinite(logits).all():
        raise InputError("the model gave non-finite logits; try --precision fp32, or train it with a lower --lr")
    winners = set(logits.argmax(1).tolist())
    if len(rows) >= 20 and len(winners) == 1:
        note(f"warning: the model predicts {labels[winners.pop()]!r} for all {len(rows)} rows")

    def answer(scores: np.ndarray) -> dict[str, Any]:
        rounded = [round(score, 6) for score in scores.tolist()]
        return {"prediction": labels[int(scores.argmax())], "logits": _by_label(labels, rounded)}

    lines = []
    originals = iter(logits[len(rows) :])
    for row, scores in zip(rows, logits, strict=False):
        line = Row({key: row[key] for key in ("id", *COPIED) if key in row} | answer(scores), row.where)
        if is_edit(row):
            line["original"] = {key: row["original"][key] for key in ("id", "label")} | answer(next(originals))
        lines.append(line)
    return lines


def check_gold(rows: list[Row], labels: Sequence[str]) -> None:
    """Gold labels that a model lacks are copied through, but numbers are never matched to names by guessing."""
    labelled = [row for row in rows if "label" in row]
    lost = [row for row in labelled if not can_give(labels, row["label"])]
    if lost and len(lost) == len(labelled):
        remedy = map_to_give("--label-map", sorted({row["label"] for row in lost}), labels)
        note(f"{lost[0].where}: the gold labels and the model's have none in common, so there is no accuracy; {remedy}")
    elif lost:
        cause = f"the model has no label {lost[0]['label']!r}"
        note(f"{lost[0].where}: {cause}; {len(lost)} such rows count as wrong (see --label-map)")


def majority(lines: Sequence[Row]) -> float:
    """The majority baseline, in percent: the share of the commonest gold label among these rows."""
    return 100 * max(Counter(line["label"] for line in lines).values()) / len(lines)


def accuracy(lines: Lines) -> dict[str, Any]:
    """The metrics of `predict_rows`'s lines. There is no accuracy if the model has none of the gold labels."""
    scored = [line for line in lines if "label" in line]
    metrics: dict[str, Any] = {"n": len(scored), "accuracy": None, "majority": majority(scored) if scored else None}
    if any(can_give(line["logits"], line["label"]) for line in scored):
        metrics["accuracy"] = 100 * sum(is_right(line["prediction"], line["label"]) for line in scored) / len(scored)
    return metrics


def read_predictions(path: Path, label_map: Mapping[str, str] = {}) -> Lines:
    """Any model's prediction file: lines with an id, perhaps a gold label, and an answer as it was written."""
    lines = read_rows(path, ["prediction"])
    spelling = {fold(key): key for key in lines[0]}
    column = next((name for name in ID_COLUMNS if name in spelling), None)
    if not column:
        remedy = "add a column id, pairID, uid, idx or index, for files are never joined by position"
        raise InputError(f"{path}: the predictions have no `id`; {remedy}")
    for line in lines:
        line.update({"id": line.get(spelling[column]), "id column": column})
        label = label_name(line.pop("label", None), label_map, line.where)
        if label:
            line["label"] = label
    give_ids(lines)
    return lines


def beside(path: Path, name: str) -> Path:
    """The file `name` in the folder of `path`, or else its gzipped copy, as an archived run has it."""
    plain, gzipped = path.with_name(name), path.with_name(f"{name}.gz")
    return gzipped if gzipped.exists() and not plain.exists() else plain


def by_id(rows: Sequence[Row], lines: Lines) -> dict[str, Row]:
    """The one join: each line under its row's id. A line that gives its row another gold label is refused."""
    line_of = {line["id"]: line for line in lines}
    key = next((key for key in rows[0] if fold(key) == lines[0].get("id column")), "id")
    id_of = {str(row.get(key)).strip(): row["id"] for row in rows}
    if key != "id" and id_of.keys() & line_of.keys():  # they go by a column of the data, such as idx
        if len(id_of) < len(rows):
            raise InputError(f"{rows[0].where}: the predictions go by {key!r}, which is not unique; give both an `id`")
        line_of = {id_of.get(its_key, f"{key} {its_key}"): line for its_key, line in line_of.items()}
    gold = {row["id"]: plain_name(row["label"]) for row in rows if "label" in row}
    labels = set(gold.values())
    for row_id, line in line_of.items():
        if row_id in gold and line.get("label") in labels - {gold[row_id]}:
            cause = f"the gold label of {row_id!r} is {gold[row_id]!r} in another file"
            raise InputError(f"{line.where}: {cause}; give predictions for these very rows")
    return line_of


def model_map(label_map: Mapping[str, str], prediction_map: Mapping[str, str]) -> dict[str, str]:
    """How a model's labels are renamed. The first entry that fits is used, so --prediction-map comes first."""
    return dict(prediction_map) | {old: new for old, new in label_map.items() if old not in prediction_map}


def read_labels(path: Path, label_map: Mapping[str, str] = {}, prediction_map: Mapping[str, str] = {}) -> Lines:
    """`read_predictions`, where each answer must be a label. `probs` become `logits`."""
    lines = read_predictions(path, label_map)
    names = model_map(label_map, prediction_map)
    for line in lines:
        line["as given"] = label_name(line.get("prediction"), {}, line.where)
        _name_answer(line, names, line.where)
        if not line["prediction"]:
            raise InputError(f"{line.where}: no `prediction`; give a prediction file, with a label name for each id")
        if is_edit(line):
            line["original"]["label"] = label_name(line["original"]["label"], label_map, line.where)
            _name_answer(line["original"], names, line.where)
    return lines


def _name_answer(line: dict[str, Any], names: Mapping[str, str], where: str) -> None:
    line["prediction"] = label_name(line.get("prediction"), names, where)
    logits = line.pop("logits", None)
    scores = parsed(logits or line.get("probs"))  # a table's cell holds them as text
    if not scores:
        return
    low, high = (-1e30, 1e30) if logits else (0, 1.001)
    valid = isinstance(scores, dict) and all(isinstance(x, int | float) and low <= x <= high for x in scores.values())
    if not valid:
        kind = "logits must map each label's name to a finite number" if logits else "probs must map names to 0..1"
        raise InputError(f'{where}: {kind}, as in {{"yes": 0.9, "no": 0.1}}')
    values = [x if logits else math.log(max(x, 1e-12)) for x in scores.values()]
    line["logits"] = _by_label([label_name(label, names, where) for label in scores], values)
