"""Numbering tens of millions of hashes, in a way that stays fast once they outgrow the processor's cache."""

import numpy as np


def stable_order(keys: np.ndarray) -> np.ndarray:
    """`np.argsort(keys, kind="stable")` for 32-bit keys. With its position packed under each key, a plain sort does."""
    packed = keys << 32 | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    return (packed & 0xFFFFFFFF).view(np.int64)


def number_by_appearance(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The different hashes in sorted order, the number of each, and the number of each entry of `hashes`.

    The first hash to appear gets 0, the next new one 1, and so on. So in a table with a row for each, the common
    n-grams lie together at the top, and the rare ones of a batch lie side by side.
    """
    order = stable_order(hashes)  # by the low half, and then by the high half
    order = order[stable_order(hashes[order] >> 32)]
    ordered = hashes[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))  # of each run of equal hashes
    rank = np.empty(len(starts), np.int64)
    rank[stable_order(order[starts].view(np.uint64))] = np.arange(len(starts))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = rank.repeat(np.diff(starts, append=len(order)))
    return ordered[starts], rank, numbers
