"""Prediction files: what models write, and all that the analyses read."""

import ast
import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.cli import InputError, note
from data.formats.text import fold
from data.labels import can_give, is_right, label_name, map_to_give
from data.reader import ID_COLUMNS, give_ids, read_rows
from data.tasks import Row, before_edit, is_edit

Scorer = Callable[[list[Row]], np.ndarray]  # any model: rows -> (rows, labels) logits
COPIED = ("label", "heuristic", "subcase", "subset", "source")
NO_CHOICE = -1e4  # the logit of a choice that a row does not have


class Line(Row):
    """A prediction that remembers what its file called the id, and its answer before any renaming."""

    __slots__ = ("id_column", "given")
    id_column: str
    given: str


def log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def _by_label(labels: Sequence[str], logits: Sequence[float]) -> dict[str, float]:
    """If a map gives two classes one name, their probabilities add."""
    merged: dict[str, float] = {}
    for label, logit in zip(labels, logits, strict=True):
        merged[label] = float(np.logaddexp(merged[label], logit)) if label in merged else logit
    return merged


def predict_rows(scorer: Scorer, rows: list[Row], labels: Sequence[str]) -> Iterator[Row]:
    """A prediction for each row; an edit's also holds the one for its original. A tie goes to the first label."""
    logits = scorer(rows + [before_edit(row) for row in rows if is_edit(row)])
    if not np.isfinite(logits).all():
        raise InputError("the model gave non-finite logits; try --precision fp32, or train it with a lower --lr")
    winners = set(logits.argmax(1).tolist())
    if len(rows) >= 20 and len(winners) == 1:
        note(f"warning: the model predicts {labels[winners.pop()]!r} for all {len(rows)} rows")

    def answer(scores: np.ndarray) -> dict[str, Any]:
        rounded = [round(float(score), 6) for score in scores]
        return {"prediction": labels[int(scores.argmax())], "logits": _by_label(labels, rounded)}

    originals = iter(logits[len(rows) :])
    for row, scores in zip(rows, logits, strict=False):
        line = Row({key: row[key] for key in ("id", *COPIED) if key in row} | answer(scores), row.where)
        if is_edit(row):
            line["original"] = {key: row["original"][key] for key in ("id", "label")} | answer(next(originals))
        yield line


def _strangers(rows: Sequence[Row], labels: Sequence[str]) -> tuple[list[str], bool]:
    """The gold labels that a model with `labels` can never give, and whether that is all of them."""
    gold = sorted({row["label"] for row in rows if "label" in row})
    strange = [label for label in gold if not can_give(labels, label)]
    return strange, strange == gold


def check_gold(rows: list[Row], labels: Sequence[str]) -> None:
    """Gold labels that a model lacks are copied through, but numbers are never matched to names by guessing."""
    strange, is_all = _strangers(rows, labels)
    if not strange:
        return
    affected = [row for row in rows if row.get("label") in strange]
    where = affected[0].where
    if is_all:
        remedy = map_to_give("--label-map", strange, labels)
        note(f"{where}: the gold labels and the model's have none in common, so there is no accuracy; {remedy}")
    else:
        label = affected[0]["label"]
        note(f"{where}: the model has no label {label!r}; {len(affected)} such rows count as wrong (see --label-map)")


def majority(lines: Sequence[Row]) -> float:
    """The majority baseline, in percent: the share of the commonest gold label among these rows."""
    return 100 * max(Counter(line["label"] for line in lines).values()) / len(lines)


def accuracy(lines: Sequence[Row]) -> dict[str, Any]:
    scored = [line for line in lines if "label" in line]
    if not scored:
        return {"n": 0, "accuracy": None, "majority": None}
    if "logits" in scored[0] and _strangers(scored, list(scored[0]["logits"]))[1]:
        return {"n": len(scored), "accuracy": None, "majority": majority(scored)}
    right = sum(is_right(line["prediction"], line["label"]) for line in scored)
    return {"n": len(scored), "accuracy": 100 * right / len(scored), "majority": majority(scored)}


