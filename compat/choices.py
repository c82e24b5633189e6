"""How versions up to 0.2 matched an answer to a choice. data/formats/answers.py does it now."""

from collections.abc import Sequence

from data.labels import plain_name
from data.tasks import Row, offered

_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def by_text(answer: str, row: Row, fields: Sequence[str]) -> str | None:
    return next((field for field in offered(row, fields) if plain_name(row[field]) == answer), None)


def by_place(answer: str, row: Row, fields: Sequence[str], first_index: int | None) -> str | None:
    """The choice that a field's name, a letter or an index points to."""
    names = [plain_name(field) for field in fields]
    if answer in names:
        place = names.index(answer)
    elif len(answer) == 1 and answer in _LETTERS:
        place = _LETTERS.index(answer)
    elif answer.isdecimal() and first_index is not None:
        place = int(answer) - first_index
    else:
        return None
    return fields[place] if 0 <= place < len(fields) and row.get(fields[place]) else None


def first_index_of(answers: Sequence[str], rows: Sequence[Row], fields: Sequence[str]) -> int | None:
    """Whether these answers count from 0 or from 1. None if they don't show it."""
    if "0" in answers:
        return 0
    for answer, row in zip(answers, rows, strict=True):
        if answer.isdecimal() and int(answer) == len(offered(row, fields)):
            return 1
    return None
