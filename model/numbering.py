"""Numbering tens of millions of hashes, in a way that stays fast once they outgrow the processor's cache."""

import numpy as np

_BLOCK = 2**20  # numpy widens indices to 64 bits, so it gets only so many at a time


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
    return _number_sorted(hashes[order], order)


def number_by_high_bits(hashes: np.ndarray) -> np.ndarray:
    """The same numbers for the entries, with a sort fewer: each one's position replaces its low bits.

    `hashes` is overwritten. Among 40 million entries, up to one hash in 7,000 shares its number with another.
    """
    low_bits = np.uint64(2 ** len(hashes).bit_length() - 1)
    hashes &= ~low_bits
    hashes |= np.arange(len(hashes), dtype=np.uint32)
    hashes.sort()
    order = hashes.astype(np.uint32).view(np.int32)  # the low half, in half of the memory
    order &= np.int32(low_bits)
    hashes &= ~low_bits
    is_first = np.append(True, hashes[1:] != hashes[:-1])
    # The hashes are done with, so their memory holds two arrays of half the width.
    numbers, which = hashes.view(np.int32).reshape(2, -1)
    which[:] = is_first
    which.cumsum(dtype=np.int32, out=which)
    which -= 1
    first_places = order[is_first]
    numbers[:] = 0
    numbers[first_places] = 1
    rank = (
        numbers.cumsum(dtype=np.int32, out=numbers)[first_places] - 1
    )  # of each different hash, by where it first appears
    for start in range(0, len(order), _BLOCK):
        numbers[order[start : start + _BLOCK]] = rank[which[start : start + _BLOCK]]
    return numbers.copy()


def _number_sorted(ordered: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`order` holds the position that each of the `ordered` hashes came from."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    rank = np.empty(len(starts), np.int64)
    rank[stable_order(order[starts].view(np.uint64))] = np.arange(len(starts))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = rank.repeat(np.diff(starts, append=len(order)))
    return ordered[starts], rank, numbers
