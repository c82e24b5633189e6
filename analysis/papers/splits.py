"""The ways in which Kavumba et al. split a test set into the examples where a cue helps, and the rest."""

import numpy as np

from analysis import gaps, hans, stats
from analysis.join import column
from analysis.papers.results import Results, or_missing, stored_accuracy
from analysis.tables import Cell, Number

NLI_SETS = {"MNLI": ("mnli", "mnli-matched"), "MNLI-mm": ("mnli", "mnli-mismatched"), "SNLI": ("snli", "snli-test")}
LEARNT = 62  # the development accuracy from which a model of shuffled choices votes; the majority there is 55


class CueSplit:
    """The examples of one test file that the runs of a `kind` were scored on, divided in two.

    `by` is the kind of run whose vote divides them. Or it is a field of the data: HANS's "label" or COPA's "subset".
    """

    def __init__(self, results: Results, kind: str, file: str, by: str) -> None:
        self.results = results
        self.file = file
        self.is_sound = True  # false if the models that made it have not learnt, so that it is a split at random
        models = results.scored(kind if by in ("label", "subset") else by, file)
        voters = list(models.values())
        self.rows = voters[0]
        if by == "label":
            self.cue = hans.entailed(self.rows)
        elif by == "subset":
            self.cue = column(self.rows, "subset") == "easy"
        elif by == "shuffled-copa":
            learnt = [lines for run, lines in models.items() if stored_accuracy(run, "dev") >= LEARNT]
            self.cue = gaps.with_cues(learnt or voters)
            self.is_sound = len(learnt) >= 3
        else:
            self.cue = gaps.with_cues(voters)
            self.is_sound = gaps.beats_majority(voters)

    def hits(self, kind: str) -> np.ndarray:
        """(seeds, examples), for the runs of this kind."""
        return self.results.hits(kind, self.file, self.rows)

    def accuracies(self, kind: str) -> list[Cell]:
        """Where the cue helps, on the rest, and overall."""
        hits = self.hits(kind)
        return [
            stats.accuracy_with_sd(hits[:, self.cue]),
            stats.accuracy_with_sd(hits[:, ~self.cue]),
            stats.accuracy_with_sd(hits),
        ]

    def gap(self, kind: str) -> Number | None:
        hits = self.hits(kind)
        return stats.difference(hits[:, self.cue], hits[:, ~self.cue])

    def label_noise_gap(self) -> float:
        return gaps.label_noise_gap(self.cue, len(self.rows[0]["logits"]))


def accuracies(results: Results, kind: str, file: str, by: str) -> list[Cell]:
    return or_missing(3, lambda: CueSplit(results, kind, file, by).accuracies(kind))
