"""The accuracy with the shortcut made useless, and the share of the model's margin over chance that this costs."""

import numpy as np

from extras.audit.evidence import FEWEST_ROWS, Estimate, percentage, standard_error
from extras.audit.judging.by_errors import Scored
from extras.audit.judging.figures import ReweightedAccuracy
from extras.audit.judging.verdict import LABEL_NOISE, MOST_ADVANTAGE_LEFT


def chance_of(rows: Scored) -> float:
    """The accuracy of the same answers if they were dealt out at random; for choices, that of a guess."""
    return 100 * float(rows.on_gold(rows.chance).mean() if rows.has_choices else rows.votes.mean(0) @ rows.chance[0])


def _lost_to_noise(prior: np.ndarray, weights: np.ndarray) -> float:
    """Wrong labels gather where the shortcut baseline is surprised, and those are the heavy rows."""
    # Each is the chance of the row's gold label: by mislabelling another class, by the baseline, and as the true label.
    p_mislabelled = LABEL_NOISE * prior / (1 - prior).clip(min=1e-9)
    p_baseline = prior / weights
    p_true = ((p_baseline - p_mislabelled) / (1 - LABEL_NOISE - p_mislabelled).clip(min=1e-9)).clip(0, 1)
    is_wrong = (p_mislabelled * (1 - p_true) / p_baseline).clip(max=1)  # Bayes' rule
    fall = np.average(is_wrong, weights=weights) - is_wrong.mean()
    return float(np.clip(100 * fall / max(1 - is_wrong.mean() - prior.mean(), 1e-9), 0, 100))


def _can_make_it_useless(weights: np.ndarray) -> bool:
    """The rows that the baseline gets right lose weight. The others must make up for most of that."""
    return len(weights) >= FEWEST_ROWS and 1 - weights.mean() <= max(
        0.01, MOST_ADVANTAGE_LEFT * (1 - weights).clip(0).mean()
    )


def reweighted_accuracy(every_row: Scored, answered: np.ndarray, all_weights: np.ndarray) -> ReweightedAccuracy:
    """`every_row` has no votes where the model gave no answer."""
    rows, weights = every_row.take(answered), all_weights[answered]
    counted = weights > 0
    if counted.sum() < FEWEST_ROWS or not _can_make_it_useless(all_weights[all_weights > 0]):
        return ReweightedAccuracy()
    of_all_rows = percentage(every_row.on_gold(every_row.votes), every_row.groups, all_weights)
    hits = rows.on_gold(rows.votes)
    plain, reweighted = percentage(hits, rows.groups), percentage(hits, rows.groups, weights)
    if not plain.above(chance_of(rows)):
        return ReweightedAccuracy(reweighted, of_all_rows)
    margin = plain.value - chance_of(rows)
    lost = (plain.value - reweighted.value) / margin
    # The delta method: how much each row adds to the two accuracies, and so to the share.
    in_plain = (100 * hits - plain.value) / len(hits)
    in_reweighted = (100 * hits - reweighted.value) * weights / weights.sum()
    least_error = 150 / counted.sum()  # the rule of three: with no error in n rows, the rate may still be 3 / n
    error = max(standard_error((1 - lost) * in_plain - in_reweighted, rows.groups), least_error) / margin
    to_noise = _lost_to_noise(rows.on_gold(rows.chance)[counted], weights[counted])
    return ReweightedAccuracy(reweighted, of_all_rows, Estimate(100 * lost, 100 * error), to_noise)
