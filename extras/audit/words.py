"""Many texts as numbered words: their overlap, their fingerprints, and numbers for their n-grams."""

from collections.abc import Iterator, Sequence

import numpy as np

from data.tokens import Ragged
from model.ngrams import CHUNK, MULTIPLIER

_BLOCK = 2**20  # numpy widens indices to 64 bits, so it gets only so many at a time


def row_numbers(text: Ragged) -> np.ndarray:
    """For each word, its row."""
    return np.arange(len(text.counts), dtype=np.int32).repeat(text.counts)


def chunks(text: Ragged) -> Iterator[Ragged]:
    """A CHUNK of rows at a time, which keeps the working arrays small."""
    edges = np.append(0, text.counts.cumsum())
    for start in range(0, len(text.counts), CHUNK):
        end = min(start + CHUNK, len(text.counts))
        yield Ragged(text.values[edges[start] : edges[end]], text.counts[start:end])


def row_by_row(fields: Sequence[Ragged]) -> Ragged:
    """The texts of several fields as one list: those of the first row, then those of the second, and so on."""
    counts = np.stack([field.counts for field in fields])
    stacked = Ragged(np.concatenate([field.values for field in fields]), counts.ravel())
    return stacked.take(np.arange(counts.size).reshape(counts.shape).T.ravel())


def scrambled(numbers: np.ndarray) -> np.ndarray:
    mixed = numbers * MULTIPLIER
    return (mixed ^ (mixed >> 29)) * MULTIPLIER


def fingerprints(hashes: np.ndarray, text: Ragged) -> np.ndarray:
    """A random-looking number for each row, which rows with the same words share. `hashes` has one for each word."""
    results = []
    for values, counts in chunks(text):
        starts = counts.cumsum() - counts
        places = np.arange(len(values)) - starts.repeat(counts)
        totals = np.append(np.uint64(0), scrambled(hashes[values] + (places.astype(np.uint64) << 32)).cumsum())
        results.append(totals[starts + counts] - totals[starts])
    return np.concatenate(results)


def overlap_shares(contexts: Sequence[Ragged], target: Ragged, counted: np.ndarray) -> np.ndarray:
    """For each row, the share of the target's words that its context has. `counted` says which words count."""

    def row_and_word(text: Ragged) -> np.ndarray:
        return row_numbers(text).astype(np.int64) * len(counted) + text.values

    shares = []
    for target_chunk, *context_chunks in zip(chunks(target), *map(chunks, contexts), strict=True):
        in_context = np.sort(np.concatenate([[-1], *map(row_and_word, context_chunks)]))
        wanted = row_and_word(target_chunk)
        is_shared = in_context[in_context.searchsorted(wanted, "right") - 1] == wanted
        is_counted = counted[target_chunk.values]
        shared = np.bincount(row_numbers(target_chunk), is_shared & is_counted, len(target_chunk.counts))
        total = np.bincount(row_numbers(target_chunk), is_counted, len(target_chunk.counts))
        shares.append(shared / total.clip(min=1))
    return np.concatenate(shares)


def number_by_high_bits(hashes: np.ndarray) -> np.ndarray:
    """The numbers of `model.numbering.number_by_appearance`, with a sort fewer: a position replaces the low bits.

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
    rank = numbers.cumsum(dtype=np.int32, out=numbers)[first_places] - 1  # of each hash, by where it first appears
    for start in range(0, len(order), _BLOCK):
        numbers[order[start : start + _BLOCK]] = rank[which[start : start + _BLOCK]]
    del order  # freed before the next line's copy, which lowers the peak memory
    return numbers.copy()
