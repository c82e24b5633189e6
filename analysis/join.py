"""Prediction files side by side: joined by id, checked against each other, and turned into arrays."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from data.cli import InputError, note
from data.labels import is_right, note_better_numbering, unknown_label
from data.predictions import COPIED, on_ids_of, read_predictions
from data.tasks import NLI, Row, is_edit

Lines = list[Row]  # one model's predictions


def load(
    paths: Sequence[Path],
    label_map: Mapping[str, str] = {},
    data: list[Row] | None = None,
    prediction_map: Mapping[str, str] = {},
) -> list[Lines]:
    models = [read_predictions(path, label_map, prediction_map) for path in paths]
    return join(models, [str(path) for path in paths], data)


def join(models: Sequence[Lines], names: Sequence[str], data: list[Row] | None = None) -> list[Lines]:
    """Each model's lines in one order, with gold labels: the order of `data`, or else of the first model."""
    as_read = models
    if data:
        models = [on_ids_of(data, lines) for lines in models]
    by_id = [{line["id"]: line for line in lines} for lines in models]
    rows = data or models[0]
    for name, lines in zip(names, by_id, strict=True):
        if missing := [row for row in rows if row["id"] not in lines]:
            cause = f"{name} lacks {len(missing)} of {len(rows)} ids, such as {missing[0]['id']!r} ({missing[0].where})"
            raise InputError(f"{cause}; predict the same rows, or pass the --eval-limit that it was made with")
        if len(lines) > len(rows) and not data:
            raise InputError(f"{name} has {len(lines) - len(rows)} ids that {names[0]} lacks; predict the same rows")
        if len(lines) > len(rows):
            note(f"{name}: using {len(rows)} of its {len(lines)} predictions; the others are not among the rows scored")
    joined: list[Lines] = [[] for _ in models]
    for row in rows:
        versions = [row, *(lines[row["id"]] for lines in by_id)]
        gold = {key: version[key] for version in reversed(versions) for key in COPIED if key in version}
        if "label" not in gold:
            raise InputError(f"{row.where}: no gold label for {row['id']!r}; pass the labelled rows with --data")
        if odd := [version for version in versions if version.get("label", gold["label"]) != gold["label"]]:
            raise InputError(f"{odd[0].where}: the gold label of {row['id']!r} is {gold['label']!r} in another file")
        for ordered, version in zip(joined, versions[1:], strict=True):
            ordered.append(version.replaced(gold))
    check_labels(joined, names, rows)
    for name, raw, keyed, ordered in zip(names, as_read, models, joined, strict=True):
        given = {line["id"]: getattr(written, "given", "") for written, line in zip(raw, keyed, strict=True)}
        answers, labels = ([line[key] for line in ordered] for key in ("prediction", "label"))
        note_better_numbering([given[row["id"]] for row in rows], answers, labels, name)
    return joined


def check_labels(models: Sequence[Lines], names: Sequence[str], rows: list[Row]) -> None:
    gold = {line["label"] for line in models[0]}
    scored = {name: set(lines[0]["logits"]) for name, lines in zip(names, models, strict=True) if "logits" in lines[0]}
    known = gold.union(*scored.values(), (row["original"]["label"] for row in rows if is_edit(row)))
    if gold <= {*NLI, "non-entailment"}:
        known |= {*NLI} if "non-entailment" not in gold and gold != {"entailment"} else {*NLI, "non-entailment"}
    for name, labels in scored.items():
        others = set.union(*scored.values()) if "non-entailment" not in gold else labels  # on HANS, 2 and 3 may mix
        if lacking := (others - labels) | {g for g in gold if not any(is_right(label, g) for label in labels)}:
            cause = f"{name} scores {', '.join(sorted(labels))}, but not {min(lacking)!r}"
            raise InputError(
                f"{cause}; give predictions for one task, or rename the model's labels with --prediction-map"
            )
    for line in (line for lines in models for line in lines):
        if line["prediction"] not in known:
            raise InputError(
                f"{line.where}: {unknown_label(line['prediction'], sorted(known), '--prediction-map or --label-map')}"
            )


def column(lines: Sequence[Row], key: str) -> np.ndarray:
    if lacking := [line for line in lines if line.get(key) in (None, "")]:
        raise InputError(f"{lacking[0].where}: no {key!r}; pass a data file that has it with --data")
    return np.array([str(line[key]).strip().lower() for line in lines])


def right(models: Sequence[Lines]) -> np.ndarray:
    """(models, examples)"""
    return np.array([[is_right(line["prediction"], line["label"]) for line in lines] for lines in models], dtype=bool)


def has_logits(models: Sequence[Lines]) -> bool:
    return all("logits" in line for lines in models for line in lines)


def logits(lines: Lines, labels: Sequence[str]) -> np.ndarray:
    """(examples, labels)"""
    if lacking := [line for line in lines if line.get("logits", {}).keys() != set(labels) or not labels]:
        raise InputError(f"{lacking[0].where}: confidence needs `logits` or `probs` for every label, on every line")
    return np.array([[line["logits"][label] for label in labels] for line in lines], dtype=float)


def model_names(paths: Sequence[str | Path]) -> list[str]:
    """Short names: a run's prediction file goes by the name of its run, unless two would then be alike."""
    short = [p.parent.parent.name if p.parent.name == "predictions" else p.name for p in map(Path, paths)]
    return short if len(set(short)) == len(short) and all(short) else [str(path) for path in paths]
