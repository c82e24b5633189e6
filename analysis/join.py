"""Prediction files side by side: joined by id, checked against each other, and turned into arrays."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from data.cli import InputError, note
from data.label_order import note_better_numbering
from data.labels import can_give, is_right, unknown_label
from data.prediction_files import by_id, read_labels
from data.predictions import COPIED, Predictions
from data.tasks import NLI, Row, is_edit


def load(
    paths: Sequence[Path],
    label_map: Mapping[str, str] = {},
    data: list[Row] | None = None,
    prediction_map: Mapping[str, str] = {},
) -> list[Predictions]:
    return join([read_labels(path, label_map, prediction_map) for path in paths], paths, data)


def join(
    models: Sequence[Predictions], names: Sequence[str | Path], data: list[Row] | None = None
) -> list[Predictions]:
    """Each model's lines with gold labels, in one order: that of `data`, or else of the first model that has labels."""
    rows = data or max(models, key=lambda lines: "label" in lines[0])
    for row in rows:
        if "label" not in row:
            raise InputError(f"{row.where}: no gold label for {row['id']!r}; pass the labelled rows with --data")
    gold = [{key: row[key] for key in ("id", *COPIED) if key in row} for row in rows]
    joined = []
    for name, lines in zip(names, models, strict=True):
        line_of = by_id(rows, lines)
        if missing := [row for row in rows if row["id"] not in line_of]:
            cause = f"{name} lacks {len(missing)} of {len(rows)} ids, such as {missing[0]['id']!r} ({missing[0].where})"
            raise InputError(f"{cause}; predict the same rows, or pass the --eval-limit that it was made with")
        if len(lines) > len(rows) and not data:
            raise InputError(f"{name} has {len(lines) - len(rows)} ids that another file lacks; predict the same rows")
        if len(lines) > len(rows):
            note(f"{name}: using {len(rows)} of its {len(lines)} predictions; the others are not among the rows scored")
        joined.append([line_of[keys["id"]].replaced(keys) for keys in gold])
    _check_labels(joined, names, rows)
    return joined


def _check_labels(models: Sequence[Predictions], names: Sequence[str | Path], rows: list[Row]) -> None:
    """Refuse models of different tasks, and answers that are no label: either would only show as a poor accuracy."""
    gold = {row["label"] for row in rows}
    scored = {label for lines in models for label in lines[0].get("logits", ())}
    known = gold | scored | {row["original"]["label"] for row in rows if is_edit(row)}
    if gold <= {*NLI, "non-entailment"}:
        known |= {*NLI, "non-entailment"} if gold == {"entailment"} else set(NLI)
    needed = gold if "non-entailment" in gold else gold | scored  # on HANS, models of two and three labels may mix
    for name, lines in zip(names, models, strict=True):
        labels = lines[0].get("logits")
        if labels and (lacking := [label for label in needed if not can_give(labels, label)]):
            remedy = "give predictions for one task, or rename the model's labels with --prediction-map"
            raise InputError(f"{name} scores {', '.join(labels)}, but not {min(lacking)!r}; {remedy}")
        for line in lines:
            if line["prediction"] not in known:
                cause = unknown_label(line["prediction"], sorted(known), "--prediction-map or --label-map")
                raise InputError(f"{line.where}: {cause}")
        note_better_numbering([line.get("as given", "") for line in lines], lines, str(name))


def column(lines: Sequence[Row], key: str) -> np.ndarray:
    for line in lines:
        if line.get(key) in (None, ""):
            raise InputError(f"{line.where}: no {key!r}; pass a data file that has it with --data")
    return np.array([str(line[key]).strip().lower() for line in lines])


def by_pair(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each pair of values that two columns have, and which rows have it."""
    for a, b in sorted(set(zip(first.tolist(), second.tolist(), strict=True))):
        yield a, b, (first == a) & (second == b)


def is_correct(models: Sequence[Predictions]) -> np.ndarray:
    """(models, examples): whether each prediction is right."""
    return np.array([[is_right(line["prediction"], line["label"]) for line in lines] for lines in models])


def has_logits(models: Sequence[Predictions]) -> bool:
    return all("logits" in line for lines in models for line in lines)


def logits(lines: Predictions, labels: Sequence[str]) -> np.ndarray:
    """(examples, labels)"""
    for line in lines:
        if not labels or line.get("logits", {}).keys() != set(labels):
            raise InputError(f"{line.where}: confidence needs `logits` or `probs` for every label, on every line")
    return np.array([[line["logits"][label] for label in labels] for line in lines], dtype=float)


def model_names(paths: Sequence[str | Path]) -> list[str]:
    """Short names: a run's prediction file goes by the name of its run, unless two would then be alike."""
    short = [p.parent.parent.name if p.parent.name == "predictions" else p.name for p in map(Path, paths)]
    return short if len(set(short)) == len(short) and all(short) else [str(path) for path in paths]
