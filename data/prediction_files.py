"""Reading any model's prediction files, which are all that the analyses need."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.nested import parsed
from data.formats.records import read_rows
from data.formats.text import ID_COLUMNS, normalize_key
from data.labels import label_name, plain_name
from data.predictions import Predictions, by_label
from data.reader import give_ids
from data.tasks import Row, is_edit


def read_predictions(path: Path, label_map: Mapping[str, str] = {}) -> Predictions:
    """Any model's prediction file: lines with an id, perhaps a gold label, and an answer as it was written."""
    lines = read_rows(path, ["prediction"])
    spelling = {normalize_key(key): key for key in lines[0]}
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


def by_id(rows: Sequence[Row], lines: Predictions) -> dict[str, Row]:
    """The one join: each line under its row's id. A line that gives its row another gold label is refused."""
    line_of = {line["id"]: line for line in lines}
    key = next((key for key in rows[0] if normalize_key(key) == lines[0].get("id column")), "id")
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


def read_labels(path: Path, label_map: Mapping[str, str] = {}, prediction_map: Mapping[str, str] = {}) -> Predictions:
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
    line["logits"] = by_label([label_name(label, names, where) for label in scores], values)
