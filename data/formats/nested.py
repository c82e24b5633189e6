"""Records that are not flat: wrapped in one object, with fields inside fields, or with chat messages for text."""

import ast
import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.text import fold
from data.tasks import Row


def parsed(cell: Any) -> Any:
    """A table's cell holds a list or an object as text: JSON, or what Python prints."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{", "("):
        is_numpys = re.search(r"""(?<!\\)['"]\s+['"]""", cell)  # Python would read its ['a' 'b'] as ['ab']
        parsers: list[Any] = [json.loads] if is_numpys else [json.loads, ast.literal_eval]
        for parse in parsers:
            with contextlib.suppress(ValueError, SyntaxError, RecursionError, TypeError):
                return parse(cell.strip())
    return cell


def unwrapped(path: Path, value: dict[str, Any], required: Sequence[str]) -> Any:
    """The list of records that a file's one object holds under some key; or that object, if it is a record itself."""
    is_all_nested = all(isinstance(inner, list | dict) for inner in value.values())
    if not is_all_nested and required and {fold(name).partition(".")[0] for name in required} <= set(map(fold, value)):
        return value
    with_pandas = "save it as records, with pandas' to_json(orient='records')"
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        raise InputError(f"{path} is a JSON table split into columns and data; {with_pandas}")
    lists = {key: x for key, x in value.items() if isinstance(x, list) and x and all(isinstance(y, dict) for y in x)}
    alike = [key for key, records in lists.items() if records[0].keys() == max(lists.values(), key=len)[0].keys()]
    if len(alike) > 1:
        raise InputError(f"{path} has records under both {alike[0]!r} and {alike[1]!r}; save each list as a file")
    if alike:
        return lists[alike[0]]
    if value and is_all_nested:
        raise InputError(f"{path} is JSON laid out by column or by key; {with_pandas}")
    return value


def reach(row: Row, name: str) -> None:
    """Give the row the field question.stem, if its question has a stem. A number reaches into a list."""
    value: Any = row
    for key in map(fold, name.split(".")):
        value = parsed(value)
        if isinstance(value, list):
            value = {str(n): item for n, item in enumerate(value)}
        inner = {fold(str(its_key)): item for its_key, item in value.items()} if isinstance(value, dict) else {}
        if key not in inner:
            return
        value = inner[key]
    row[name] = value


def messages(value: Any) -> list[tuple[str, str]] | None:
    """A chat as (role, text) pairs. None if the value is no chat."""
    value = parsed(value)
    chat = []
    for message in value if isinstance(value, list) else [value]:
        if not (isinstance(message, dict) and {"role", "from"} & message.keys()):
            return None
        content = message.get("content", message.get("value")) or ""
        if isinstance(content, list):  # parts, of which some are text
            content = " ".join(str(part.get("text") or "" if isinstance(part, dict) else part) for part in content)
        chat.append((str(message.get("role", message.get("from"))), str(content)))
    return chat


def chat_text(value: Any, last_only: bool) -> Any:
    """A chat as one text: a choice is its last message. Any other value stays as it is."""
    chat = messages(value)
    if chat is None:
        return value
    if chat and (last_only or len(chat) == 1):
        return chat[-1][1]
    return "\n".join(f"{role}: {text}" for role, text in chat)
