"""Scripts that put no spaces between words. With no dictionary to find their words, each letter counts as one."""

import re
import unicodedata
from collections.abc import Iterable

IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces: each character is a word
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # nor have Thai, Lao, Burmese and Khmer: each letter is one
_LETTER = re.compile(f"[{IDEOGRAPH}{UNSPACED}]")


def is_unspaced(text: str) -> bool:
    """Whether it begins in such a script."""
    return bool(_LETTER.match(text))


def split_words(text: str) -> list[str]:
    """At spaces, and between such letters. A letter keeps its combining marks."""
    if text.isascii():
        return text.split()
    words = []
    for chunk in text.split():
        words.append(chunk[0])
        for character in chunk[1:]:
            is_mark = unicodedata.category(character).startswith("M")
            if not is_mark and (is_unspaced(character) or is_unspaced(words[-1])):
                words.append("")
            words[-1] += character
    return words


def join_words(words: Iterable[str]) -> str:
    """With spaces, except beside such a letter."""
    pieces: list[str] = []
    for word in words:
        if pieces and not (is_unspaced(word) or is_unspaced(pieces[-1])):
            pieces.append(" ")
        pieces.append(word)
    return "".join(pieces)
