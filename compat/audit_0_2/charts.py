"""The charts of version 0.2's report.md."""

from typing import Any

import numpy as np

from analysis import figures, stats
from auditing.cues import WRONG, leading
from auditing.facts import Facts
from auditing.report.tables import shares_of
from compat.audit_0_2.cue_chart import cue_shares

Charts = dict[str, tuple[Any, ...]]  # by file name: a function of `analysis.figures`, and its arguments


def _hits(found: Facts) -> np.ndarray:
    """(models, rows asked). No answer is a miss."""
    return found.of_model.answers["test"] == found.data.test.gold[found.plan.places]


def _subsets(found: Facts) -> dict[str, np.ndarray]:
    return {**found.of_model.subsets, "overall": np.ones(len(found.plan.places), bool)}


def charts(found: Facts) -> tuple[Charts, Charts]:
    """The data's, and the model's."""
    accuracies = {}
    for name, score in found.of_data.scores.items():
        short = name.removeprefix("the ").partition(":")[0].partition(" (")[0].replace("choice with ", "")
        accuracies[short.replace(", ", ",\n").replace(" on ", "\non ")] = score.accuracy
    of_data: Charts = {"baselines": (figures.bars, {"": {"accuracy": accuracies}}, "baseline")}
    points = []
    for cue in leading([cue for cue in found.cues if cue.confirmed], 18):
        share, base_rate, test_share = (None if x is None else x / 100 for x in shares_of(cue))
        label = "right" if cue.label == WRONG else cue.label
        points.append((f"{cue.name.partition(' (')[0][:50]} → {label[:20]}", base_rate, share, test_share))
    if points:
        of_data["cues"] = cue_shares, points
    if not found.of_model.answers:
        return of_data, {}
    groups = {}
    for name, chosen in _subsets(found).items():
        if chosen.any():
            groups[name.replace(" for ", "\nfor ") + f"\nn = {chosen.sum():,}"] = stats.proportion(
                _hits(found)[:, chosen]
            )
    return of_data, {"model": (figures.bars, {"": {"the model": groups}}, "test rows")}
