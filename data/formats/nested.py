"""Records that are not flat: wrapped in one object, with fields inside fields, or with chat messages for text."""

import ast
import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import ID_COLUMNS, normalize_key
from data.tasks import Row

_TEXT_KEYS = ("text", "content", "value", "parts")


# numpy prints a list with no commas, and Python would read its ['a' 'b'] as ['ab'].
_ITEM_AND_GAP = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[}\]])(\s+(?=['"{\[]))?""")
_LOOKS_NESTED = re.compile(r"""\s*(\[\s*['"{].*\]|\{\s*['"].*\})\s*""", re.DOTALL)


def _python_value(text: str) -> Any:
    return ast.literal_eval(_ITEM_AND_GAP.sub(lambda item: item[1] + ("," if item[2] else ""), text))


def parsed(cell: Any) -> Any:
    """A table's cell holds a list or an object as text: JSON, or what Python or numpy prints."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{", "("):
        for parse in (json.loads, _python_value):
            with contextlib.suppress(ValueError, SyntaxError, RecursionError, TypeError):
                return parse(cell.strip())
    return cell


def parse_column(rows: list[Row], field: str) -> None:
    """Parse a table's column of lists or objects. A few such cells among many texts, as in a quiz on code, are text."""
    nested = [row for row in rows if _LOOKS_NESTED.fullmatch(str(row.get(field)))]
    for row in nested if len(nested) >= len(rows) / 10 else ():
        row[field] = parsed(row[field])
        if isinstance(row[field], str):
            raise InputError(
                f"{row.where}: {field!r} looks like a list or an object, but can't be parsed; save the file as JSONL"
            )


def unwrapped(path: Path, value: dict[str, Any], required: Sequence[str]) -> Any:
    """The records that a file's one object holds, in a list or by their ids; or that object, if it is a record."""
    is_all_nested = all(isinstance(inner, list | dict) for inner in value.values())
    wanted = {normalize_key(name).partition(".")[0] for name in required}
    if not is_all_nested and wanted and wanted <= set(map(normalize_key, value)):
        return value
    if all(isinstance(inner, dict) for inner in value.values()):
        fields = {normalize_key(field) for record in value.values() for field in record}
        if wanted & fields:  # in a table by column, these would be the rows' numbers
            return [record if fields & set(ID_COLUMNS) else {"id": key, **record} for key, record in value.items()]
    lists = {key: x for key, x in value.items() if isinstance(x, list) and x and all(isinstance(y, dict) for y in x)}
    alike = [key for key, records in lists.items() if records[0].keys() == max(lists.values(), key=len)[0].keys()]
    if len(alike) > 1:
        raise InputError(f"{path} has records under both {alike[0]!r} and {alike[1]!r}; save each list as a file")
    if alike:
        return lists[alike[0]]
    if value and is_all_nested:
        remedy = "save it as records, with pandas' to_json(orient='records'), or name your fields by flag"
        raise InputError(f"{path} is JSON laid out by column, or its records lack the fields; {remedy}")
    return value


def reach(row: Row, name: str) -> None:
    """Give the row the field question.stem, if its question has a stem. A number reaches into a list."""
    value: Any = row
    for key in map(normalize_key, name.split(".")):
        value = parsed(value)
        if isinstance(value, list):
            value = {str(n): item for n, item in enumerate(value)}
        inner = (
            {normalize_key(str(its_key)): item for its_key, item in value.items()} if isinstance(value, dict) else {}
        )
        if key not in inner:
            return
        value = inner[key]
    row[name] = value


def is_chat(value: Any) -> bool:
    """Whether it is a message with a role, or a list of them."""
    messages = value if isinstance(value, list) else [value]
    return all(isinstance(message, dict) and {"role", "from"} & message.keys() for message in messages)


def _text_in(part: Any, where: str) -> str:
    """The text of a message, or of its parts. An image or a call of a tool is refused, not read as empty."""
    if isinstance(part, str | int | float):
        return str(part)
    if isinstance(part, list):
        return " ".join(_text_in(inner, where) for inner in part)
    if isinstance(part, dict) and not part.get("tool_calls"):
        kind = str(part.get("type") or "text")
        for key in _TEXT_KEYS:
            if part.get(key) is not None and (is_chat(part) or kind.endswith("text")):
                return _text_in(part[key], where)
    raise InputError(f"{where}: this part of a chat is not text: {str(part)[:80]}; write it as text, or remove it")


def chat_text(value: Any, last_only: bool, where: str) -> Any:
    """A chat as one text: a choice is its last message. Any other value stays as it is."""
    chat = parsed(value)
    if not is_chat(chat):
        return value
    if isinstance(chat, dict):
        return _text_in(chat, where)
    if last_only or len(chat) == 1:
        return _text_in(chat[-1:], where)
    return "\n".join(f"{message.get('role') or message.get('from')}: {_text_in(message, where)}" for message in chat)
