"""Many texts as numbered words, in flat arrays, so that each is split once however often it is used."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from data.perturb import words


@dataclass(frozen=True)
class Ragged:
    """A list of numbers for each row, end to end."""

    values: np.ndarray
    counts: np.ndarray  # (rows,)

    def row_numbers(self) -> np.ndarray:
        """For each value, its row."""
        return np.arange(len(self.counts), dtype=np.int32).repeat(self.counts)

    def take(self, rows: np.ndarray) -> "Ragged":
        counts = self.counts[rows]
        old_starts = (self.counts.cumsum() - self.counts)[rows]
        new_starts = counts.cumsum() - counts
        places = (old_starts - new_starts).repeat(counts)
        places += np.arange(len(places))
        return Ragged(self.values[places], counts)


def number_words(texts: Iterable[str], keep_marks: bool = True) -> tuple[list[str], Ragged]:
    """The different words, and each text as their numbers.

    No word holds a space. So the texts are cut at their spaces, which is quick, and only the different pieces, such
    as "Dog," and "dog", go through the rule for a word.
    """
    pieces, by_text = _number(text.split() for text in texts)
    vocabulary, by_piece = _number(words(piece, keep_marks) for piece in pieces)
    split = by_piece.take(by_text.values)  # the words of every piece of every text
    counts = np.bincount(by_text.row_numbers(), split.counts, len(by_text.counts))
    return vocabulary, Ragged(split.values, counts.astype(np.int64))


def _number(lists: Iterable[list[str]]) -> tuple[list[str], Ragged]:
    """The different strings in the order of their first use, and each list as their places in that order."""
    number: dict[str, int] = defaultdict(count().__next__)
    values = array("i")
    counts = []
    for strings in lists:
        values.extend(map(number.__getitem__, strings))
        counts.append(len(strings))
    return list(number), Ragged(np.array(values, np.int32), np.array(counts, np.int64))
