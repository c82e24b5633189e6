"""Multiple choice: finding a row's choices, and which of them an answer means."""

import ast
import re
from collections.abc import Sequence

from data.cli import InputError
from data.labels import plain_name
from data.tasks import Row, offered

_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def numbered_fields(count: int) -> tuple[str, ...]:
    return tuple(f"choice{n + 1}" for n in range(count))


def spread_list(row: Row, field: str) -> int:
    """Move the list in `field` into the fields choice1, choice2, ..., and return its length."""
    if field not in row:
        raise InputError(f"{row.where}: no field {field!r} among: {', '.join(row)}; name the choices with --choices")
    choices = row.pop(field)
    if isinstance(choices, str) and not re.search(r"""['"]\s+['"]""", choices):  # numpy prints ['a' 'b']: one string
        try:
            choices = ast.literal_eval(choices.strip())  # a table's cell holds the list as text
        except (ValueError, SyntaxError, RecursionError):
            choices = None
    if isinstance(choices, dict) and "text" in choices:  # as ARC and CommonsenseQA have it
        choices = choices["text"]
    if not isinstance(choices, list | tuple):
        remedy = 'write it as ["one", "another"], or give --choices a field for each choice'
        raise InputError(f"{row.where}: {field!r} is not a list of choices; {remedy}")
    row.update(zip(numbered_fields(len(choices)), choices, strict=True))
    return len(choices)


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


def name_answers(rows: Sequence[Row], fields: Sequence[str], first_index: int | None) -> int | None:
    """Replace each gold label by the name of the right choice's field. Returns the index that labels count from."""
    rows = [row for row in rows if "label" in row]
    answers = [row["label"] for row in rows]
    own_index = first_index_of(answers, rows, fields)
    index = first_index if own_index is None else own_index
    texts = [by_text(row["label"], row, fields) for row in rows]
    places = [by_place(row["label"], row, fields, index) for row in rows]
    # One reading serves the whole file where it can, so that the index 2 is not taken for a choice that says "2".
    if all(texts) and all(places) and texts != places:
        remedy = "give each label as its field's name, such as " + fields[0]
        raise InputError(f"{rows[0].where}: the labels could be the choices' text or their places; {remedy}")
    if all(texts):
        places, index = texts, first_index
    for row, place, text in zip(rows, places, texts, strict=True):
        if not place and index is None and row["label"].isdecimal():
            remedy = f"say which it is, as in --label-map 1={fields[0]},2={fields[1]}"
            raise InputError(f"{row.where}: the labels don't show whether choices count from 0 or from 1; {remedy}")
        if not (place or text):
            cause = f"the label {row['label'][:60]!r} is none of the row's {len(offered(row, fields))} choices"
            raise InputError(f"{row.where}: {cause}; give an index, a letter, a field's name or the choice's text")
        row["label"] = place or text
    return index
