"""What a written answer means, be it a gold label or a model's: "B", "(2)", or a choice's text.

A number or a letter can be read in several ways. A `Convention` is the way that nearly all of a column's values fit.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from data.labels import plain_name
from data.tasks import OWN_NAMES, Row, offered

_NEARLY_ALL = 0.9
_STRAY = 0.02  # so small a share of the values decides nothing
WRAPPING = " \t\r\n.:;,!()[]{}*_`$#\"'“”"
_LETTER_THEN_TEXT = re.compile(r"\(?([A-Za-z])[.):]\s+(.+)", re.DOTALL)
_TEXT, _OWN, _LETTERS = "the choices' text", "the choices' own labels", "letters"
_FROM = {"numbers from 0": 0, "numbers from 1": 1}


def _kind(statement: str) -> str:
    """Numbers and letters are the statements that need a convention."""
    name = plain_name(statement)
    if name.isdecimal():
        return "number"
    return "letter" if len(name) == 1 and "a" <= name <= "z" else ""


def _by_text(statement: str, row: Row, fields: Sequence[str]) -> str | None:
    """The exact text wins. Case and punctuation are overlooked only if that leaves one choice."""
    fields = offered(row, fields)
    for field in fields:
        if row[field].strip() == statement.strip():
            return field
    loose = [field for field in fields if plain_name(row[field].strip(WRAPPING)) == plain_name(statement)]
    return loose[0] if statement and len({row[field] for field in loose}) == 1 else None


def _by_name(statement: str, row: Row, fields: Sequence[str]) -> str | None:
    names = [*zip(fields, row.get(OWN_NAMES, ()), strict=False), *zip(fields, fields, strict=True)]
    return next((field for field, name in names if plain_name(name) == plain_name(statement) and row.get(field)), None)


def _unwrapped(text: str, row: Row, fields: Sequence[str]) -> str:
    """`text` without brackets and punctuation around it, unless they are part of a choice."""
    is_an_answer = _kind(text) or _by_text(text, row, fields) or _by_name(text, row, fields)
    return text if is_an_answer else text.strip(WRAPPING)


def _read(way: str, statement: str, row: Row, fields: Sequence[str]) -> str | None:
    if way == _TEXT:
        return _by_text(statement, row, fields)
    if way == _OWN:
        return _by_name(statement, row, fields)
    name = plain_name(statement)
    place = ord(name) - ord("a") if way == _LETTERS else int(name[:9]) - _FROM[way]
    return fields[place] if 0 <= place < len(fields) and row.get(fields[place]) else None


@dataclass(frozen=True)
class Convention:
    ways: dict[str, str]  # how a "number" is read, and how a "letter"
    description: str = ""  # of the way that most values go; empty if they are names or text
    is_undecided: bool = False  # the values are numbers, which fit counting from 0 and from 1 alike

    @property
    def first_index(self) -> int | None:
        return _FROM.get(self.ways.get("number", ""))

    def choice(self, text: str, row: Row, fields: Sequence[str]) -> str | None:
        """The field of the choice that an answer means. None if it means none, or not clearly."""
        statement = _unwrapped(text, row, fields)
        kind = _kind(statement)
        if kind:
            return _read(self.ways[kind], statement, row, fields) if kind in self.ways else None
        field = _by_text(statement, row, fields) or _by_name(statement, row, fields)
        if field:
            return field
        both = _LETTER_THEN_TEXT.fullmatch(statement)  # "B. the choice's text", if the two agree
        field = _by_text(both[2].strip(WRAPPING), row, fields) if both else None
        return field if both and field == _read(_LETTERS, both[1], row, fields) else None


def _first_index(fits: Counter[str], count: int, assumed: int | None, strict: bool) -> int | None:
    """The numbers that fit only one way of counting decide, unless they are a few strays."""
    from_0, from_1 = (fits[way] for way in _FROM)
    margin = 0 if strict else _STRAY * count
    if abs(from_0 - from_1) <= margin:
        return assumed
    return 0 if from_0 > from_1 else 1


def convention_of(
    texts: Sequence[str], rows: Sequence[Row], fields: Sequence[str], first_index: int | None, strict: bool = False
) -> Convention:
    """`first_index` is assumed where the numbers don't show theirs. If `strict`, every value has to fit."""
    counts: Counter[str] = Counter()
    fits: dict[str, Counter[str]] = {"number": Counter(), "letter": Counter()}
    for text, row in zip(texts, rows, strict=True):
        statement = _unwrapped(text, row, fields)
        kind = _kind(statement)
        counts[kind] += bool(kind or _by_text(statement, row, fields))
        if kind:
            ways = [_TEXT, _OWN, *(_FROM if kind == "number" else [_LETTERS])]
            fits[kind].update(way for way in ways if _read(way, statement, row, fields))
    chosen = {"letter": _LETTERS}
    first_index = _first_index(fits["number"], counts["number"], first_index, strict)
    if first_index is not None:
        chosen["number"] = list(_FROM)[first_index]
    for kind, way in product(fits, (_OWN, _TEXT)):  # the text comes last, since it wins
        if counts[kind] and fits[kind][way] >= _NEARLY_ALL * counts[kind]:
            chosen[kind] = way
    commonest = max(counts, key=counts.__getitem__, default="")
    return Convention(chosen, chosen.get(commonest, ""), commonest == "number" and "number" not in chosen)