def read_answers(path: Path) -> list[Line]:
    """A prediction file's lines with their ids, and their answers as they were written."""
    rows = read_rows(path, ["prediction"])
    spelling = {fold(key): key for key in rows[0]}
    column = "id" if any("id" in row for row in rows) else next((x for x in ID_COLUMNS if x in spelling), "")
    if not column:
        remedy = "add a column id, pairID, uid, idx or index, for files are never joined by position"
        raise InputError(f"{path}: the predictions have no `id`; {remedy}")
    lines = []
    for row in rows:
        line = Line(row, row.where)
        line["id"] = line.pop(spelling.get(column, column), None)
        line.id_column = column
        lines.append(line)
    give_ids(list(lines))
    return lines


def read_predictions(
    path: Path, label_map: Mapping[str, str] = {}, prediction_map: Mapping[str, str] = {}
) -> list[Row]:
    """Any model's prediction file. It needs an id and `prediction`; `probs` become `logits`."""
    lines = read_answers(path)
    for line in lines:
        line.given = label_name(line.get("prediction"), {}, line.where)
        tidy(line, label_map, line.where, prediction_map)
        if "prediction" not in line:
            raise InputError(f"{line.where}: no `prediction`; give a prediction file, with a label name for each id")
        if is_edit(line):
            tidy(line["original"], label_map, line.where, prediction_map)
    return list(lines)


def model_map(label_map: Mapping[str, str], prediction_map: Mapping[str, str]) -> dict[str, str]:
    """How a model's labels are renamed. The first entry that fits is used, so --prediction-map comes first."""
    return dict(prediction_map) | {old: new for old, new in label_map.items() if old not in prediction_map}


def tidy(
    line: dict[str, Any], label_map: Mapping[str, str], where: str, prediction_map: Mapping[str, str] = {}
) -> None:
    renamed = model_map(label_map, prediction_map)
    for key, names in (("label", label_map), ("prediction", renamed)):
        name = label_name(line.pop(key, None), names, where)
        if name:
            line[key] = name
    logits = pop_logits(line, where)
    if logits:
        line["logits"] = _by_label([label_name(label, renamed, where) for label in logits], list(logits.values()))


def pop_logits(line: dict[str, Any], where: str) -> dict[Any, float]:
    """Take a line's `logits`, or the logarithms of its `probs`. A table's cell holds either as text."""
    logits, probs = line.pop("logits", None), line.pop("probs", None)
    scores = logits or probs
    if not scores:
        return {}
    if isinstance(scores, str):
        with contextlib.suppress(ValueError, SyntaxError, RecursionError, TypeError):
            scores = ast.literal_eval(scores.strip())
    low, high = (-1e30, 1e30) if logits else (0, 1.001)
    valid = isinstance(scores, dict) and all(isinstance(x, int | float) and low <= x <= high for x in scores.values())
    if not valid:
        kind = "logits must map each label's name to a finite number" if logits else "probs must map names to 0..1"
        raise InputError(f'{where}: {kind}, as in {{"yes": 0.9, "no": 0.1}}')
    return scores if logits else {label: math.log(max(p, 1e-12)) for label, p in scores.items()}


def on_ids_of(data: Sequence[Row], lines: Sequence[Row]) -> list[Row]:
    """Predictions that are keyed by a column of the data, such as idx, under the data's own ids."""
    column = getattr(lines[0], "id_column", "id")
    key = next((key for key in data[0] if fold(key) == column), "id")
    if key == "id":
        return list(lines)
    id_of = {str(row.get(key)).strip(): row["id"] for row in data}
    if not any(line["id"] in id_of for line in lines):
        return list(lines)
    if len(id_of) < len(data):
        raise InputError(f"{data[0].where}: the predictions go by {key!r}, which is not unique here; give both an `id`")
    return [line.replaced({"id": id_of.get(line["id"], f"{key} {line['id']}")}) for line in lines]
