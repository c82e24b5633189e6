"""How alike two inputs' attention maps are."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np


def shared_positions(a: Sequence[str], b: Sequence[str], words_only: bool = False) -> tuple[list[int], list[int]]:
    """Where the tokens that both inputs have, in the same order, lie in each."""
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    pairs = [(i + n, j + n) for i, j, size in blocks for n in range(size)]
    pairs = [(i, j) for i, j in pairs if not (words_only and a[i] in ("<s>", "</s>"))]
    return [i for i, _ in pairs], [j for _, j in pairs]


def overlap(maps: Sequence[np.ndarray], tokens: Sequence[Sequence[str]], words_only: bool) -> list[float | None]:
    """For each layer, in percent: how much of each head's attention among the shared tokens falls in the same places.

    `maps` are (layers, heads, queries, keys). 100 means identical. The measure is 1 minus the total variation distance.
    """
    shared = shared_positions(tokens[0], tokens[1], words_only)
    if len(shared[0]) < 2:
        return [None] * len(maps[0])
    a, b = (weights[:, :, at][:, :, :, at] + 1e-30 for weights, at in zip(maps, shared, strict=True))
    same = np.minimum(a / a.sum(-1, keepdims=True), b / b.sum(-1, keepdims=True)).sum(-1)
    return (100 * same.mean((1, 2))).tolist()
