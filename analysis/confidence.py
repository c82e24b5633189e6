"""Srikanth and Rudinger's first experiment: does context raise calibrated confidence in the gold label?"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from analysis import stats
from analysis.gaps import with_cues
from analysis.join import is_correct, logits
from analysis.tables import Cell, Number, Table
from data.cli import InputError, note
from data.predictions import Predictions


def labels_of(lines: Predictions) -> list[str]:
    return list(lines[0].get("logits", ()))


def indices(lines: Predictions, labels: list[str]) -> list[int]:
    for line in lines:
        if line["label"] not in labels:
            raise InputError(f"{line.where}: the model has no logit for {line['label']!r}, so no confidence in it")
    return [labels.index(line["label"]) for line in lines]


def temperature(dev: Predictions) -> float:
    fitted = stats.fit_temperature(logits(dev, labels_of(dev)), np.array(indices(dev, labels_of(dev))))
    if not 0.011 < fitted < 99:
        note(f"warning: {dev[0].where}: the temperature is at its limit, {fitted:.2f}; the set is too small or easy")
    return fitted


def probabilities(lines: Predictions, labels: list[str], temperature: float) -> np.ndarray:
    return stats.softmax(logits(lines, labels) / temperature)


def gold_confidence(
    per_seed: Sequence[Predictions], temperatures: Sequence[float], of: Predictions | None = None
) -> np.ndarray:
    """(seeds, examples): the probability of each line's gold label, or of the label of the same line in `of`."""
    labels = labels_of(per_seed[0])
    probs = np.array([probabilities(lines, labels, t) for lines, t in zip(per_seed, temperatures, strict=True)])
    return probs[:, np.arange(len(per_seed[0])), indices(of or per_seed[0], labels)]


def context_gain(partial: Sequence[Predictions], x: np.ndarray, y: np.ndarray) -> Number | None:
    """Full minus partial confidence, where most partial-input models are right."""
    return stats.paired((y - x)[:, with_cues(partial)])


def shift_table(partial: Sequence[Predictions], full: Sequence[Predictions], x: np.ndarray, y: np.ndarray) -> Table:
    """`x` and `y` are the partial and the full models' confidence in the gold label, paired seed by seed."""
    p, f = is_correct(partial), is_correct(full)
    regions = {"both right": p & f, "only full right": ~p & f, "only partial right": p & ~f, "neither right": ~p & ~f}
    rows: list[list[Cell]] = []
    for name, m in (regions | {"all": np.ones_like(p)}).items():
        means = [float(100 * values[m].mean()) if m.any() else None for values in (x, y, y > x)]
        rows.append([name, round(m.sum() / len(m)), stats.accuracy_with_sd(m), *means])
    gain = context_gain(partial, x, y)
    notes = [f"Where the partial-input model is right, context changes confidence by {gain} points."] if gain else []
    columns = ["who is right", "n", "share", "partial confidence", "full confidence", "% where full is more confident"]
    return Table("Confidence in the gold label", columns, rows, notes)


def temperature_table(files: Sequence[Path], temperatures: Sequence[float]) -> Table:
    rows: list[list[Cell]] = [[str(path), Number(t, digits=3)] for path, t in zip(files, temperatures, strict=True)]
    return Table("Temperatures", ["predictions", "temperature"], rows)
