"""From a model's logits to the lines of a prediction file, and their accuracy."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from data.cli import InputError, note
from data.labels import can_give, is_right, map_to_give
from data.tasks import Row, before_edit, is_edit

Scorer = Callable[[list[Row]], np.ndarray]  # any model: rows -> (rows, labels) logits
Predictions = list[Row]  # one model's predictions
COPIED = ("label", "heuristic", "subcase", "subset", "source")
NO_CHOICE = -1e4  # the logit of a choice that a row does not have


def log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def by_label(labels: Sequence[str], logits: Sequence[float]) -> dict[str, float]:
    """If a map gives two classes one name, their probabilities add."""
    merged: dict[str, float] = {}
    for label, logit in zip(labels, logits, strict=True):
        merged[label] = float(np.logaddexp(merged[label], logit)) if label in merged else logit
    return merged


def predict_rows(scorer: Scorer, rows: list[Row], labels: Sequence[str]) -> Predictions:
    """A prediction for each row; an edit's also holds the one for its original. A tie goes to the first label."""
    logits = scorer(rows + [before_edit(row) for row in rows if is_edit(row)])
    if not np.isfinite(logits).all():
        raise InputError("the model gave non-finite logits; try --precision fp32, or train it with a lower --lr")
    winners = set(logits.argmax(1).tolist())
    if len(rows) >= 20 and len(winners) == 1:
        note(f"warning: the model predicts {labels[winners.pop()]!r} for all {len(rows)} rows")

    def answer(scores: np.ndarray) -> dict[str, Any]:
        rounded = [round(score, 6) for score in scores.tolist()]
        return {"prediction": labels[int(scores.argmax())], "logits": by_label(labels, rounded)}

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


def accuracy(lines: Predictions) -> dict[str, Any]:
    """The metrics of `predict_rows`'s lines. There is no accuracy if the model has none of the gold labels."""
    scored = [line for line in lines if "label" in line]
    metrics: dict[str, Any] = {"n": len(scored), "accuracy": None, "majority": majority(scored) if scored else None}
    if any(can_give(line["logits"], line["label"]) for line in scored):
        metrics["accuracy"] = 100 * sum(is_right(line["prediction"], line["label"]) for line in scored) / len(scored)
    return metrics
