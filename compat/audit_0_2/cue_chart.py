"""The chart of cues in the reports of versions 0.1 and 0.2."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from analysis.figures import panels


def cue_shares(figure: Any, cues: Sequence[tuple[str, float, float, float | None]]) -> None:
    """Each cue is its name, its label's base rate, and that label's share in the training and the test rows."""
    ax = panels(figure, 1, 1, 7.5, 1.3 + 0.22 * len(cues))[0, 0]
    base, train, test = 100 * np.array([cue[1:] for cue in cues], dtype=float).T
    at = np.arange(len(cues))
    ax.hlines(at, base, train, color="0.7")
    ax.plot(base, at, "k|", label="base rate")
    ax.plot(train, at, "ko", markersize=5, label="training rows")
    ax.plot(test, at, "kx", label="test rows")
    ax.set_yticks(at, [cue[0] for cue in cues])
    ax.set(xlabel="the label's share where the cue occurs (%)", ylabel="cue", xlim=(0, 102), ylim=(len(cues), -1))
    figure.legend(loc="outside lower right", ncols=3, frameon=False)
