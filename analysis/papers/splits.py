"""The ways in which Kavumba et al. split a test set into the examples with cues and those without."""

from typing import NamedTuple

import numpy as np

from analysis import gaps, hans, stats
from analysis.join import column
from analysis.papers.results import Results, record
from analysis.tables import Cell, Number
from data.predictions import Lines

NLI_SETS = {"MNLI": ("mnli", "mnli-matched"), "MNLI-mm": ("mnli", "mnli-mismatched"), "SNLI": ("snli", "snli-test")}
LEARNT = 62  # the development accuracy from which a model of shuffled choices votes; the majority there is 55


class Split(NamedTuple):
    rows: Lines
    cue: np.ndarray
    is_sound: bool = True  # false if the models that made it have not learnt, so that it is a split at random


def split_by(results: Results, file: str, by: str) -> Split:
    """`by` is a kind of run, whose seeds vote. On HANS the cues are known, and in COPA `by` may be "subset"."""
    if file == "hans-test":
        rows = results.get(by, file)[0]
        return Split(rows, hans.entailed(rows))
    if by == "subset":
        rows = results.get("zero-shot-copa-*", file)[0]
        return Split(rows, column(rows, "subset") == "easy")
    models = results.scored(by, file)
    voters = list(models.values())
    is_sound = gaps.beats_majority(voters)
    if by == "shuffled-copa":
        learnt = [lines for folder, lines in models.items() if record(folder)["metrics"]["dev"]["accuracy"] >= LEARNT]
        voters = learnt or voters
        is_sound = len(learnt) >= 3
    return Split(voters[0], gaps.with_cues(voters), is_sound)


def sides(results: Results, kind: str, file: str, by: str) -> tuple[np.ndarray, np.ndarray]:
    """The (seeds, examples) hits of the runs of `kind`: with cues, and without."""
    split = split_by(results, file, by)
    hits = results.hits(kind, file, split.rows)
    return hits[:, split.cue], hits[:, ~split.cue]


def accuracies(results: Results, kind: str, file: str, by: str) -> list[Cell]:
    """With cues, without, and overall."""
    both = sides(results, kind, file, by)
    return [*map(stats.share, both), stats.share(np.hstack(both))]


def gap(results: Results, kind: str, file: str, by: str) -> Number | None:
    return stats.difference(*sides(results, kind, file, by))


def perfect_readers_gap(results: Results, file: str, by: str) -> float:
    split = split_by(results, file, by)
    return gaps.perfect_readers_gap(split.cue, len(split.rows[0]["logits"]))
