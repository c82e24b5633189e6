"""Softmax regression on a few inputs, by Newton's method. Each input scores every answer, and has one slope."""

import numpy as np

from analysis import stats

_LONGEST_STEP = 4  # in logits; a longer one could overshoot


def fit_slopes(
    inputs: np.ndarray, gold: np.ndarray, offsets: np.ndarray, least: float = -np.inf, keep_rates: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slopes, their standard errors, and the (rows, answers) probabilities. No slope falls below `least`.

    `inputs` is (rows, answers, inputs), and `offsets` are logits that are added. With `keep_rates`, each answer also
    gets a constant, such that its mean probability is its share of `gold`.
    """
    rows, answers, count = inputs.shape
    flat = inputs.reshape(-1, count)
    observed = inputs[np.arange(rows), gold].sum(0, dtype=float)
    rates = np.bincount(gold, minlength=answers) / rows + 1e-9
    slopes = np.full(count, max(least, 0))
    offsets = offsets.astype(inputs.dtype)  # with a thousand labels, wider numbers would double the audit's memory
    for _ in range(40):
        probs = stats.softmax(offsets + inputs @ slopes.astype(inputs.dtype))
        shift = np.log(rates / probs.mean(0, dtype=float)) if keep_rates else np.zeros(answers)
        offsets += shift

        # A standard normal prior on each slope keeps it finite, even if an input is never wrong.
        weighted = flat * probs.reshape(-1, 1)
        expected = weighted.reshape(inputs.shape).sum(1)
        gradient = observed - expected.sum(0, dtype=float) - slopes
        curvature = weighted.T @ flat - expected.T @ expected + np.eye(count)
        free = (slopes > least) | (gradient > 0)
        step = np.zeros(count)
        step[free] = np.linalg.solve(curvature[free][:, free], gradient[free])
        change = abs(flat @ step.astype(inputs.dtype)).max()
        slopes = (slopes + step / max(1, change / _LONGEST_STEP)).clip(min=least)
        if max(change, abs(shift).max()) < 0.02:
            break
    return slopes, np.linalg.inv(curvature).diagonal() ** 0.5, probs
