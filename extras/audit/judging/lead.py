"""The headline: the accuracy where the shortcut is of no use, and the share of the model's lead that this costs."""

from dataclasses import dataclass

import numpy as np

from extras.audit.evidence import WRONG_GOLD, Estimate, percentage, standard_error
from extras.audit.judging.by_errors import Scored

# The weights average 1 if enough rows go against the guesser. If it is never wrong, no weights can make it useless.
_LEAST_MEAN_WEIGHT = 0.9


@dataclass(frozen=True)
class Loss:
    reweighted: Estimate | None = None
    lead_lost: Estimate | None = None  # in percent; none if the model is not clearly above chance
    by_wrong_gold: float = 0.0  # what a perfect reader would lose, if WRONG_GOLD of the labels were wrong


def chance_of(rows: Scored) -> float:
    """The accuracy of the same answers if they were dealt out at random; for choices, that of a guess."""
    return 100 * float(rows.on_gold(rows.chance).mean() if rows.has_choices else rows.votes.mean(0) @ rows.chance[0])


def _wrong_gold_loss(rows: Scored, weights: np.ndarray) -> float:
    """Wrong labels gather where the guesser is surprised, and those are the heavy rows."""
    prior = rows.on_gold(rows.chance)
    slip = WRONG_GOLD * prior / (1 - prior).clip(min=1e-9)  # the chance that a row of another class gets this label
    guessed = prior / weights
    truly = ((guessed - slip) / (1 - WRONG_GOLD - slip).clip(min=1e-9)).clip(0, 1)
    is_wrong = (slip * (1 - truly) / guessed).clip(max=1)
    fall = np.average(is_wrong, weights=weights) - is_wrong.mean()
    return float(np.clip(100 * fall / max(1 - is_wrong.mean() - prior.mean(), 1e-9), 0, 100))


def loss_under(rows: Scored, weights: np.ndarray) -> Loss:
    if weights.mean() < _LEAST_MEAN_WEIGHT:
        return Loss()
    hits = rows.on_gold(rows.votes)
    plain, reweighted = percentage(hits, rows.groups), percentage(hits, rows.groups, weights)
    lead = plain.value - chance_of(rows)
    if not plain.above(chance_of(rows)):
        return Loss(reweighted)
    lost = (plain.value - reweighted.value) / lead
    # The delta method: how much each row adds to the two accuracies, and so to the share.
    in_plain = (100 * hits - plain.value) / len(hits)
    in_reweighted = (100 * hits - reweighted.value) * weights / weights.sum()
    error = max(standard_error((1 - lost) * in_plain - in_reweighted, rows.groups), 150 / len(hits)) / lead
    return Loss(reweighted, Estimate(100 * lost, 100 * error), _wrong_gold_loss(rows, weights))
