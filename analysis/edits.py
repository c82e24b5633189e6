"""Srikanth and Rudinger's second experiment: edit the context so that the label changes, and see if a model follows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from analysis import stats
from analysis.confidence import gold_confidence, labels_of, probabilities
from analysis.join import by_pair, column, is_correct
from analysis.tables import Cell, Number, Table
from data.cli import InputError, note
from data.prediction_files import by_id
from data.predictions import Predictions
from data.sampling import stable_hash
from data.tasks import Row, is_edit


def originals(lines: Predictions, data: list[Row] | None = None, others: Predictions | None = None) -> Predictions:
    """The prediction for each edit's original: inside the edit's own line, or else in `others` under its id."""
    olds = []
    for row in data or lines:
        if not is_edit(row):
            raise InputError(f"{row.where}: no `original` with an id and label; give edited examples with --data")
        if not row["original"]["label"]:
            raise InputError(f"{row.where}: the original has no label; fill it in")
        olds.append(Row({"id": str(row["original"]["id"]), "label": row["original"]["label"]}, row.where))
    is_inside = all(is_edit(line) and line["original"].get("prediction") for line in lines)
    line_of = {} if is_inside or not others else by_id(olds, others)
    befores = []
    for line, old in zip(lines, olds, strict=True):
        before = line["original"] if is_inside else line_of.get(old["id"])
        if before is None:
            cause = f"no prediction for its original, {old['id']!r}"
            raise InputError(f"{line.where}: {cause}; pass those with --originals")
        befores.append(Row(before | {"label": old["label"]}, line.where))
    return befores


def directions(before: Predictions, after: Predictions) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each old and new label, and which edits go that way."""
    return by_pair(column(before, "label"), column(after, "label"))


def edits_table(
    before: Sequence[Predictions], after: Sequence[Predictions], controls: Mapping[str, Sequence[Predictions]]
) -> Table:
    was, now = is_correct(before), is_correct(after)
    labels = {line["label"] for line in before[0] + after[0]} | set(labels_of(after[0]))
    compared = {"best seed": now[now.mean(1).argmax(), None]} if len(after) > 1 else {}
    compared |= {"before the edit": was, "right both times": was & now}
    compared |= {name: is_correct(per_seed) for name, per_seed in controls.items() if per_seed}
    rows: list[list[Cell]] = []
    for old, new, m in [*directions(before[0], after[0]), ("all", "all", np.ones(now.shape[1], bool))]:
        others = (stats.accuracy_with_sd(hits[:, m]) for hits in compared.values())
        rows.append([old, new, int(m.sum()), stats.accuracy_with_ci(now[:, m]), *others, 100 / len(labels)])
    columns = ["old label", "new label", "n", "accuracy", *compared, "chance"]
    text = "The edits were made where a cue points to the old label, so a partial-input model scores low by design."
    return Table("Accuracy on edited contexts", columns, rows, [text])


def old_label_confidence(
    before: Sequence[Predictions], after: Sequence[Predictions], t: Sequence[float]
) -> list[np.ndarray]:
    return [gold_confidence(before, t), gold_confidence(after, t, of=before[0])]


def old_label_table(x: np.ndarray, y: np.ndarray) -> Table:
    cells = [
        x.shape[1],
        stats.accuracy_with_sd(x),
        stats.accuracy_with_sd(y),
        stats.paired(y - x),
        stats.accuracy_with_sd(y < x),
    ]
    return Table("Confidence in the old label", ["n", "before", "after", "change", "% where it fell"], [cells])


def simplex_points(before: Predictions, after: Predictions, t: float) -> dict[str, np.ndarray]:
    """The (examples, 3) probabilities in each direction, before the edit and after it, under a title."""
    points = {}
    for old, new, m in directions(before, after):
        for when, lines in (("before", before), ("after", after)):
            points[f"{old} → {new}\n{when} the edit"] = probabilities(lines, labels_of(after), t)[m]
    return points


def pick(rows: list[Row], hits: np.ndarray, each: int, seed: int) -> list[tuple[Row, str]]:
    """(example, label to aim for), equally many in each direction, among those with a hit. `hits` is (models, rows)."""
    labels = sorted({row["label"] for row in rows})
    likely = [rows[n] for n in np.flatnonzero(hits.any(0))]
    likely.sort(key=lambda row: stable_hash(seed, row["id"]))
    pools = {old: [row for row in likely if row["label"] == old] for old in labels}
    pools = {old: pool for old, pool in pools.items() if len(pool) >= len(labels) - 1 > 0}
    possible = min([each, *(len(pool) // (len(labels) - 1) for pool in pools.values())])
    if pools and (possible < each or len(pools) < len(labels)):
        note(f"few candidates to edit: {possible} in each direction, from {len(pools)} of {len(labels)} labels")
    picks: list[tuple[Row, str]] = []
    for old, pool in pools.items():
        picks += zip(pool, [new for new in labels if new != old] * possible, strict=False)
    return sorted(picks, key=lambda pair: stable_hash(seed, "order", pair[0]["id"]))


def agreement_cells(a: Sequence[str], b: Sequence[str]) -> list[Cell]:
    """n, agreement, agreement by chance, and Cohen's kappa. That is undefined if there is only one label."""
    same, chance = float(np.mean(np.array(a) == np.array(b))), stats.chance_agreement(a, b)
    kappa = Number((same - chance) / (1 - chance), digits=3) if chance < 1 else None
    return [len(a), 100 * same, 100 * chance, kappa]
