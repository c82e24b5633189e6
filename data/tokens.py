"""Words, for the n-grams and the audit: the rule for one, many texts as numbered words, and their overlap."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from data.scripts import IDEOGRAPH, UNSPACED

WORD = re.compile(rf"[^\W{IDEOGRAPH}]+(?:['’][^\W{IDEOGRAPH}]+)?|\S")


@cache
def _word_with_marks(split_unspaced: bool) -> re.Pattern[str]:
    """To Python a combining mark is no letter, so WORD would cut a Hindi word at every vowel sign."""
    marks = "".join(chr(n) for n in range(0x300, 0x1F000) if unicodedata.category(chr(n)).startswith("M"))
    alone = IDEOGRAPH + UNSPACED if split_unspaced else IDEOGRAPH
    stem = rf"[^\W{alone}](?:[^\W{alone}]|[{marks}])*"
    letter = rf"[{UNSPACED}][{marks}]*|" if split_unspaced else ""
    return re.compile(rf"{letter}{stem}(?:['’]{stem})?|\S")


def words(text: str, keep_marks: bool = True, split_unspaced: bool = True) -> list[str]:
    """Lower-case words and punctuation marks. The two switches are off for n-grams that an earlier release stored."""
    pattern = _word_with_marks(split_unspaced) if keep_marks and not text.isascii() else WORD
    return pattern.findall(text.lower())


class Ragged(NamedTuple):
    """A list of numbers for each row, end to end."""

    values: np.ndarray
    counts: np.ndarray  # (rows,)

    def take(self, rows: np.ndarray) -> "Ragged":
        counts = self.counts[rows]
        kind = np.int32 if max(len(self.values), counts.sum()) < 2**31 else np.int64  # half of the memory
        moves = self.counts.cumsum(dtype=kind)[rows]  # from where each row ends now, to where it will
        moves -= counts.cumsum(dtype=kind)
        places = moves.repeat(counts)
        places += np.arange(len(places), dtype=kind)
        return Ragged(self.values[places], counts)


def number_words(
    texts: Iterable[str], keep_marks: bool = True, split_unspaced: bool = True
) -> tuple[list[str], Ragged]:
    """The different words, and each text as their numbers.

    No word holds a space. So the texts are cut at their spaces, which is quick, and only the different pieces, such
    as "Dog," and "dog", go through the rule for a word.
    """
    pieces, by_text = _number(text.split() for text in texts)
    vocabulary, by_piece = _number(words(piece, keep_marks, split_unspaced) for piece in pieces)
    split = by_piece.take(by_text.values)  # the words of every piece of every text
    words_so_far = np.append(0, split.counts.cumsum())[np.append(0, by_text.counts.cumsum())]
    return vocabulary, Ragged(split.values, np.diff(words_so_far))


def _number(lists: Iterable[list[str]]) -> tuple[list[str], Ragged]:
    """The different strings in the order of their first use, and each list as their places in that order."""
    number: dict[str, int] = defaultdict(count().__next__)
    counts = []

    def counted(strings: list[str]) -> list[str]:
        counts.append(len(strings))
        return strings

    # np.fromiter is a fifth quicker than a loop over the lists. `counts` fills as it reads them.
    all_strings = chain.from_iterable(map(counted, lists))
    values = np.fromiter(map(number.__getitem__, all_strings), np.int32)
    return list(number), Ragged(values, np.array(counts, np.int64))


def is_word(token: str) -> bool:
    """False for punctuation."""
    return token[0].isalnum()


def overlap(context: str, target: str, counts: Callable[[str], bool] = is_word) -> float:
    """The share of the target's words that the context has too. `counts` says which words count."""
    in_context = set(words(context))
    counted = list(filter(counts, words(target)))
    return sum(word in in_context for word in counted) / max(1, len(counted))
