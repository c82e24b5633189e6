"""Multiple choice: finding a row's choices in whatever shape they come, and which of them is right."""

from collections.abc import Sequence
from typing import Any

from data.cli import InputError, note
from data.formats.answers import Convention, convention_of
from data.formats.nested import is_chat, parsed
from data.tasks import OWN_NAMES, Row, offered

_TEXT_KEYS = ("text", "choices", "choice", "content", "answer", "option")
_NAME_KEYS = ("label", "labels", "key", "letter")
_SCORE_KEYS = ("correct", "is_correct", "score", "scores", "labels")


def numbered_fields(count: int) -> tuple[str, ...]:
    return tuple(f"choice{n + 1}" for n in range(count))


def _are_numbers(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, int | float) for value in values)


def choice_columns(value: Any) -> tuple[Any, Any, Any]:
    """The choices' texts; and their own names and their scores, where the value has them."""
    if isinstance(value, list | tuple) and value and all(isinstance(x, dict) for x in value) and not is_chat(value):
        value = {key: [choice.get(key) for choice in value] for key in value[0]}  # objects become an object of lists
    if not isinstance(value, dict):
        return value, None, None
    if not any(isinstance(inner, list) and not is_chat(inner) for inner in value.values()):
        value = {key: inner for key, inner in value.items() if inner is not None}  # Parquet gives every row every key
        keys, values = list(value), list(value.values())
        return (keys, None, values) if _are_numbers(values) else (values, keys, None)
    texts = next((value[key] for key in _TEXT_KEYS if key in value), None)
    score_key = next((key for key in _SCORE_KEYS if _are_numbers(value.get(key))), "")
    names = next((value[key] for key in _NAME_KEYS if key in value and key != score_key), None)
    return texts, names, value.get(score_key)


def spread_list(row: Row, field: str, label: str = "label") -> int:
    """Move the choices in `field` into the fields choice1, choice2, ..., and return their number.

    If they have scores and the row has no `label`, the one with the top score is right. A tie leaves it unlabelled.
    """
    if field not in row:
        raise InputError(f"{row.where}: no field {field!r} among: {', '.join(row)}; name the choices with --choices")
    given = row.pop(field)
    texts, names, scores = choice_columns(parsed(given))
    if not isinstance(texts, list | tuple):
        remedy = 'write it as ["one", "another"], or give --choices a field for each choice'
        raise InputError(f"{row.where}: {field!r} is not a list of choices; {remedy}")
    fields = numbered_fields(len(texts))
    row.update(zip(fields, texts, strict=True))
    if isinstance(names, list):
        row[OWN_NAMES] = [str(name) for name in names]
    if scores and label not in row:
        best = [choice for choice, score in zip(fields, scores, strict=False) if score == max(scores)]
        row[label] = best[0] if len(best) == 1 else None
    return len(texts)


def name_answers(rows: Sequence[Row], fields: Sequence[str], first_index: int | None) -> int | None:
    """Replace each gold label by the name of the right choice's field. Returns the index that labels count from."""
    rows = [row for row in rows if "label" in row]
    convention = convention_of([row["label"] for row in rows], rows, fields, first_index, strict=True)
    for row in rows:
        row["label"] = _right_choice(row, fields, convention)
    if convention.description:
        note(f"the gold labels are read as {convention.description}")
    return first_index if convention.first_index is None else convention.first_index


def _right_choice(row: Row, fields: Sequence[str], convention: Convention) -> str:
    field = convention.choice(row["label"], row, fields)
    if field:
        return field
    blank = convention.choice(row["label"], row.replaced({name: row[name] or name for name in fields}), fields)
    if blank:
        raise InputError(f"{row.where}: the right choice, {blank}, is empty; write it, or remove the row")
    if convention.is_undecided and row["label"].strip("()[] ").isdecimal():
        remedy = f"say which it is, as in --label-map 1={fields[0]},2={fields[1]}"
        raise InputError(f"{row.where}: the labels don't show whether choices count from 0 or from 1; {remedy}")
    cause = f"the label {row['label'][:60]!r} is none of the row's {len(offered(row, fields))} choices"
    if convention.description:
        raise InputError(f"{row.where}: {cause}, where the labels are {convention.description}; correct it")
    raise InputError(f"{row.where}: {cause}; give an index, a letter, a field's name or the choice's text")
