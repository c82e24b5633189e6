"""Rows that are no separate evidence, since they share a context or their targets are near-copies.

A grouping is a number for each row, which the rows of a group share: the lowest rank among them.
"""

from collections.abc import Sequence

import numpy as np

from data.tokens import Ragged
from extras.audit.words import scrambled

MOST_COPIES = 10  # more rows than this with one target, such as the choices Yes and No, follow a template
_HASHES, _BAND = 24, 3
_AGREEING = 14  # of the hashes; so near-copies share about 60% of their different words, or more


def _lowest_in(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the lowest value in its group."""
    lowest = np.full(len(groups), len(groups), np.int32)
    np.minimum.at(lowest, groups, values.astype(np.int32, copy=False))
    return lowest[groups]


def by_key(keys: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """The grouping in which rows with equal keys are together."""
    which = np.unique(keys, return_inverse=True)[1]
    return _lowest_in(which, rank)


def joined(groupings: Sequence[np.ndarray]) -> np.ndarray:
    """The grouping in which two rows are together if a chain of these groups connects them."""
    lowest = groupings[0]
    while True:
        before = lowest
        for groups in groupings:
            lowest = _lowest_in(groups, lowest)
        if np.array_equal(lowest, before):
            return lowest


def if_small(groups: np.ndarray, most: float, otherwise: np.ndarray) -> np.ndarray:
    """`groups`, but those of more than `most` rows fall apart into the finer grouping `otherwise`."""
    return np.where(np.bincount(groups)[groups] <= most, groups, otherwise)


def near_copies(hashes: np.ndarray, text: Ragged, rank: np.ndarray) -> np.ndarray:
    """Group the rows by MinHash (Broder 1997): two texts have the same lowest word as often as they share words."""
    filled = text.counts > 0
    starts = (text.counts.cumsum() - text.counts)[filled]
    words = text.values.astype(np.intp)  # or numpy would widen them anew for each hash
    lowest = np.zeros((_HASHES, len(rank)), np.uint32)
    for n in range(_HASHES):
        word_order = (scrambled(hashes + np.uint64(n << 32)) >> 32).astype(np.uint32)
        lowest[n, filled] = np.minimum.reduceat(word_order.take(words), starts)

    row_with_rank = rank.argsort()
    groupings = []
    for band in lowest.reshape(-1, _BAND, len(rank)):  # only rows that agree on a whole band are compared
        groups = by_key(band.sum(0), rank)
        firsts = row_with_rank[groups]
        agreeing = sum((one_hash == one_hash[firsts]).astype(np.int8) for one_hash in lowest)
        groupings.append(np.where(agreeing >= _AGREEING, groups, rank))
    return joined(groupings)
